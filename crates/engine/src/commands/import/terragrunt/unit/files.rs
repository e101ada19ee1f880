//! The files that Terragrunt puts into a module: the generated ones, and those of the unit's folder.

use std::path::Path;

use stack_hcl_parse::stack::is_automatic_var_file;
use stack_hcl_parse::terraform::LOCK_FILE;

use super::copied::is_hidden;
use super::source::{Source, code_in, is_code};
use crate::commands::import::terragrunt::config::{Block, GeneratedFile, Reader, stands_alone};
use crate::commands::import::terragrunt::term::{Problem, Term};

/// Replaces a file of the module that Terragrunt overwrote with a backend.
const EMPTIED: &str = "# The stack file gives the backend.";

#[derive(Default)]
pub(super) struct Generated {
    /// `provider` and `generate` blocks.
    pub blocks: Vec<Block>,
    /// With whether the stack file has to give it: otherwise it stays in its generated file.
    pub backend: Option<(Block, bool)>,
    /// The paths at which Terragrunt writes or removes a file, so that one which is there never counts.
    pub replaced: Vec<String>,
    /// The files of the unit's folder that Terragrunt copies, and then does not replace.
    pub copied: Vec<String>,
    /// Those of `copied` that take the place of a generated file.
    pub preferred: Vec<String>,
    /// A written file takes the place of the one from `remote_state`, which then has no effect.
    pub skips_remote_state: bool,
}

pub(super) fn generated(
    reader: &mut Reader,
    config: &Block,
    (dir, source): (&Path, &Source),
    copied: Vec<String>,
    problems: &mut Vec<Problem>,
) -> Result<Generated, Problem> {
    let mut all = Generated::default();
    let mut files: Vec<(String, &Block)> = Vec::new();
    for block in config.all("generate") {
        if reader.flag_of(block, "disable")? == Some(true) {
            if reader.text_of(block, "if_disabled")?.as_deref() == Some("remove") {
                all.replaced.push(path_of(reader, block)?);
            }
            continue;
        }
        let path = path_of(reader, block)?;
        for (_, earlier) in files.extract_if(.., |it| it.0 == path) {
            let message = format!(
                "{} generates {path} too, and only that is carried over",
                block.span
            );
            problems.push(Problem::new(&earlier.span, message));
        }
        files.push((path, block));
    }
    for (path, block) in &files {
        let path = path.as_str();
        let if_exists = reader.text_of(block, "if_exists")?.unwrap_or_default();
        if if_exists == "skip" && copied.iter().any(|it| it == path) {
            all.preferred.push(path.to_owned());
            continue;
        }
        let refusal = match source.has_file(path) {
            _ if path.starts_with('/') || path.split('/').any(|it| it == "..") => Some(format!(
                "{path} is not generated, as it lies outside the module"
            )),
            Some(true) if if_exists == "skip" => continue,
            None if if_exists == "skip" => Some(format!(
                "{path} is generated only if the module lacks it: look, and add a `generate` block if so"
            )),
            _ => None,
        };
        if let Some(message) = refusal {
            problems.push(Problem::new(&block.span, message));
            continue;
        }
        all.replaced.push(path.to_owned());
        let contents = block
            .get("contents")
            .cloned()
            .unwrap_or_else(|| Term::string(""));
        let may_replace = source.has_file(path).unwrap_or(if_exists == "overwrite");
        let rest = match path.ends_with(".tf") || path.ends_with(".tofu") {
            true => all.lift(
                reader,
                contents,
                may_replace || path.contains("override"),
                block,
            )?,
            false => Some(contents),
        };
        let rest = rest.or_else(|| may_replace.then(|| Term::string(EMPTIED)));
        let named = rest.map(|it| it.named(&path.replace('.', "_"), block.span.file().path()));
        all.blocks.extend(named.map(|it| generate(path, it, block)));
    }
    for state in config.all("remote_state") {
        let Some(file) = state.get("generate") else {
            continue;
        };
        let file = Block::new("", None, &state.span).with(reader.entries(file, &state.span)?);
        let path = path_of(reader, &file)?;
        if reader.text_of(&file, "if_exists")?.as_deref() == Some("skip") {
            let folder = match copied.contains(&path) {
                true => Some(dir),
                false => source.dir.as_deref(),
            };
            all.skips_remote_state =
                folder.is_some_and(|it| it.join(&path).is_file() && !is_terragrunts(it, &path));
            continue;
        }
        if source.has_file(&path) == Some(true) {
            all.blocks
                .push(generate(&path, Term::string(EMPTIED), state));
        }
        all.replaced.push(path);
    }
    let stays = |name: &String| !all.replaced.contains(name);
    let copied = Vec::from_iter(copied.into_iter().filter(stays));
    Ok(Generated { copied, ..all })
}

fn path_of(reader: &mut Reader, block: &Block) -> Result<String, Problem> {
    let path = reader.text_of(block, "path")?.unwrap_or_default();
    Ok(path.trim_start_matches("./").to_owned())
}

/// Whether an earlier run of Terragrunt left this Terraform file in `dir`.
fn is_terragrunts(dir: &Path, name: &str) -> bool {
    code_in(dir)
        .iter()
        .any(|it| it.0 == name && it.1.starts_with("# Generated by Terragrunt"))
}

