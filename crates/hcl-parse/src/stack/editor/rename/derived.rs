//! Keeps all that is made from a stage's name as it is, so that a rename changes no infrastructure.

use std::collections::BTreeSet;

use globset::Glob;

use super::draft::Renaming;
use crate::eval::quote;
use crate::stack::address::{BlockAddress, StageKind};
use crate::stack::config::{Source, StageConfig, TerraformConfig, ToolConfig};
use crate::stack::editor::outline::Outline;
use crate::stack::editor::outline::node::{Chain, Node};
use crate::stack::editor::view::{Declaration, View};
use crate::stack::model::stack::Stack;
use crate::terraform::{Engine, ModuleTree};

/// The part of `stage.id` that an instance's key gives, whatever the stage's name is.
const KEY_PART: &str = "trimprefix(stage.id, stage.name)";

pub(super) struct Stage<'v, 'a> {
    pub view: &'v View<'a>,
    pub stack: &'a Stack,
    pub kind: StageKind,
    pub old: &'v str,
    pub new: &'v str,
    pub declaration: Declaration<'a>,
}

impl Stage<'_, '_> {
    pub fn address(&self) -> BlockAddress {
        BlockAddress::Stage(self.kind, self.old.to_owned())
    }

    fn is_keyed(&self) -> bool {
        self.stack
            .block(&self.address())
            .is_some_and(|it| it.is_keyed())
    }

    fn sets(&self, argument: &str) -> bool {
        (self.stack.block(&self.address())).is_some_and(|it| it.body.named(argument).is_some())
    }

    fn configs(&self) -> Vec<&StageConfig> {
        let all = self.view.evaluations.iter();
        all.flat_map(|it| it.stages(&self.address())).collect()
    }

    /// Its keys in all environments. `None` unless the source gives them all.
    pub fn keys(&self) -> Option<BTreeSet<&str>> {
        self.configs()
            .iter()
            .map(|it| it.address.key.as_deref())
            .collect()
    }

    /// The old `stage.id`, as the inside of a string. `any_key` serves keys that need encoding.
    fn old_id(&self, any_key: &str) -> String {
        let is_plain = |key: &&str| {
            key.bytes()
                .all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
        };
        match self.keys() {
            _ if !self.is_keyed() => self.old.to_owned(),
            Some(keys) if keys.iter().all(is_plain) => format!("{}-${{each.key}}", self.old),
            _ => format!("{}${{{any_key}}}", self.old),
        }
    }

    pub fn keep_derived_names(&self, renaming: &mut Renaming) -> Result<(), String> {
        let Declaration { outline, node, .. } = self.declaration;
        if self.view.evaluations.is_empty() {
            return Err("the stack cannot be evaluated, so there is no telling what the name decides: mend its errors first".to_owned());
        }
        for (outline, block) in self.view.blocks() {
            let is_shared = match block.name.text.as_str() {
                "defaults" => block.label(0) == Some(self.kind.as_str()),
                "backend" => self.kind == StageKind::Terraform && node.child("backend").is_none(),
                "provider" => self.kind == StageKind::Terraform,
                _ => false,
            };
            if is_shared || std::ptr::eq(block, node) {
                self.pin_references(outline, block, is_shared, renaming);
            }
        }
        let argument = match self.configs().first().map(|it| &it.tool) {
            Some(ToolConfig::Helm(_)) if !self.sets("release") => Some(self.release()?),
            Some(ToolConfig::Terraform(config)) => self.workspace(config, renaming),
            _ => None,
        };
        if let Some(argument) = argument {
            renaming.add_argument(outline, node, &argument);
        }
        Ok(())
    }

