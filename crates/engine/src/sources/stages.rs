//! Finds the files of each kind of stage.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use stack_hcl_parse::eval::{Value, View, may_read_files};
use stack_hcl_parse::stack::{
    Chart, CommandSetting, Context, DataConfig, DataSource, Jobspec, Probe, Setting, Source,
    StageConfig, ToolConfig, is_automatic_var_file,
};
use stack_hcl_parse::syntax::SourceFile;
use stack_hcl_parse::terraform::{Engine, LOCK_FILE, ModuleTree, ModuleValues, Reads};

use super::{Sources, Use, has_extension, mentions, real, variable_values};
use crate::kinds::{helm, terraform};

pub(super) struct Finder<'a> {
    context: &'a Context,
    /// Each module's tree, and the files that are its own whatever its inputs.
    modules: BTreeMap<PathBuf, (ModuleTree, Sources)>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(context: &'a Context) -> Self {
        Self {
            context,
            modules: BTreeMap::new(),
        }
    }

    pub(super) fn add_stage(&mut self, sources: &mut Sources, config: &StageConfig) {
        for ready in &config.ready {
            if let Probe::Command { command, dir } = &ready.probe {
                command
                    .known()
                    .into_iter()
                    .flatten()
                    .for_each(|word| mentions::add_words(sources, word, &[dir]));
            }
        }
        match &config.tool {
            ToolConfig::Terraform(stage) => {
                add_each(sources, &stage.var_files);
                match stage.source.known() {
                    Some(Source::Local(dir)) => {
                        self.add_module(sources, dir, config);
                        // It may hand the path on, to a reader that is not in its code.
                        absolute_paths_in(&stage.inputs.value)
                            .for_each(|path| mentions::add_words(sources, path, &[dir]));
                    }
                    // Its code is not at hand, so any input may be a path that it reads.
                    Some(Source::Git(_)) => {
                        let root = self.context.stack().root();
                        absolute_paths_in(&stage.inputs.value)
                            .for_each(|path| mentions::add_argument(sources, path, root));
                    }
                    None => sources.is_unsure = true,
                }
            }
            ToolConfig::Helm(stage) => {
                add_each(sources, &stage.values_files);
                match stage.chart.known() {
                    Some(Chart::Source(Source::Local(chart))) => {
                        add_chart(sources, chart, Use::Given)
                    }
                    Some(_) => {}
                    // A `removed` block needs no chart.
                    None => sources.is_unsure |= config.arguments.get("chart").is_some(),
                }
            }
            ToolConfig::Nomad(stage) => {
                add_each(sources, &stage.var_files);
                match stage.jobspec.known() {
                    Some(jobspec) => self.add_jobspec(sources, jobspec, config),
                    None => sources.is_unsure |= config.arguments.get("file").is_some(),
                }
            }
            ToolConfig::Task(task) => {
                task.dir
                    .known()
                    .into_iter()
                    .for_each(|dir| add_env(sources, &config.arguments, dir));
                let commands = [
                    ("command", Some(&task.command)),
                    ("unless", task.unless.as_ref()),
                    ("destroy", task.destroy.as_ref()),
                ];
                for (name, command) in commands
                    .into_iter()
                    .filter_map(|(name, it)| Some((name, it?)))
                {
                    add_command(
                        sources,
                        command,
                        config.arguments.get(name),
                        &task.dir,
                        Use::Code,
                    );
                }
            }
        }
    }

    fn add_module(&mut self, sources: &mut Sources, dir: &Path, config: &StageConfig) {
        let (dir, context) = (sources.follow(dir), self.context);
        let (tree, own) = self.modules.entry(dir.clone()).or_insert_with(|| {
            let tree = ModuleTree::read(&dir, Engine::Tofu, None, &dir);
            let own = own_files(&tree, context.stack().root());
            (tree, own)
        });
        if !sources.own_folders.contains(&dir) {
            sources.merge(own.clone());
        }
        let Reads { files, texts, .. } = reads(tree, config, context);
        files
            .iter()
            .for_each(|path| sources.add_looked_at(path, Use::Read));
        texts
            .iter()
            .for_each(|text| mentions::add_argument(sources, text, &dir));
    }

    fn add_jobspec(&self, sources: &mut Sources, jobspec: &Jobspec, config: &StageConfig) {
        let file = match jobspec {
            Jobspec::File(path) => {
                sources.add(path, Use::Code);
                SourceFile::read(path, "").ok()
            }
            Jobspec::Text { text, dir } => Some(SourceFile::new(
                dir.join("jobspec"),
                "",
                format!("{text}\n"),
            )),
        };
        let Some(file) = file.filter(|file| may_read_files(file.text())) else {
            return;
        };
        match ModuleTree::of_jobspec(&file) {
            Some(tree) => (reads(&tree, config, self.context).files.iter())
                .for_each(|path| sources.add_looked_at(path, Use::Read)),
            None => sources.is_unsure = true,
        }
    }
}

