//! `stack import helmfile`.

mod files;
mod lookups;
mod model;
mod release;
mod render;
mod write;

use std::collections::BTreeSet;
use std::path::Path;

use stack_hcl_parse::syntax::Diagnostic;

use self::files::Files;
use self::lookups::Lookups;
use self::model::{Environment, Gap};
use self::render::Renderer;
use super::result::{Import, Request};

pub(super) fn import(request: &Request<'_>) -> Result<Import, Diagnostic> {
    let (host, options) = (&request.assignments.process_env, request.options);
    let from = (options.from.as_deref()).or_else(|| host.get("HELMFILE_FILE_PATH").map(Path::new));
    let files = Files::find(request.root, request.base, from)?;
    files.check()?;
    let mut names = files.environments();
    // A template may declare whichever environment it is asked for.
    names.extend((request.assignments.environment.clone()).filter(|it| !names.contains(it)));
    if names.is_empty() {
        names.push("default".to_owned());
    }
    let mut renderer = Renderer::new(files, host, options.allow_exec)?;
    let mut lookups = Lookups::default();
    let (mut found, mut failures) = (Vec::new(), Vec::new());
    let (mut notes, mut done) = (Vec::new(), 0);
    while let Some(name) = names.get(done).cloned() {
        done += 1;
        let rendered = renderer.render(&name, &mut lookups);
        // A render shows more of the files that are used.
        renderer.files.check()?;
        match rendered {
            Ok(releases) if releases.is_empty() => {
                notes.push(format!(
                    "The environment {name} has no release, and is left out."
                ));
            }
            Ok(releases) => {
                let read = |it| release::read(it, &name, &renderer.files, host, &mut lookups);
                let releases = releases.iter().map(read).collect();
                found.push(Environment { name, releases });
            }
            Err(error) => failures.push((name, error)),
        }
        let shown = renderer
            .environments
            .iter()
            .filter(|it| !names.contains(it));
        names.extend(Vec::from_iter(shown.cloned()));
    }
    if found.is_empty() {
        return Err(nothing_found(failures.first(), options.allow_exec));
    }
    let mut gaps = BTreeSet::from_iter(renderer.gaps());
    for (name, error) in &failures {
        let at = renderer.files.locate(&renderer.files.entry, "", name);
        let why = error
            .lines()
            .find(|it| it.starts_with("in "))
            .unwrap_or(error);
        let why = why.replace(&format!("{}/", request.root.display()), "");
        gaps.insert(Gap::new(
            at,
            format!("the environment {name} is left out, as Helmfile cannot render it: {why}"),
        ));
    }
    let mut import = write::import(request, &found, gaps, lookups)?;
    import.notes.append(&mut notes);
    if !names.iter().any(|it| it == "default") {
        let note =
            "No helmfile declares `default`. If you sync without -e, import with `-e default`.";
        import.notes.push(note.to_owned());
    }
    if options.allow_exec {
        import.notes.push(
            "What the templates' commands printed is in the files as it was. Look for secrets \
             before you commit them."
                .to_owned(),
        );
    }
    Ok(import)
}

fn nothing_found(failure: Option<&(String, String)>, allows_exec: bool) -> Diagnostic {
    let Some((name, error)) = failure else {
        return Diagnostic::error("Helmfile finds no release here")
            .with_help("name another helmfile with `--from`, or an environment with `-e`");
    };
    let help = match allows_exec {
        true => "check that `helmfile build` works here; the import runs no hook",
        false => {
            "check that `helmfile build` works here; the import runs no hook, and only with \
             `--allow-exec` does it run a template's commands or fetch remote files"
        }
    };
    Diagnostic::error(format!("Helmfile cannot render the environment {name}"))
        .with_detail(error.clone())
        .with_help(help)
}