    /// Gives `stage.name` and `stage.id` their old values. A block that other stages share gets a
    /// condition, which a later rename brings up to date.
    fn pin_references(
        &self,
        outline: &Outline,
        block: &Node,
        is_shared: bool,
        renaming: &mut Renaming,
    ) {
        let (old, new) = (self.old, self.new);
        let test = format!("stage.name == \"{old}\" ? ");
        let is_derived = |it: &Chain| it.is("stage", "name") || it.is("stage", "id");
        for chain in outline.chains_in(block, &is_derived) {
            let (start, end) = (chain.range.start, chain.range.end);
            let (before, after) = (outline.text(0..start), outline.text(end..block.range.end));
            let line = before.rsplit('\n').next().unwrap_or_default();
            let is_name = chain.is("stage", "name");
            let is_key_part = match is_name {
                true => before.ends_with("trimprefix(stage.id, "),
                false => before.ends_with("trimprefix(") && after.starts_with(", stage.name)"),
            };
            let last_test = line.rsplit_once(&test).map(|(_, since)| since);
            let is_pinned = before.trim_end_matches('(').ends_with(" : ")
                && last_test
                    .is_some_and(|it| !it.contains("stage.id}") && !it.contains("stage.name}"));
            let compared = after
                .strip_prefix(" == \"")
                .and_then(|it| it.split_once('"'));
            match compared.filter(|_| is_name) {
                Some((name, _)) if name == old => {
                    let start = end + " == \"".len();
                    renaming.replace(outline.span(&(start..start + old.len())), new);
                    continue;
                }
                Some((name, _)) if name != new => continue,
                _ if is_key_part || is_pinned => continue,
                _ => {}
            }
            let inside = if is_name {
                old.to_owned()
            } else {
                self.old_id(KEY_PART)
            };
            let is_alone = before.ends_with("${") && after.starts_with('}');
            let written = outline.text(start..end);
            let (range, text) = match (is_shared, is_alone) {
                (false, true) => (start - 2..end + 1, inside),
                (false, false) => (start..end, format!("\"{inside}\"")),
                (true, _) => {
                    // Other stages evaluate the condition too, and may have no `each`.
                    let inside = inside.replace("-${each.key}", &format!("${{{KEY_PART}}}"));
                    let choice = format!("stage.name == \"{new}\" ? \"{inside}\" : {written}");
                    (
                        start..end,
                        if is_alone {
                            choice
                        } else {
                            format!("({choice})")
                        },
                    )
                }
            };
            renaming.replace(outline.span(&range), text);
        }
    }

    fn release(&self) -> Result<String, String> {
        let stem = self.old.to_ascii_lowercase().replace('_', "-");
        let mut releases = self.configs().into_iter().filter_map(|it| match &it.tool {
            ToolConfig::Helm(helm) => Some((it.address.key.as_deref(), helm.release.known()?)),
            _ => None,
        });
        let release = match self.is_keyed() {
            false => releases.next().map(|(_, release)| quote(release)),
            true => (releases
                .all(|(key, release)| *release == format!("{stem}-{}", key.unwrap_or_default())))
            .then(|| format!("\"{stem}-${{each.key}}\"")),
        };
        let why = "the names of its releases are made from the stage's in a way that cannot be written out: set `release` to them first";
        release
            .map(|it| format!("release = {it}"))
            .ok_or_else(|| why.to_owned())
    }

    /// An instance's workspace is named after it, unless the stack's backend says where its state is.
    fn workspace(&self, config: &TerraformConfig, renaming: &mut Renaming) -> Option<String> {
        let backend = (config.backend.as_ref())
            .filter(|it| it.kind != "local" || it.arguments.value.get("path").is_some());
        let own = match config.source.known() {
            Some(Source::Local(dir)) => {
                let engine = config.engine.unwrap_or(Engine::Tofu);
                ModuleTree::read_with(dir, engine, None, dir, &config.additions.files).backend()
            }
            _ if backend.is_some_and(|it| it.in_stage || !self.is_keyed()) => return None,
            _ => {
                renaming.notes.push(format!(
                    "Only the module of `terraform.{}` can tell whether its state is kept under the stage's name. If the next plan says that the state has to be moved, apply with `--migrate-state`.",
                    self.new
                ));
                return None;
            }
        };
        let is_named = self.is_keyed()
            && !self.sets("workspace")
            && !backend.is_some_and(|it| it.wins_over(own.as_ref()));
        let id = self.old_id(&format!("replace({KEY_PART}, \"%\", \".\")"));
        is_named.then(|| format!("workspace = \"${{stack.environment}}-{id}\""))
    }

    /// Each policy that names the stage goes on checking it.
    pub fn keep_policies(&self, renaming: &mut Renaming) {
        let [old, new] = [self.old, self.new].map(|name| format!("{}.{name}", self.kind));
        let matches = |pattern: &str, address: &str| {
            Glob::new(pattern).is_ok_and(|it| it.compile_matcher().is_match(address))
        };
        for policy in &self.stack.policies {
            for (pattern, span) in &policy.stages {
                let rest = pattern
                    .strip_prefix(&old)
                    .filter(|it| it.is_empty() || it.starts_with('['));
                let is_one = span.text().starts_with('"');
                if let (Some(rest), true) = (rest, is_one) {
                    renaming.replace(span.clone(), quote(&format!("{new}{rest}")));
                } else if matches(pattern, &old)
                    && !policy.stages.iter().any(|it| matches(&it.0, &new))
                {
                    let text = match is_one {
                        true => format!("{}, \"{new}\"", span.text()),
                        false => format!("concat({}, [\"{new}\"])", span.text()),
                    };
                    renaming.replace(span.clone(), text);
                }
            }
        }
    }
}
