//! What is known of a stage's pack without fetching or running anything.

use std::path::Path;

use stack_hcl_parse::eval::{Value, may_read_files};
use stack_hcl_parse::stack::{NomadConfig, Setting, Source, StageConfig, read_var_file};
use stack_hcl_parse::syntax::{Diagnostics, SourceFile, Span};
use stack_hcl_parse::terraform::ModuleTree;

use crate::kinds::nomad::pack::{Pack, StagePack, UNKNOWN, env_names, env_of, is_pack};
use crate::sources::{Search, Sources, Use, real, texts_in};
use crate::system::host::Host;

type Stage<'a> = (&'a StageConfig, &'a NomadConfig);

/// A missing folder or var file has been reported already, and may be fine.
pub(super) fn check(
    stage: Stage,
    source: &Setting<Source>,
    root: &Path,
    host: &Host,
) -> Diagnostics {
    let mut var_files = stage.1.var_files.known().into_iter().flatten();
    let dir = match source.known() {
        Some(Source::Local(dir)) if is_pack(dir) && var_files.all(|it| it.is_file()) => dir,
        _ => return Diagnostics::new(),
    };
    let expansion = Pack::read(dir, root)
        .and_then(|pack| StagePack::new(pack, stage, source.span(), root, env_of(host)))
        .and_then(|pack| pack.expand(false, false));
    match expansion {
        // What it read may be different by the time that the stage runs.
        Ok(it) if it.trace.has_guessed || it.trace.looks_outside() => Diagnostics::new(),
        Ok(it) => it.problem.into_iter().collect(),
        Err(problems) => problems,
    }
}

pub(super) fn add_sources(
    sources: &mut Sources,
    stage: Stage,
    source: &Setting<Source>,
    search: &Search,
) {
    let is_sure = match source.known() {
        Some(Source::Local(dir)) => add_local(sources, stage, dir, source.span(), search).is_some(),
        Some(Source::Git(_)) => {
            add_named(sources, stage.1, source.span().file().dir());
            true
        }
        None => false,
    };
    sources.is_unsure |= !is_sure;
}

/// `None` if there is no telling which files its templates read.
fn add_local(
    sources: &mut Sources,
    stage: Stage,
    dir: &Path,
    span: &Span,
    search: &Search,
) -> Option<()> {
    sources.own_folders.insert(real(dir));
    sources.add(dir, Use::Given);
    let pack = Pack::read(dir, dir).ok()?;
    for dependency in pack.all() {
        sources.add(&dependency.dir, Use::Given);
    }
    let inherited = env_names(&pack).filter_map(|name| {
        let value = Value::string(search.context.env(&name)?);
        Some((name, value))
    });
    let env = inherited.collect();
    let mut pack = StagePack::new(pack, stage, span, &sources.root, env).ok()?;
    pack.setup.env = None;
    for skips_unknown_branches in [false, true] {
        let expansion = pack.expand(skips_unknown_branches, false).ok()?;
        for file in &expansion.trace.files {
            sources.add(file, Use::Read);
        }
        if expansion.problem.is_some() || expansion.trace.reads_an_unknown_file {
            return None;
        }
        for text in expansion.jobspecs.values().filter(|it| may_read_files(it)) {
            let jobspec = SourceFile::new(pack.setup.dir.join("jobspec"), "", text.as_str());
            let tree = ModuleTree::of_jobspec(&jobspec)?;
            for path in &search.reads(&tree, &Default::default(), None).files {
                sources.is_unsure |= path.to_string_lossy().contains(UNKNOWN);
                sources.add_looked_at(path, Use::Read);
            }
        }
    }
    Some(())
}

/// The templates of a pack from git are not at hand, so each path that it is given counts.
fn add_named(sources: &mut Sources, config: &NomadConfig, dir: &Path) {
    let files = config.var_files.known().into_iter().flatten();
    let entries = files.flat_map(|file| read_var_file(file).unwrap_or_default());
    for value in entries
        .map(|it| it.value)
        .chain([config.inputs.value.clone()])
    {
        for path in texts_in(&value)
            .into_iter()
            .map(|text| real(&dir.join(text)))
        {
            let is_inside = path.starts_with(&sources.root) && path != sources.root && path != dir;
            if path.is_file() || (is_inside && path.is_dir()) {
                sources.add(&path, Use::Named);
            }
        }
    }
}
