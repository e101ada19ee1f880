//! Evaluates whole files: a unit's with all that it includes, and a generated one.

use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use hcl::edit::structure::{self, Body};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::{SourceFile, Span, parse_body};

use super::block::{Argument, Block};
use super::expression::{HOLE, literal};
use super::names::withheld;
use super::reader::{FrameId, Reader, Scope, Strategy, UNIT_FILE};
use crate::commands::import::terragrunt::term::{Kind, Problem, Term};

/// The blocks that are read by name, and are no part of a merged configuration.
const READ_BY_NAME: [&str; 3] = ["locals", "include", "feature"];

/// The arguments that may hold a secret, besides `inputs`.
const MAY_BE_SECRET: [&str; 5] = [
    "config",
    "contents",
    "env_vars",
    "arguments",
    "mock_outputs",
];

/// The blocks that may be written as arguments too.
const MAY_BE_ARGUMENT: [&str; 2] = ["remote_state", "generate"];

/// A generated Terraform file, in which markers stand for what is not known yet.
pub struct GeneratedFile {
    /// Each block's span is all of its text.
    pub root: Block,
    scope: Scope,
}

impl GeneratedFile {
    /// The contents without the blocks at `cuts`, or `None` if those were all of it.
    pub fn without(&self, cuts: &[Range<usize>]) -> Option<Term> {
        let mut text = self.scope.source.text().to_owned();
        let mut cuts = cuts.to_vec();
        cuts.sort_by_key(|it| std::cmp::Reverse(it.start));
        for cut in cuts {
            let gap = text[cut.end..].len() - text[cut.end..].trim_start().len();
            text.replace_range(cut.start..cut.end + gap, "");
        }
        let body = parse_body(&SourceFile::new("", "", &text)).ok();
        let has_more = body.is_none_or(|body| {
            body.blocks()
                .any(|it| !it.has_ident("terraform") || !it.body.is_empty())
        });
        has_more.then(|| literal(&format!("{}\n", text.trim()), &self.scope))
    }
}

