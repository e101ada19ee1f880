//! The user's own stages, as far as the stack file tells without running anything.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use stack_engine::{Host, Interrupts, choose_engine};
use stack_hcl_parse::stack::{
    Assignments, Context, Source, Stack, StageAddress, StageConfig, ToolConfig,
};

use crate::args::Typed;

#[derive(Default)]
pub(super) struct Stages {
    /// Where paths on the command line start from.
    pub dir: PathBuf,
    pub all: Vec<Stage>,
    /// Those that the stack declares, if one of them has yet to be chosen.
    pub environments: Vec<String>,
}

pub(super) struct Stage {
    pub address: StageAddress,
    pub release: Option<String>,
    /// `terraform` or `tofu`.
    pub engine: Option<&'static str>,
    folder: Option<PathBuf>,
}

impl Stages {
    /// There are none if the stack cannot be read.
    pub fn load(typed: &Typed, shell_dir: &Path) -> Self {
        let dir = shell_dir.join(typed.choice("chdir").unwrap_or("."));
        let Some(stack) = Stack::load(&dir, typed.choice("file").map(Path::new)).0 else {
            return Self {
                dir,
                ..Self::default()
            };
        };
        let inherited = std::env::var("STACK_ENV").ok();
        let chosen = typed.choice("env").map(str::to_owned).or(inherited);
        let assignments = Assignments {
            environment: chosen.filter(|name| !name.is_empty()),
            ..Assignments::default()
        };
        let declared = stack.environments().iter();
        let declared = declared.filter(|_| assignments.environment.is_none());
        let environments = declared.map(|it| it.pattern().to_owned()).collect();
        let contexts = Context::for_checking(Arc::new(stack), &assignments).0;
        let configs = contexts.first().map(|context| context.check().stages);
        let host = Host::new(std::env::vars_os().collect(), Interrupts::default());
        let all = configs.iter().flatten().map(|it| Stage::new(it, &host));
        Self {
            dir,
            all: all.collect(),
            environments,
        }
    }

    /// Those that `word` stands for: by address, name, release or module's folder.
    pub fn named(&self, word: &str) -> Vec<&Stage> {
        let folder = self.dir.join(word).canonicalize().ok();
        let is_named = |stage: &&Stage| {
            let address = &stage.address;
            address.to_string() == word
                || address.block().to_string() == word
                || address.name == word
                || stage.release.as_deref() == Some(word)
                || (folder.is_some() && stage.folder == folder)
        };
        self.all.iter().filter(is_named).collect()
    }
}

impl Stage {
    fn new(config: &StageConfig, host: &Host) -> Self {
        let (mut release, mut engine, mut folder) = (None, None, None);
        match &config.tool {
            ToolConfig::Helm(helm) => release = helm.release.known().cloned(),
            ToolConfig::Terraform(terraform) => {
                if let Some(Source::Local(path)) = terraform.source.known() {
                    folder = path.canonicalize().ok();
                }
                engine = Some(choose_engine(terraform.engine, folder.as_deref(), host).program());
            }
            ToolConfig::Nomad(_) | ToolConfig::Task(_) => {}
        }
        Self {
            address: config.address.clone(),
            release,
            engine,
            folder,
        }
    }
}