impl Generated {
    /// Takes out the blocks that a stack file can say itself, and gives what is left. Providers stay
    /// in a file that may replace one of the module's.
    fn lift(
        &mut self,
        reader: &mut Reader,
        contents: Term,
        keeps_providers: bool,
        origin: &Block,
    ) -> Result<Option<Term>, Problem> {
        if let Some(problem) = contents.problem() {
            // It may hold the backend.
            let is_for_state = origin.span.text().contains("backend \"");
            return if is_for_state {
                Err(problem.clone())
            } else {
                Ok(Some(contents))
            };
        }
        let liftable = |file: &GeneratedFile| {
            let providers = file
                .root
                .all("provider")
                .filter(|it| !keeps_providers && is_plain_provider(it));
            Vec::from_iter(
                providers
                    .chain(backends(&file.root))
                    .filter(|it| stands_alone(it))
                    .cloned(),
            )
        };
        // Names are kept unless that costs a block.
        let readings = [false, true]
            .into_iter()
            .filter_map(|it| reader.generated_file(&contents, it));
        let best = readings
            .map(|file| (liftable(&file), file))
            .max_by_key(|it| it.0.len());
        let (blocks, file) = best.unzip();
        let blocks = blocks.unwrap_or_default();
        if blocks.iter().all(|it| it.kind != "backend") {
            let today = reader.today.value(&contents).map(Term::known).ok();
            let text = today.filter(|it| it.as_text().is_some_and(|text| text.contains("backend")));
            let file = text.and_then(|it| reader.generated_file(&it, false));
            let backend = file.and_then(|file| backends(&file.root).next().cloned());
            self.backend = backend.map(|it| (it, false)).or(self.backend.take());
        }
        let Some(file) = file.filter(|_| !blocks.is_empty()) else {
            return Ok(Some(contents));
        };
        let rest = file.without(&Vec::from_iter(blocks.iter().map(|it| it.span.range())));
        for mut block in blocks {
            block.span = origin.span.clone();
            match &*block.kind {
                "backend" => self.backend = Some((block, true)),
                _ => {
                    let alias = block.get("alias").and_then(Term::as_text);
                    self.blocks
                        .push(block.with(alias.map(|it| ("alias", Term::string(it)))));
                }
            }
        }
        Ok(rest)
    }
}

pub(super) fn backends(file: &Block) -> impl Iterator<Item = &Block> {
    file.all("terraform").flat_map(|it| it.all("backend"))
}

fn is_plain_provider(block: &Block) -> bool {
    ["version", "for_each"]
        .iter()
        .all(|it| block.find(it).is_none())
        && block.get("alias").is_none_or(Term::is_constant)
}

fn generate(path: &str, contents: Term, origin: &Block) -> Block {
    Block::new("generate", Some(path), &origin.span).with([("contents", contents)])
}

/// Gives `stage` the files that Terragrunt copies over the module, and returns the var files among
/// them. One that is no code counts only if the code, an input or the unit's configuration names it.
pub(super) fn beside(
    reader: &mut Reader,
    dir: &Path,
    source: &Source,
    generated: &Generated,
    inputs: &Term,
    stage: &mut Block,
    problems: &mut Vec<Problem>,
) -> Vec<Term> {
    let mut files = generated.copied.clone();
    files.sort_by_key(|name| name.contains(".auto."));
    let mut code = String::new();
    if files.iter().any(|name| name != LOCK_FILE) {
        let folders = [dir].into_iter().chain(source.dir.as_deref());
        code.extend(folders.flat_map(code_in).map(|(_, text)| text));
        inputs.walk(&mut |it| {
            code.extend(
                it.as_text()
                    .filter(|it| !it.starts_with('/'))
                    .map(|it| format!("\"{it}\"")),
            )
        });
    }
    let (origin, mut var_files) = (Block::new("", None, &stage.span), Vec::new());
    for name in files {
        let (path, first) = (dir.join(&name), name.split('/').next().unwrap_or_default());
        let is_preferred = generated.preferred.contains(&name);
        let is_named = is_preferred
            || is_hidden(&name)
            || ["/", "\""]
                .iter()
                .any(|before| code.contains(&format!("{before}{first}")));
        let is_var_file = name == first && is_automatic_var_file(&name);
        if name.contains(".tfstate") || !is_preferred && is_terragrunts(dir, &name) {
            continue;
        }
        if is_var_file && source.has_file(&name) != Some(true) {
            var_files.push(Term::path(&path));
        } else if is_var_file || is_code(first) || name == LOCK_FILE || is_named {
            match std::fs::read(&path).is_ok_and(|it| str::from_utf8(&it).is_ok()) {
                true => stage.blocks.push(generate(
                    &name,
                    Term::call("file", [Term::path(&path)]),
                    &origin,
                )),
                false => problems.push(Problem::new(
                    &reader.start_of(&path),
                    "only text is copied into a module: move this file there",
                )),
            }
        } else if source.dir.is_none() && !name.ends_with(".md") && !name.ends_with(".hcl") {
            reader.notes.insert(format!(
                "{} is not copied into the module, as no input names it. If the module reads it, add a `generate` block.",
                reader.name_of(&path)
            ));
        }
    }
    var_files
}
