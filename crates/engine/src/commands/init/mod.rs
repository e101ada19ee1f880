//! `stack init`: a first stack file for the modules, charts and jobspecs in a folder.

mod helm;
mod names;
mod nomad;
mod terraform;
mod text;
mod walk;
mod wiring;

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use stack_hcl_parse::stack::{StageAddress, StageKind};
use stack_hcl_parse::syntax::Diagnostic;

use crate::system::paths::relative;

/// Folders whose contents are there to be shown or tested, and not deployed.
const SAMPLES: [&str; 7] = [
    "example", "examples", "test", "tests", "testdata", "fixtures", "samples",
];

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Starter {
    pub stages: Vec<StarterStage>,
    pub left_out: Vec<LeftOut>,
    /// Those that the file declares. None has a default.
    pub variables: Vec<String>,
    pub text: String,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct StarterStage {
    pub address: StageAddress,
    pub path: String,
}

/// Something that might have been a stage.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    pub path: String,
    pub reason: String,
}

/// A root module, a chart or a jobspec.
struct Found {
    kind: StageKind,
    path: PathBuf,
    /// What it calls itself, for when its path gives no name.
    title: String,
    /// The stage's name, once all are found.
    name: String,
    inputs: Vec<Input>,
    /// Var files or values files beside it, which its tool reads only when told to.
    optional_files: Vec<PathBuf>,
    /// What it calls, includes or deploys itself, none of which is a stage then.
    uses: Vec<PathBuf>,
    /// Why it is no stage, whatever else is found.
    unfit: Option<&'static str>,
    module: terraform::Module,
}

struct Input {
    /// A variable's name, or the keys that lead to a chart's value.
    keys: Vec<String>,
    is_required: bool,
    is_sensitive: bool,
    type_text: Option<String>,
    description: Option<String>,
}

impl Found {
    fn new(kind: StageKind, path: &Path, title: &str) -> Self {
        Self {
            kind,
            path: path.to_owned(),
            title: title.to_owned(),
            name: String::new(),
            inputs: Vec::new(),
            optional_files: Vec::new(),
            uses: Vec::new(),
            unfit: None,
            module: terraform::Module::default(),
        }
    }

    fn address(&self) -> StageAddress {
        StageAddress::new(self.kind, &self.name, None)
    }

    fn lies_under(&self, root: &Path, folders: &[&str]) -> bool {
        let below = self.path.strip_prefix(root).unwrap_or(&self.path);
        below
            .iter()
            .any(|part| folders.iter().any(|it| part == *it))
    }
}

impl Input {
    fn new(keys: Vec<String>, is_required: bool) -> Self {
        Self {
            keys,
            is_required,
            is_sensitive: false,
            type_text: None,
            description: None,
        }
    }

    fn name(&self) -> String {
        self.keys.join("_")
    }
}

impl Starter {
    /// Looks through `root`, which must hold no links, for a stack file that is to be `file`.
    pub fn scan(root: &Path, file: &Path) -> Result<Self, Diagnostic> {
        let base = file.parent().unwrap_or(root);
        let base = base
            .canonicalize()
            .map_err(|error| cannot_write(file, &error))?;
        let mut left_out = Vec::new();
        let mut leave = |path: &Path, reason: &str| {
            let (path, reason) = (relative(path, &base), reason.to_owned());
            left_out.push(LeftOut { path, reason });
        };
        let mut found = Vec::new();
        for folder in walk::folders(root, &mut leave) {
            found.extend(terraform::root(&folder));
            found.extend(helm::chart(&folder));
            found.extend(folder.files.iter().filter_map(|file| nomad::job(file)));
        }
        let mut found = choose(found, root, &mut leave);
        names::assign(&mut found, root);
        left_out.sort_by(|a, b| a.path.cmp(&b.path));
        let (text, variables) = text::stack_file(&found, &left_out, root, &base)?;
        let stage = |found: &Found| StarterStage {
            address: found.address(),
            path: relative(&found.path, &base),
        };
        Ok(Self {
            stages: found.iter().map(stage).collect(),
            left_out,
            variables,
            text,
        })
    }

    /// Fails if anything has that name, even a broken link.
    pub fn write(&self, file: &Path) -> Result<(), Diagnostic> {
        let create = || {
            let mut new = tempfile::Builder::new()
                .permissions(PermissionsExt::from_mode(0o666))
                .tempfile_in(file.parent().unwrap_or(file))?;
            new.write_all(self.text.as_bytes())?;
            new.persist_noclobber(file)?;
            io::Result::Ok(())
        };
        create().map_err(|error| match file.symlink_metadata() {
            Ok(_) => Diagnostic::error(format!("{} exists, and is left as it is", file.display()))
                .with_help(
                    "`stack init --stdout` prints what it would write; modules need no init of \
                     their own, as `stack plan` sees to that",
                ),
            Err(_) => cannot_write(file, &error),
        })
    }
}

fn cannot_write(file: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write {}: {error}", file.display()))
}

/// The stages among `found`. What is doubtful counts only where there is nothing better.
fn choose(mut found: Vec<Found>, root: &Path, leave: &mut dyn FnMut(&Path, &str)) -> Vec<Found> {
    let mut drop_where = |found: &mut Vec<Found>, reason: &dyn Fn(&Found) -> Option<String>| {
        found.retain(|it| reason(it).map(|why| leave(&it.path, &why)).is_none());
    };
    let is_sample = |it: &Found| it.lies_under(root, &SAMPLES);
    if found.iter().any(|it| it.unfit.is_none() && !is_sample(it)) {
        let reason = "it looks like an example or a test";
        drop_where(&mut found, &|it| is_sample(it).then(|| reason.to_owned()));
    }

    let uses: Vec<_> = (found.iter())
        .flat_map(|user| {
            user.uses
                .iter()
                .map(|used| (used.clone(), user.kind, user.path.clone()))
        })
        .collect();
    let user_of = |it: &Found| {
        (uses.iter())
            .find(|(used, kind, user)| *used == it.path && (*kind, user) != (it.kind, &it.path))
    };
    // Child modules and subcharts are too usual to be listed.
    found.retain(|it| user_of(it).is_none_or(|(_, kind, _)| *kind != it.kind));
    drop_where(&mut found, &|it| {
        let deployed = |(_, kind, user): &(_, StageKind, PathBuf)| {
            (*kind == StageKind::Terraform)
                .then(|| format!("the module in {} deploys it", relative(user, root)))
        };
        it.unfit
            .map(str::to_owned)
            .or_else(|| user_of(it).and_then(deployed))
    });

    let is_module = |it: &Found| it.kind == StageKind::Terraform;
    let is_library =
        |it: &Found| is_module(it) && !it.module.is_configured && it.lies_under(root, &["modules"]);
    if found.iter().any(|it| is_module(it) && !is_library(it)) {
        let reason = "it looks like a child module";
        drop_where(&mut found, &|it| is_library(it).then(|| reason.to_owned()));
    }
    found.sort_by_key(|it| it.kind);
    found
}
