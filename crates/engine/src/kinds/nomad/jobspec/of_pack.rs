//! The jobs of a pack. A field is unknown or sensitive if it changes with stand-ins for such values.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value as Json;
use stack_hcl_parse::stack::{NomadConfig, Setting, Source, StageConfig};
use stack_hcl_parse::syntax::{Diagnostic, SourceFile, Span};

use super::cli::{Answer, Cli};
use super::fields::{self, FieldPath};
use super::rendered::{Rendered, Rendering};
use super::stand_ins::{Filling, ParsedJobspec};
use super::submission;
use crate::failure::Failure;
use crate::kinds::nomad::pack::{Pack, StagePack, UNKNOWN, env_of, is_pack};
use crate::step::Step;
use crate::system::git;
use crate::system::paths::relative;

/// The pack with its values, and its commit if it is from git. `None` while its source is unknown.
pub(crate) async fn open(
    step: &Step,
    stage: (&StageConfig, &NomadConfig),
    source: &Setting<Source>,
) -> Result<Option<(StagePack, Option<String>)>, Failure> {
    let (span, root) = (source.span(), &step.shared().root);
    let Some(source) = source.known() else {
        return Ok(None);
    };
    let checkout = git::checkout(step, source, span).await?;
    let base: &Path = match source {
        Source::Local(_) => root,
        Source::Git(_) => checkout.dir.parent().unwrap_or(root),
    };
    if !is_pack(&checkout.dir) {
        let shown = relative(&checkout.dir, base);
        let problem = Diagnostic::error(format!("the pack {shown} holds no metadata.hcl"))
            .at(span, "")
            .with_help("name the pack's own folder, which in a registry is `//packs/NAME`");
        // An earlier stage may be about to write it.
        return Err(Failure::unreachable(problem));
    }
    let pack = Pack::read(&checkout.dir, base)
        .and_then(|pack| StagePack::new(pack, stage, span, root, env_of(step.host())));
    let pack = pack.map_err(|problems| Failure::from(problems).or_at(span))?;
    Ok(Some((pack, checkout.commit)))
}

pub(crate) async fn render(
    step: &Step,
    common: &StageConfig,
    config: &NomadConfig,
    source: &Setting<Source>,
) -> Result<Rendering, Failure> {
    let Some((pack, commit)) = open(step, (common, config), source).await? else {
        return Ok(Rendering::default());
    };
    let real = pack.expand(false, false)?;
    let skipped = pack.expand(true, false)?;
    let disguised = pack.expand(false, true)?;
    let is_guess = real.trace.has_guessed;
    match real.problem {
        // An earlier stage may be about to write the file.
        Some(problem) if real.trace.files.iter().any(|file| !file.exists()) => {
            return Err(Failure::unreachable(problem));
        }
        Some(problem) if !is_guess => return Err(problem.into()),
        _ => {}
    }
    let mut rendering = Rendering {
        is_whole: real.problem.is_none()
            && skipped.problem.is_none()
            && real.jobspecs.keys().eq(skipped.jobspecs.keys()),
        commit,
        ..Rendering::default()
    };
    if real.trace.uuids > 0 {
        let note = "the pack calls `uuidv4`, so every plan changes the job: set the variable that it stands in for";
        rendering.notes.push(note.to_owned());
    }

    let cli = Cli {
        step,
        common,
        span: source.span(),
        dir: pack.setup.dir.clone(),
        var_files: Vec::new(),
    };
    let mut templates = BTreeMap::new();
    for (name, text) in &real.jobspecs {
        let Some(other) = skipped.jobspecs.get(name) else {
            continue;
        };
        let disguised = disguised.jobspecs.get(name).map(String::as_str);
        let Some(rendered) = job_of(&cli, name, [text, other], disguised).await? else {
            rendering.is_whole = false;
            continue;
        };
        if let Some(Some(id)) = rendered.text("ID")
            && let Some(first) = templates.insert(id.to_owned(), name)
        {
            let problem = Diagnostic::error(format!("the pack has two jobs called `{id}`"))
                .at(source.span(), "")
                .with_detail(format!("{first}\n{name}"));
            return Err(problem
                .with_help("give each its own name, in `inputs`")
                .into());
        }
        rendering.jobs.push(rendered);
    }
    if rendering.is_whole && rendering.jobs.is_empty() {
        return Err(no_job(&pack.pack, source.span()).into());
    }
    Ok(rendering)
}

fn no_job(pack: &Pack, span: &Span) -> Diagnostic {
    Diagnostic::error(format!("the pack `{}` gives no job", pack.name))
        .at(span, "")
        .with_detail(
            "A job comes from a file templates/*.nomad.tpl that is not empty once it is rendered.",
        )
        .with_help("to have none of its jobs, set `enabled = false`")
}

/// `text` has the branches on unknown values and `other` does not. `None` if too much is unknown.
async fn job_of(
    cli: &Cli<'_>,
    name: &str,
    [text, other]: [&str; 2],
    disguised: Option<&str>,
) -> Result<Option<Rendered>, Failure> {
    let is_known = text == other && !text.contains(UNKNOWN);
    let (job, unknown) = match parse(cli, text, Filling::First).await? {
        Ok(job) if is_known => (job, Vec::new()),
        Err(complaint) if is_known => {
            let complaint = with_line(&complaint, text, disguised);
            return Err(cli.refusal(&format!("the output of {name}"), &complaint));
        }
        Ok(job) => match parse(cli, other, Filling::Second).await? {
            Ok(other) => {
                let unknown = fields::differing_paths(&job, &other);
                (job, unknown)
            }
            Err(_) => return Ok(None),
        },
        Err(_) => return Ok(None),
    };
    Ok(Some(Rendered {
        sensitive: sensitive_fields(cli, &job, text, disguised).await?,
        submission: submission::of_template(text, disguised, cli.step.secrets()),
        job,
        unknown,
    }))
}

async fn sensitive_fields(
    cli: &Cli<'_>,
    job: &Json,
    text: &str,
    disguised: Option<&str>,
) -> Result<Vec<FieldPath>, Failure> {
    let other = match disguised {
        Some(same) if same == text => return Ok(Vec::new()),
        Some(disguised) => parse(cli, disguised, Filling::First).await?.ok(),
        None => None,
    };
    Ok(fields::differing_paths(job, &other.unwrap_or_default()))
}

async fn parse(cli: &Cli<'_>, text: &str, filling: Filling) -> Result<Answer, Failure> {
    if !text.contains(UNKNOWN) {
        return cli.run(text, &[]).await;
    }
    let parsed = ParsedJobspec::parse(&SourceFile::new("", "", text));
    match parsed.and_then(|parsed| parsed.holes_at(UNKNOWN)) {
        Some(holes) => cli.fill(holes, filling).await,
        None => Ok(Err(String::new())),
    }
}

/// Nomad's first complaint names a line of a text that is on no disk, so this quotes the line.
fn with_line(complaint: &str, text: &str, disguised: Option<&str>) -> String {
    let quoted = || {
        let position = complaint.split_once("stdin:")?.1;
        let number: usize = position.split_once(',')?.0.parse().ok()?;
        let line = text.lines().nth(number.checked_sub(1)?)?;
        Some(match disguised?.lines().any(|plain| plain == line) {
            true => format!("\nline {number} is: {}", line.trim()),
            false => {
                format!("\nline {number} holds a secret; the template may not quote it for HCL")
            }
        })
    };
    complaint.trim_end().to_owned() + &quoted().unwrap_or_default()
}
