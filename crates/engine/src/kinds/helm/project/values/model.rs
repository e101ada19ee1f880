//! All that is worked out about one chart, each part when it is first needed.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};

use stack_hcl_parse::syntax::Diagnostic;

use super::declared::Declared;
use super::given::Given;
use super::merged::{over, unknown};
use super::outline::{Step, shown};
use super::schema::{Flaw, Refusal, Schemas};
use super::unread;
use crate::kinds::helm::project::reads::Reads;
use crate::kinds::helm::project::tree::{Package, Tree};
use crate::system::sync::locked;

const MOST_KEPT: usize = 64;

/// The latest charts by their digests, for the stages of a run and an editor's keystrokes.
static KEPT: Mutex<VecDeque<(String, Arc<Model>)>> = Mutex::new(VecDeque::new());

pub(super) struct Model {
    pub tree: Tree,
    schemas: OnceLock<Schemas>,
    reads: OnceLock<Option<Reads>>,
}

/// How much of a stage's values an earlier stage may still rewrite.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rewritable {
    Nothing,
    ValuesFiles,
    /// Also the chart's own values.
    AllFiles,
    /// Also what `values` reads from files.
    Everything,
}

impl Model {
    pub(super) fn of(digest: &str, package: impl FnOnce() -> Package) -> Arc<Self> {
        let mut kept = locked(&KEPT);
        if let Some((_, model)) = kept.iter().find(|(it, _)| it == digest) {
            return Arc::clone(model);
        }
        let model = Arc::new(Self {
            tree: package().parse(),
            schemas: OnceLock::new(),
            reads: OnceLock::new(),
        });
        kept.push_front((digest.to_owned(), Arc::clone(&model)));
        kept.truncate(MOST_KEPT);
        model
    }

    pub(super) fn warnings(&self, given: &Given) -> Vec<Diagnostic> {
        let reads = || self.reads.get_or_init(|| Reads::of(&self.tree)).as_ref();
        unread::warnings(&self.tree, given, reads)
    }

    /// What the schemas refuse. It is only a warning where an earlier stage may still mend it.
    pub(super) fn refusals(
        &self,
        given: &Given,
        rewritable: impl FnOnce() -> Rewritable,
    ) -> Vec<Diagnostic> {
        let schemas = self.schemas.get_or_init(|| Schemas::of(&self.tree));
        let refusals = |values| schemas.refusals(&self.tree, &values);
        let found = if schemas.is_empty() {
            Vec::new()
        } else {
            refusals(given.merged(true))
        };
        if found.is_empty() {
            return Vec::new();
        }
        let lasting = match rewritable() {
            Rewritable::Nothing => None,
            Rewritable::ValuesFiles => Some(refusals(given.merged(false))),
            Rewritable::AllFiles => Some(refusals(over(&given.merged(false), &unknown()))),
            Rewritable::Everything => Some(Vec::new()),
        };
        let lasts = |path: &[Step]| {
            lasting
                .as_ref()
                .is_none_or(|all| all.iter().any(|it| it.path == path))
        };
        (found
            .iter()
            .map(|it| self.describe(it, given, lasts(&it.path))))
        .collect()
    }

    fn describe(&self, refusal: &Refusal, given: &Given, is_error: bool) -> Diagnostic {
        let Refusal { path, chart, flaw } = refusal;
        let (mut parent, mut names, mut named) = (Declared::of(&self.tree), BTreeSet::new(), 0);
        for (depth, step) in path.iter().enumerate() {
            names = parent.names();
            let key = step.key();
            named += usize::from(named == depth && key.is_none_or(|it| names.contains(it)));
            parent = parent.below(key);
        }
        // A name that the chart declares is no secret.
        let public = &path[..given.public_steps(path).max(named)];
        let what = match public.len() {
            _ if path.is_empty() => "these values".to_owned(),
            0 => "a sensitive key".to_owned(),
            steps if steps < path.len() => format!("a key in `{}`", shown(public)),
            _ => format!("`{}`", shown(path)),
        };
        let message = match flaw {
            Flaw::Missing => format!("the schema of the chart {chart} requires {what}"),
            Flaw::Forbidden => format!("the schema of the chart {chart} does not allow {what}"),
            Flaw::Invalid(why) => format!("the schema of the chart {chart} refuses {what}: {why}"),
        };
        let span = given.span(public);
        let problem = match is_error {
            true => Diagnostic::error(message).at(&span, ""),
            false => {
                Diagnostic::warning(message).at(&span, "fine if an earlier stage rewrites the file")
            }
        };
        match (flaw, path.last().and_then(Step::key)) {
            (Flaw::Missing, _) => problem.with_help("set it in `values` or in a values file"),
            (Flaw::Forbidden, Some(key)) if public.len() == path.len() => problem
                .with_help("remove it")
                .suggest(key, names.iter().filter(|it| **it != key)),
            _ => problem.with_help("the rule is in the chart's values.schema.json"),
        }
    }
}
