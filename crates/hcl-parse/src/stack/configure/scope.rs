//! What the names in an expression stand for.

use crate::eval::{Scope, Traversal, Typing, Value, View};
use crate::stack::address::{BlockAddress, DataKind, StageKind};
use crate::stack::model::context::{Context, Results, is_secret};
use crate::stack::model::instance::Instance;
use crate::stack::model::stack::Block;
use crate::stack::schema::common::STATE_ATTRIBUTES;
use crate::syntax::Diagnostic;

pub struct Names<'a> {
    pub context: &'a Context,
    pub results: &'a dyn Results,
    /// What `stage` and `each` stand for.
    pub instance: Option<&'a Instance>,
}

impl Scope for Names<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let rejected = &self.context.stack().rejected;
        if rejected.contains(&traversal.span.start_key()) {
            return Ok((Value::unknown(), traversal.steps.len()));
        }
        if let Some((address, used)) = block_address(traversal) {
            return self
                .block_value(&address, traversal, used)
                .map_err(|problem| problem.at(&traversal.span, ""));
        }
        if traversal.root == "each"
            && let Some(stage) = self.stage_without_keys()
        {
            let message = format!("`each` cannot be used for `{stage}`, which has no `for_each`");
            return Err(Diagnostic::error(message)
                .at(&traversal.span, "")
                .with_help("use `stage.id`, or give a fallback: try(each.key, \"main\")"));
        }
        let value = traversal
            .name(0)
            .and_then(|name| self.named_value(&traversal.root, name));
        value.map(|value| (value, 1)).ok_or_else(|| {
            Diagnostic::error(format!("`{}` cannot be used here", traversal.span.text()))
                .at(&traversal.span, "")
        })
    }

    fn env(&self, name: &str) -> Option<String> {
        self.context.process_env.get(name).cloned()
    }

    fn env_is_secret(&self, name: &str) -> bool {
        is_secret(&self.context.process_env, name)
    }

    fn note_file(&self, path: &std::path::Path) {
        self.context.files_read().insert(path.to_owned());
    }

    fn typing(&self) -> Typing {
        self.results.typing()
    }

    fn unset_env_is_unknown(&self) -> bool {
        self.context.only_checking
    }
}

impl Names<'_> {
    /// Defaults and the stack's backend also serve stages that have no `for_each`.
    fn stage_without_keys(&self) -> Option<&BlockAddress> {
        let (stack, stage) = (self.context.stack(), &self.instance?.address);
        let removed = || stack.block(&BlockAddress::Removed(stage.kind, stage.name.clone()));
        let block = stack.block(&stage.block()).or_else(removed)?;
        (stage.key.is_none() && !block.is_keyed()).then_some(&block.address)
    }

    fn named_value(&self, root: &str, name: &str) -> Option<Value> {
        let context = self.context;
        Some(match (root, name) {
            ("var", _) => context.variables.get(name)?.clone(),
            ("stack", "name") => Value::string(context.stack().name()),
            ("stack", "root") => Value::string(context.stack().root().to_string_lossy()),
            ("stack", "environment") if context.any_of_glob => super::shape::unknown_text(),
            ("stack", "environment") => Value::string(context.environment()),
            ("stage", "name") => Value::string(&self.instance?.address.name),
            ("stage", "id") => self.instance?.id(),
            ("each", "key") => self.instance?.key(),
            ("each", "value") => self.instance?.value(),
            _ => return None,
        })
    }

    /// The block's value. It also follows an instance key and an output's name, since it can
    /// explain a missing one better than the evaluator can.
    fn block_value(
        &self,
        address: &BlockAddress,
        traversal: &Traversal,
        mut used: usize,
    ) -> Result<(Value, usize), Diagnostic> {
        let mut value = self.results.value(address);
        let is_stage = matches!(address, BlockAddress::Stage(..));
        if is_stage && value.is_null() && used < traversal.steps.len() {
            let message =
                format!("`{address}` has `enabled = false`, so nothing can be read from it");
            let help =
                format!("test for it with `{address} != null`, or give a fallback with try()");
            return Err(Diagnostic::error(message).with_help(help));
        }
        let block = self.context.stack().block(address);
        if is_stage && block.is_some_and(Block::is_keyed) {
            let Some(key) = traversal.name(used).filter(|_| value.is_known()) else {
                return Ok((value, used));
            };
            value = entry(&value, key, address, "instance")?;
            used += 1;
        }
        let has_state = block.is_some_and(|it| it.body.schema.attributes == STATE_ATTRIBUTES);
        if let (true, Some(attribute), Some(name)) =
            (has_state, traversal.name(used), traversal.name(used + 1))
            && let Some(entries) = value.get(attribute)
        {
            let noun = if attribute == "outputs" {
                "output"
            } else {
                "resource"
            };
            return Ok((entry(&entries, name, address, noun)?, used + 2));
        }
        Ok((value, used))
    }
}

/// The block that a traversal starts with, and how many steps name it.
pub fn block_address(traversal: &Traversal) -> Option<(BlockAddress, usize)> {
    let first = traversal.name(0)?;
    let address = match traversal.root.as_str() {
        "local" => BlockAddress::Local(first.into()),
        "cluster" => BlockAddress::Cluster(first.into()),
        "tunnel" => BlockAddress::Tunnel(first.into()),
        "data" => {
            let (kind, name) = (DataKind::from_keyword(first)?, traversal.name(1)?);
            return Some((BlockAddress::Data(kind, name.into()), 2));
        }
        root => BlockAddress::Stage(StageKind::from_keyword(root)?, first.into()),
    };
    Some((address, 1))
}

fn entry(
    entries: &Value,
    name: &str,
    owner: &BlockAddress,
    noun: &str,
) -> Result<Value, Diagnostic> {
    match entries.expose() {
        View::Unknown => Ok(Value::unknown().sensitive_if(entries.is_sensitive())),
        View::Mapping(all) if !entries.is_sensitive() => entries
            .get(name)
            .ok_or_else(|| missing_entry(owner, noun, name, all.keys())),
        _ => entries
            .get(name)
            .ok_or_else(|| Diagnostic::error(format!("`{owner}` has no {noun} `{name}`"))),
    }
}

/// "`terraform.a` has no output `x`", with what it does have.
pub fn missing_entry<S: AsRef<str>>(
    owner: &BlockAddress,
    noun: &str,
    name: &str,
    present: impl IntoIterator<Item = S>,
) -> Diagnostic {
    const MOST_LISTED: usize = 12;
    let present: Vec<S> = present.into_iter().collect();
    let listed = Vec::from_iter(present.iter().take(MOST_LISTED).map(S::as_ref)).join(", ");
    let help = match present.len() {
        0 => format!("it has no {noun}s"),
        1..=MOST_LISTED => format!("it has {listed}"),
        all => format!("it has {listed} and {} more", all - MOST_LISTED),
    };
    Diagnostic::error(format!("`{owner}` has no {noun} `{name}`"))
        .with_help(help)
        .suggest(name, present)
}