pub(super) fn add_data(sources: &mut Sources, data: &DataConfig) {
    if let DataSource::Command(command) = &data.source {
        // What it prints is held against an approval, and may well be a secret that rotates.
        let mut own = Sources::new(&sources.root);
        add_command(
            &mut own,
            &command.command,
            data.arguments.get("command"),
            &command.dir,
            Use::Read,
        );
        own.files
            .values_mut()
            .filter(|usage| **usage < Use::Read)
            .for_each(|usage| *usage = Use::Input);
        sources.merge(own);
    }
}

fn reads(tree: &ModuleTree, config: &StageConfig, context: &Context) -> Reads {
    let variables = variable_values(config, tree, &|name| context.env(name));
    let mut values = ModuleValues::new(tree, &variables, &|_| None);
    values.workspace = terraform::declared_workspace(config, context.environment());
    values.home = context.env("HOME").map(str::to_owned);
    values.reads()
}

/// With the local modules that it calls. Fetched ones are named, with their versions, in those files.
fn own_files(tree: &ModuleTree, root: &Path) -> Sources {
    let mut sources = Sources::new(root);
    for folder in folders_of(tree) {
        let use_of = |file: &Path| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let plain = Path::new(name.strip_suffix(".json").unwrap_or(&name));
            let is_code = has_extension(plain, &["tf", "tofu"])
                || is_automatic_var_file(&name)
                || name == LOCK_FILE;
            if is_code && file.parent() == Some(&folder) {
                Use::Code
            } else {
                Use::Nearby
            }
        };
        sources.add_module_folder(&folder, &use_of);
    }
    for source in tree.local_sources() {
        sources.follow(&source);
    }
    for variable in tree.root_variables() {
        match variable.sensitive || variable.ephemeral {
            true => sources.secret_variables.insert(variable.name.clone()),
            false => sources.plain_variables.insert(variable.name.clone()),
        };
    }
    sources
}

/// The folders of the module in `dir`, and of the local modules that it calls.
pub(crate) fn module_folders(dir: &Path) -> BTreeSet<PathBuf> {
    folders_of(&ModuleTree::read(dir, Engine::Tofu, None, dir))
}

fn folders_of(tree: &ModuleTree) -> BTreeSet<PathBuf> {
    let folders = tree.modules().map(|(_, module)| module.dir.clone());
    folders.filter(|dir| dir.is_dir()).collect()
}

fn add_chart(sources: &mut Sources, chart: &Path, usage: Use) {
    if sources.own_folders.insert(real(chart)) {
        sources.add(chart, usage);
        for dependency in helm::local_dependencies(chart) {
            add_chart(sources, &dependency, Use::Read);
        }
    }
}

fn add_each(sources: &mut Sources, files: &Setting<Vec<PathBuf>>) {
    sources.is_unsure |= files.known().is_none();
    files
        .known()
        .into_iter()
        .flatten()
        .for_each(|file| sources.add(file, Use::Code));
}

fn absolute_paths_in(inputs: &Value) -> impl Iterator<Item = &str> {
    texts_in(inputs)
        .into_iter()
        .filter(|text| Path::new(text).is_absolute())
}

/// `words` is the command as far as it is known.
fn add_command(
    sources: &mut Sources,
    command: &CommandSetting,
    words: Option<Value>,
    dir: &Setting<PathBuf>,
    usage: Use,
) {
    let Some(dir) = dir.known() else {
        sources.is_unsure = true;
        return;
    };
    // The program, or the script that it is given. A later argument may be what it writes.
    let first = command.known().into_iter().flatten().take(2).enumerate();
    let is_a_shell = command
        .known()
        .and_then(|words| words.first())
        .is_some_and(|it| it.ends_with("sh"));
    let candidates = first.filter(|(position, word)| {
        *position == 0 || is_a_shell || (word.contains('.') && usage == Use::Code)
    });
    let mut paths = candidates.map(|(_, word)| dir.join(word));
    if let Some(script) = paths.find(|path| path.starts_with(dir) && path.is_file()) {
        mentions::add_script(sources, &script, usage, dir);
    }
    for text in words.iter().flat_map(texts_in) {
        mentions::add_command_line(sources, text, &[dir]);
    }
}

/// The paths in a block's `env`.
fn add_env(sources: &mut Sources, arguments: &Value, dir: &Path) {
    for text in arguments.get("env").iter().flat_map(texts_in) {
        mentions::add_words(sources, text, &[dir]);
    }
}

fn texts_in(value: &Value) -> Vec<&str> {
    match value.expose() {
        View::String(text) => vec![text],
        View::Sequence(items) => items.iter().flat_map(texts_in).collect(),
        View::Mapping(entries) => entries.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}
