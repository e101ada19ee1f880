//! Checks a Terraform stage against its module, if that is a local one.

use super::schema::SOURCE;
use crate::stack::configure::remote_source;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::inputs::InputCheck;
use super::local_module::{self, Module, ModuleKey};
use super::{readers, state};
use crate::eval::Value;
use crate::stack::config::{Source, TerraformConfig};
use crate::stack::configure::shape;
use crate::stack::kinds::kind::{Findings, StageCheck};
use crate::stack::model::stack::{Reference, Stack};
use crate::syntax::Diagnostics;

pub struct TerraformChecks {
    /// Each folder is read once. It is `None` if it holds no module.
    modules: HashMap<ModuleKey, Option<Rc<Module>>>,
    inputs: InputCheck,
    /// The module of each instance of the block that is being checked.
    of_block: Vec<Option<Rc<Module>>>,
}

impl TerraformChecks {
    pub fn new(stack: &Stack) -> Self {
        let read = local_module::read_in_parallel(stack).into_iter();
        Self {
            modules: read
                .map(|(key, module)| (key, module.map(Rc::new)))
                .collect(),
            inputs: InputCheck::default(),
            of_block: Vec::new(),
        }
    }

    /// `None` unless the source is a local folder with Terraform files.
    fn module(&mut self, config: &TerraformConfig, root: &Path) -> Option<Rc<Module>> {
        let Source::Local(dir) = config.source.known()? else {
            return None;
        };
        let entry = self.modules.entry((dir.clone(), config.engine));
        entry
            .or_insert_with_key(|key| Module::read(key, root).map(Rc::new))
            .clone()
    }

    /// Checks the references to a block, once all its instances have been checked.
    pub fn check_readers(&mut self, references: &[&Reference], problems: &mut Diagnostics) {
        readers::check(references, std::mem::take(&mut self.of_block), problems);
    }

    pub fn check(&mut self, terraform: &TerraformConfig, stage: &mut StageCheck<'_>) -> Findings {
        let (context, block, config) = (stage.context, stage.block, stage.config);
        let module = self.module(terraform, context.stack().root());
        self.of_block.push(module.clone());
        let module = module.as_deref();
        if let Some(module) = module
            && stage.is_used
            && !context.stack().passes_through_to(&block.address)
        {
            self.inputs
                .check(context, config, terraform, module, stage.problems);
        }
        if let Some(mut files) = stage.files() {
            if let Some(Source::Local(dir)) = terraform.source.known()
                && module.is_none()
            {
                let flaw = if dir.is_dir() {
                    "holds no Terraform files"
                } else {
                    "is a file, not a folder"
                };
                let written = config.arguments.get(SOURCE.name);
                let help = (written.as_ref().and_then(Value::as_str))
                    .filter(|text| remote_source::is_registry_address(text))
                    .map(|_| "for a module from a registry, set `version`");
                files.report("module", dir, &terraform.source, flaw, help);
            }
            files.each("var file", &terraform.var_files);
        }
        // With `for_each`, the cost would be the number of instances times the number of readers.
        let value = module.filter(|_| !block.is_keyed()).map(|module| {
            let outputs = readers::output_values(module, stage.readers);
            shape::object([("outputs", outputs), ("resources", Value::unknown())])
        });
        let backend = (terraform.backend.as_ref()).filter(|it| state::decides_place(it, module));
        Findings {
            value: value.unwrap_or_else(Value::unknown),
            claim: state::claim(context, config, terraform, backend, module),
            shared_by_environments: match backend {
                Some(backend) => state::one_backend(context, block, backend),
                None => module.and_then(|module| state::one_workspace(context, block, module)),
            },
        }
    }
}
