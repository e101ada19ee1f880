//! What is known of a job without running anything.

mod of_pack;
mod starter;

use std::path::Path;

use stack_hcl_parse::eval::may_read_files;
use stack_hcl_parse::stack::{Jobspec, NomadConfig, StageConfig};
use stack_hcl_parse::syntax::{Diagnostics, SourceFile};
use stack_hcl_parse::terraform::ModuleTree;

pub(super) use self::starter::STARTER;
use super::jobspec::ENV_PREFIX;

use crate::kinds::inspect::{Inspect, Module, Needs};
use crate::sources::{Search, Sources, Use, Variables};
use crate::system::host::Host;

impl Inspect for NomadConfig {
    fn add_sources(&self, sources: &mut Sources, stage: &StageConfig, search: &mut Search) {
        sources.add_var_files(&self.var_files);
        if let Some(pack) = &self.pack {
            return of_pack::add_sources(sources, (stage, self), pack, search);
        }
        let file = match self.jobspec.known() {
            Some(Jobspec::File(path)) => {
                sources.add(path, Use::Code);
                SourceFile::read(path, "").ok()
            }
            Some(Jobspec::Text { text, dir }) => {
                let text = format!("{text}\n");
                Some(SourceFile::new(dir.join("jobspec"), "", text))
            }
            None => {
                sources.is_unsure |= stage.arguments.get("file").is_some();
                None
            }
        };
        let Some(file) = file.filter(|file| may_read_files(file.text())) else {
            return;
        };
        let Some(tree) = ModuleTree::of_jobspec(&file) else {
            sources.is_unsure = true;
            return;
        };
        let variables = Variables {
            env_prefix: ENV_PREFIX,
            var_files: self.var_files.known().cloned(),
            inputs: &self.inputs.value,
        };
        let values = variables.values(stage, &tree, &|name| search.context.env(name));
        for path in &search.reads(&tree, &values, None).files {
            sources.add_looked_at(path, Use::Read);
        }
    }

    fn check_contents(&self, stage: &StageConfig, root: &Path, host: &Host) -> Diagnostics {
        let check = |pack| of_pack::check((stage, self), pack, root, host);
        self.pack.as_ref().map(check).unwrap_or_default()
    }

    fn needs(&self, _: &Host) -> Needs<'_> {
        Needs {
            tool: Some("nomad"),
            login: (&["NOMAD_ADDR"], &["NOMAD_TOKEN"]),
            commands: Vec::new(),
        }
    }

    fn module(&self) -> Option<&dyn Module> {
        None
    }
}