impl Reader<'_> {
    /// The configuration of the unit in `dir`.
    pub fn unit(&mut self, dir: &Path) -> Result<Rc<Block>, Problem> {
        let frame = self.unit_frame(dir)?;
        self.config(frame)
    }

    fn config(&mut self, frame: FrameId) -> Result<Rc<Block>, Problem> {
        if let Some(known) = &self.frames[frame].config {
            return known.clone();
        }
        let start = Span::new(&self.frames[frame].file.source, 0..0);
        self.frames[frame].config = Some(Err(Problem::new(&start, "this file reads itself")));
        let config = self.merged_config(frame, &start).map(Rc::new);
        self.frames[frame].config = Some(config.clone());
        config
    }

    fn merged_config(&mut self, frame: FrameId, start: &Span) -> Result<Block, Problem> {
        let includes = self.includes(frame)?;
        let (file, scope) = (Rc::clone(&self.frames[frame].file), self.scope(frame));
        let mut config = self.body(Block::new("", None, start), &file.body, &scope);
        self.spell_out_blocks(&mut config)?;
        if let Some(inputs) = config.arguments.iter_mut().find(|it| it.name == "inputs") {
            let name = format!("{}_inputs", short_name(file.source.path()));
            if file.is_private {
                let entries = self.entries(&inputs.term, &inputs.span)?.into_iter();
                let hidden =
                    entries.map(|(key, it)| (key.clone(), withheld(&key, &it, &inputs.span)));
                inputs.term = Term::object(hidden);
            }
            inputs.term = inputs.term.clone().named(&name, file.source.path());
        }
        for include in includes
            .iter()
            .rev()
            .filter(|it| it.strategy != Strategy::NoMerge)
        {
            let beneath = self.config(include.frame)?;
            config = self.merge(&beneath, config, include.strategy == Strategy::Deep);
        }
        Ok(config)
    }

    fn spell_out_blocks(&mut self, config: &mut Block) -> Result<(), Problem> {
        for kind in MAY_BE_ARGUMENT {
            let Some(Argument { term, span, .. }) = config.find(kind).cloned() else {
                continue;
            };
            config.take(kind);
            let entries = self.entries(&term, &span)?;
            if kind == "remote_state" {
                config
                    .blocks
                    .push(Block::new(kind, None, &span).with(entries));
                continue;
            }
            for (label, term) in entries {
                let entries = self.entries(&term, &span)?;
                config
                    .blocks
                    .push(Block::new(kind, Some(&label), &span).with(entries));
            }
        }
        Ok(())
    }

    pub(super) fn block(&mut self, written: &structure::Block, scope: &Scope) -> Block {
        let label = written.labels.first().map(|it| it.as_str());
        let block = Block::new(written.ident.as_str(), label, &scope.span(written));
        self.body(block, &written.body, scope)
    }

    fn body(&mut self, mut block: Block, body: &Body, scope: &Scope) -> Block {
        let is_private = scope
            .frame
            .is_some_and(|it| self.frames[it].file.is_private);
        for attribute in body.attributes() {
            let (name, span) = (attribute.key.as_str().to_owned(), scope.span(attribute));
            let may_be_secret = MAY_BE_SECRET.contains(&&*name)
                || block.kind.is_empty() && MAY_BE_ARGUMENT.contains(&&*name);
            let mut term = match is_private && may_be_secret {
                true => {
                    Term::unsupported(&span, "git ignores this file, so its values are not copied")
                }
                false => self.evaluate(&attribute.value, scope),
            };
            // A flag that is only on or off is no secret, and may decide whether a unit runs.
            if is_private && block.kind == "feature" && term.as_bool().is_none() {
                term = withheld(block.label.as_deref().unwrap_or_default(), &term, &span);
            }
            block.arguments.push(Argument { name, term, span });
        }
        let is_read = |it: &&structure::Block| {
            scope.frame.is_none() || !READ_BY_NAME.contains(&it.ident.as_str())
        };
        block.blocks = body
            .blocks()
            .filter(is_read)
            .map(|it| self.block(it, scope))
            .collect();
        block
    }

    /// A file as `read_terragrunt_config` and an exposed include give it.
    pub(super) fn config_term(&mut self, frame: FrameId) -> Result<Term, Problem> {
        let config = self.config(frame)?;
        let mut entries = vec![("inputs".to_owned(), Term::known(Value::null()))];
        entries.extend(config.to_term().entries().unwrap_or_default());
        entries.push(("locals".to_owned(), self.locals(frame)));
        let (mut dependencies, mut generated) = (Vec::new(), Vec::new());
        for block in &config.blocks {
            match (&*block.kind, block.label.clone()) {
                ("dependency", Some(name)) => {
                    let term = self.dependency(frame, &name, &block.span);
                    dependencies.push((name, term));
                }
                ("generate", Some(name)) => generated.push((name, block.to_term())),
                (kind, _) => entries.push((kind.to_owned(), block.to_term())),
            }
        }
        entries.push(("dependency".to_owned(), Term::object(dependencies)));
        entries.push(("generate".to_owned(), Term::object(generated)));
        // Under a name, as Terragrunt has worked them out before any `try` around this sees them.
        let path = self.frames[frame].file.source.path();
        let named = |(key, it): (String, Term)| match &*key {
            "locals" | "dependency" => (key, it),
            _ => (key.clone(), it.named(&key, path)),
        };
        Ok(Term::object(entries.into_iter().map(named)))
    }

    /// Reads the `contents` of a `generate` block. With `keeps_names`, constants that have a name
    /// get a marker too. `None` if that leaves no valid HCL.
    pub fn generated_file(&mut self, contents: &Term, keeps_names: bool) -> Option<GeneratedFile> {
        let (mut text, mut holes) = (String::new(), Vec::new());
        let mut pending = vec![contents];
        while let Some(term) = pending.pop() {
            let is_word = |it: &String| !it.contains(['\n', '"', '\\', '{']);
            let is_kept =
                |it: &String| keeps_names && matches!(term.kind(), Kind::Named(..)) && is_word(it);
            match (term.as_text(), term.unnamed()) {
                (known, inner)
                    if matches!(inner.kind(), Kind::Text)
                        && !known.as_ref().is_some_and(is_kept) =>
                {
                    pending.extend(inner.parts().iter().rev());
                }
                (Some(known), _) if !is_kept(&known) => text += &known,
                _ => {
                    text += &format!("{HOLE}{}__", holes.len());
                    holes.push(term.clone());
                }
            }
        }
        let source = SourceFile::new("", "", text);
        let body = parse_body(&source).ok()?;
        let scope = Scope {
            holes: Rc::new(holes),
            ..Scope::new(&source, None)
        };
        let root = self.body(
            Block::new("", None, &Span::new(&source, 0..0)),
            &body,
            &scope,
        );
        Some(GeneratedFile { root, scope })
    }
}

/// Whether a block of a generated file means the same in a stack file.
pub fn stands_alone(block: &Block) -> bool {
    let mut names = block
        .arguments
        .iter()
        .map(|it| &it.name)
        .chain(&block.label)
        .chain([&block.kind]);
    let text = block.span.text();
    // A heredoc would indent the lines of what fills its holes.
    !(names.any(|it| it.contains(HOLE)) || text.contains("<<") && text.contains(HOLE))
        && block.problem().is_none()
        && block
            .blocks
            .iter()
            .all(|it| it.label.is_none() && stands_alone(it))
}

/// What a file is called: `vpc` for `vpc.hcl`, and for `vpc/terragrunt.hcl`.
pub fn short_name(file: &Path) -> String {
    let named = file
        .parent()
        .filter(|_| file.ends_with(UNIT_FILE))
        .unwrap_or(file);
    named
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
