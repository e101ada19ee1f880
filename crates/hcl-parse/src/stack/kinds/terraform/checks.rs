//! Checks a Terraform stage against its module, if that is a local one.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::inputs::{InputCheck, misspelt_defaults};
use super::local_module::{Module, Modules};
use super::schema::SOURCE;
use super::{backend, readers, state};
use crate::eval::Value;
use crate::stack::config::{Source, TerraformConfig};
use crate::stack::configure::remote_source;
use crate::stack::configure::shape;
use crate::stack::kinds::kind::{Findings, StageCheck};
use crate::stack::model::stack::{Reference, Stack};
use crate::syntax::{Diagnostic, Diagnostics, SourceFile, parse_body};
use crate::terraform::Additions;

pub struct TerraformChecks<'a> {
    modules: &'a mut Modules,
    inputs: InputCheck,
    /// The module of each instance of the block that is being checked.
    of_block: Vec<Option<Rc<Module>>>,
    /// The variables of all the modules so far. `None` once there is one that could not be read.
    declared: Option<BTreeSet<String>>,
    /// What only `stack validate` reports.
    advice: Diagnostics,
}

impl<'a> TerraformChecks<'a> {
    pub fn new(modules: &'a mut Modules) -> Self {
        Self {
            modules,
            inputs: InputCheck::default(),
            of_block: Vec::new(),
            declared: Some(BTreeSet::new()),
            advice: Diagnostics::new(),
        }
    }

    /// All the advice, once every stage has been checked.
    pub fn into_advice(mut self, stack: &Stack) -> Diagnostics {
        let misspelt = self
            .declared
            .iter()
            .flat_map(|it| misspelt_defaults(stack, it));
        self.advice.extend(misspelt);
        self.advice
    }

    /// Checks the references to a block, once all its instances have been checked.
    pub fn check_readers(&mut self, references: &[&Reference], problems: &mut Diagnostics) {
        readers::check(references, std::mem::take(&mut self.of_block), problems);
    }

    pub fn check(&mut self, terraform: &TerraformConfig, stage: &mut StageCheck<'_>) -> Findings {
        let (context, block, config) = (stage.context, stage.block, stage.config);
        let module = self.modules.of(terraform, context.stack().root());
        self.of_block.push(module.clone());
        let module = module.as_deref();
        match (&mut self.declared, module.filter(|it| it.is_complete)) {
            (Some(all), Some(module)) => {
                all.extend(module.variables.iter().map(|it| it.name.clone()))
            }
            _ => self.declared = None,
        }
        if let Some(module) = module
            && stage.is_used
            && !context.stack().passes_through_to(&block.address)
        {
            self.inputs
                .check(context, config, terraform, module, stage.problems);
        }
        if stage.is_used {
            check_additions(&terraform.additions, module, stage.problems);
            self.advice
                .extend(backend::problems(terraform, module, stage));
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
        // A generated file that is not known yet may hold a backend.
        let mut generated = terraform.additions.files.iter();
        let is_known = generated.all(|it| !it.is_code() || it.contents.is_known());
        let backend = (terraform.backend.as_ref())
            .filter(|it| state::decides_place(it, module.filter(|_| is_known)));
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

fn check_additions(additions: &Additions, module: Option<&Module>, problems: &mut Diagnostics) {
    for file in &additions.files {
        let name = file.name.display().to_string();
        if module.is_some_and(|module| module.dir.join(&file.name).is_dir()) {
            let message = format!("{name:?} cannot be generated: the module has such a folder");
            problems.push(Diagnostic::error(message).at(&file.span, ""));
        }
        // The parser's words may quote the text. It also knows less than the engine, so it only warns.
        let is_checked = file.is_code() && !name.ends_with(".json");
        if let Some(text) = file.contents.as_str()
            && is_checked
            && !file.contents.is_sensitive()
            && let Err(problem) = parse_body(&SourceFile::new(&file.name, &*name, text))
        {
            let message = format!("the generated {name} could not be analysed");
            let warning = Diagnostic::warning(message).at(&file.span, "");
            problems.push(warning.with_detail(problem.without_text().message()));
        }
    }
    if let Some(module) = module
        && additions.providers.iter().any(|it| it.is_own)
    {
        // `sharing` has reported the others.
        let mut matches = module.tree().matches(&additions.providers, &[]);
        matches.retain(|it| it.provider.is_own);
        problems.extend(module.tree().provider_problems(&matches));
    }
}
