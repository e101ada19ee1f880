//! Follows sensitive inputs through a module that does not mark their variables.
//!
//! Marking them in an override would make the engine refuse the module's own outputs and `for_each`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::terraform::{
    Edge, InstanceAddress, Mode, ModuleTree, Node, NodeId, NodeKind, NodeSet, Role,
};

use crate::failure::Failure;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::pending_reads::{PendingReads, is_another_name_for_outputs};

/// The memo of where secrets were put. The state keeps them after the stack has moved on.
const MEMO: &str = "sensitive_attributes";

/// A shorter text turns up inside another by chance.
const SHORTEST_INSIDE: usize = 8;
const MOST_SEARCHED: usize = 1000;

/// Names of attributes, by the label of their resource or output.
type SensitiveAttributes = BTreeMap<String, BTreeSet<String>>;

pub(crate) struct Sensitivity<'a> {
    tree: &'a ModuleTree,
    pending_reads: &'a PendingReads,
    /// Variables, locals and outputs, and resources of which every attribute counts.
    whole: NodeSet,
    attributes: BTreeMap<NodeId, BTreeSet<String>>,
    /// The strings among the inputs that are no secret, though they travel with one.
    public: BTreeSet<&'a str>,
    earlier: SensitiveAttributes,
    /// A part of the root could not be read, so there is no telling where a secret goes.
    pub reaches_everything: bool,
    /// Some block's instances are made from a secret, so their keys may be one.
    pub reaches_keys: bool,
}

impl<'a> Sensitivity<'a> {
    pub(crate) fn new(module: &'a Module) -> Self {
        let tree = &module.tree;
        let (mut sensitivity, mut by_engine) = (Self::blank(module), Self::blank(module));
        static SECRET: LazyLock<Value> = LazyLock::new(|| Value::unknown().sensitive());
        let from_env = module.inputs.secret_in_env.iter().map(|it| (it, &*SECRET));
        let inputs = module.inputs.values.iter().chain(from_env);
        for (name, value) in inputs.filter(|(_, it)| it.has_sensitive()) {
            let is_marked =
                (tree.root_variables().iter()).any(|it| it.name == *name && it.sensitive);
            let follower = if is_marked {
                &mut by_engine
            } else {
                &mut sensitivity
            };
            if let Some(node) = tree.variable(name) {
                follower.start_at(node, value);
                follower.spread_from(node);
            }
            sensitivity.reaches_everything |= !is_marked && !tree.is_root_complete();
        }
        for id in made_of_generated_secrets(tree) {
            sensitivity.whole.insert(id);
            sensitivity.spread_from(id);
        }
        for (state, names) in &module.pending_reads.secret_outputs {
            for reader in tree.dependents(*state) {
                let next = match is_another_name_for_outputs(tree, *reader) {
                    true => {
                        sensitivity.attributes.insert(*reader, names.clone());
                        vec![*reader]
                    }
                    false => sensitivity.spread_to(*reader),
                };
                next.into_iter().for_each(|it| sensitivity.spread_from(it));
            }
        }
        // The engine follows what the module marks, but drops the mark between `input` and `output`.
        for (id, names) in by_engine.attributes {
            if tree.node(id).resource_type() == Some("terraform_data") && names.contains("output") {
                let names = sensitivity.attributes.entry(id).or_default();
                names.insert("output".to_owned());
                sensitivity.spread_from(id);
            }
        }
        if sensitivity.reaches_everything {
            sensitivity.whole.extend(tree.nodes().map(|(id, _)| id));
        }
        sensitivity
    }

    /// For what a plan shows: an `external` program may hand back any secret of its environment.
    pub(crate) fn for_display(module: &'a Module) -> Self {
        let mut sensitivity = Self::new(module);
        for id in programs_with_secrets(module) {
            sensitivity.whole.insert(id);
            sensitivity.spread_from(id);
        }
        sensitivity
    }

    fn blank(module: &'a Module) -> Self {
        Self {
            tree: &module.tree,
            pending_reads: &module.pending_reads,
            whole: NodeSet::new(),
            attributes: BTreeMap::new(),
            public: BTreeSet::new(),
            earlier: module.step.memo(MEMO).unwrap_or_default(),
            reaches_everything: false,
            reaches_keys: false,
        }
    }

    fn spread_from(&mut self, start: NodeId) {
        let mut next = vec![start];
        while let Some(node) = next.pop() {
            for dependent in self.tree.dependents(node) {
                next.extend(self.spread_to(*dependent));
            }
        }
    }

    /// Adds where the last apply put secrets, as a stage that is only read is given no inputs.
    pub(crate) fn with_earlier(mut self) -> Self {
        for (id, _) in self.tree.nodes().filter(|(_, node)| node.is_applied()) {
            if let Some(names) = self.earlier.get(&self.tree.label(id)) {
                self.attributes
                    .entry(id)
                    .or_default()
                    .extend(names.iter().cloned());
            }
        }
        for output in self.tree.root_outputs() {
            if self.earlier.contains_key(&output_label(&output.name)) {
                self.whole.extend(self.tree.output(&output.name));
            }
        }
        self
    }

    fn start_at(&mut self, variable: NodeId, value: &'a Value) {
        match value.expose() {
            View::Mapping(entries) if !value.is_sensitive() => {
                let secret = entries.iter().filter(|(_, entry)| entry.has_sensitive());
                let names = secret.map(|(name, _)| name.clone());
                self.attributes.insert(variable, names.collect());
            }
            _ => self.whole.extend([variable]),
        }
        let mut pending = vec![value];
        while let Some(part) = pending.pop() {
            match part.expose() {
                _ if part.is_sensitive() => {}
                View::String(text) => self.public.extend([text]),
                View::Sequence(items) => pending.extend(items),
                View::Mapping(entries) => pending.extend(entries.values()),
                _ => {}
            }
        }
    }

    /// Gives the nodes of which more is sensitive than before.
    fn spread_to(&mut self, id: NodeId) -> Vec<NodeId> {
        let edges = self.tree.node(id).edges.iter();
        let mut readers = Vec::new();
        let carrying: Vec<&Edge> = edges.filter(|edge| self.carries(edge)).collect();
        self.reaches_keys |= carrying.iter().any(|edge| edge.role == Role::ForEach);
        for edge in carrying {
            match &edge.role {
                Role::ForEach => readers.extend(self.tree.readers_of_each_value(id)),
                role => readers.push((id, role.clone())),
            }
        }
        readers.retain(|(reader, role)| self.add_reader(*reader, role));
        readers.into_iter().map(|(reader, _)| reader).collect()
    }

    /// Follows a secret into `id`, and says whether that makes anything more sensitive.
    fn add_reader(&mut self, id: NodeId, role: &Role) -> bool {
        match (&self.tree.node(id).kind, role) {
            (_, Role::DependsOn | Role::Provider | Role::ReplaceTriggeredBy)
            | (NodeKind::Provider { .. }, _) => false,
            (NodeKind::Whole, _) | (_, Role::Value) => self.whole.insert(id),
            // What a data source gives back is made from its arguments.
            (
                NodeKind::Opaque
                | NodeKind::Resource {
                    mode: Mode::Data, ..
                },
                Role::Argument(_),
            ) => self.whole.insert(id),
            (NodeKind::Resource { type_name, .. }, Role::Argument(name)) => {
                let names = self.attributes.entry(id).or_default();
                if type_name == "terraform_data" && name == "input" {
                    names.insert("output".to_owned());
                }
                names.insert(name.clone())
            }
            _ => false,
        }
    }

    fn carries(&self, edge: &Edge) -> bool {
        match &edge.attribute {
            _ if self.pending_reads.reads_a_secret(edge) => true,
            Some(name) => self.reaches_attribute(edge.to, name),
            None => self.has_secret(edge.to),
        }
    }

    fn has_secret(&self, node: NodeId) -> bool {
        self.whole.contains(&node) || self.attributes.contains_key(&node)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.whole.is_empty() && self.attributes.is_empty()
    }

    /// Whether any expression of the block reads a secret.
    pub(crate) fn touches(&self, node: NodeId) -> bool {
        let edges = &self.tree.node(node).edges;
        self.has_secret(node) || edges.iter().any(|edge| self.carries(edge))
    }

    pub(crate) fn reaches_output(&self, name: &str) -> bool {
        self.reaches_everything
            || self
                .tree
                .output(name)
                .is_some_and(|node| self.whole.contains(&node))
    }

    pub(super) fn reaches_attribute(&self, resource: NodeId, name: &str) -> bool {
        self.whole.contains(&resource)
            || (self.attributes.get(&resource)).is_some_and(|names| names.contains(name))
    }

    /// Whether the resource holds a secret, or did at the last apply.
    pub(super) fn ever_reached(&self, resource: NodeId) -> bool {
        self.has_secret(resource)
            || self.imports_a_secret(resource)
            || self.earlier.contains_key(&self.tree.label(resource))
    }

    /// Whether the id with which the resource is imported is made of a secret.
    pub(crate) fn imports_a_secret(&self, resource: NodeId) -> bool {
        let mut edges = self.tree.node(resource).edges.iter();
        edges.any(|edge| edge.role == Role::Import && self.touches(edge.to))
    }

    /// Whether the last apply put a secret in an attribute, or with `""` in an output.
    pub(crate) fn reached(&self, label: &str, name: &str) -> bool {
        (self.earlier.get(label)).is_some_and(|names| names.contains(name) || names.contains(""))
    }

    /// Whether secrets go into the module, and no memo says where the last apply put them.
    pub(crate) fn has_lost_track(&self) -> bool {
        self.reaches_everything || (self.earlier.is_empty() && !self.is_empty())
    }

    /// One instance's attributes, with a mark on those that are made of a secret.
    pub(crate) fn mark(&self, resource: Option<NodeId>, instance: Value) -> Value {
        let resource = resource.filter(|node| self.has_secret(*node));
        let (Some(resource), View::Mapping(entries)) = (resource, instance.expose()) else {
            return instance;
        };
        // The engine's marks on a `terraform_data`'s input say exactly which parts of its output are secret.
        let marked_input = entries.get("input").filter(|input| {
            self.tree.node(resource).resource_type() == Some("terraform_data")
                && input.has_sensitive()
                && !self.reaches_attribute(resource, "input")
        });
        // A provider may hand an argument back in an attribute of its own.
        let given = entries.iter().filter(|(name, _)| {
            self.reaches_attribute(resource, name) && self.tree.sets(resource, name)
        });
        let given: BTreeSet<String> = given.flat_map(|(_, value)| texts_of(value)).collect();
        let is_a_copy = |name: &str, value: &Value| {
            let is_in = |text: &String| {
                given.contains(text)
                    || given
                        .iter()
                        .take(MOST_SEARCHED)
                        .any(|it| it.len() >= SHORTEST_INSIDE && text.contains(it))
            };
            !self.tree.sets(resource, name) && texts_of(value).iter().any(is_in)
        };
        let marked = entries.iter().map(|(name, value)| {
            let is_public = match value.expose() {
                View::Null => true,
                View::String(text) => self.public.contains(text),
                _ => false,
            };
            if let Some(input) = marked_input
                .filter(|input| name == "output" && input.expose_json() == value.expose_json())
            {
                return (name.clone(), input.clone());
            }
            let is_secret =
                !is_public && (self.reaches_attribute(resource, name) || is_a_copy(name, value));
            (name.clone(), value.clone().sensitive_if(is_secret))
        });
        Value::object(marked.collect()).sensitive_if(instance.is_sensitive())
    }

    /// As [`Self::mark`], for a stage's `resources`.
    pub(crate) fn mark_all(&self, resources: Value) -> Value {
        let (false, View::Mapping(entries)) = (self.is_empty(), resources.expose()) else {
            return resources;
        };
        let marked = entries.iter().map(|(text, value)| {
            let address = text.parse::<InstanceAddress>().ok();
            let node = (address.as_ref()).and_then(|address| self.tree.resource(address));
            let has_key = (address.and_then(|address| address.resource?.key)).is_some();
            let is_group = !has_key && node.is_some_and(|node| self.tree.is_keyed(node));
            let mark = |instance: &Value| self.mark(node, instance.clone());
            let value = match value.expose() {
                View::Sequence(all) => Value::tuple(all.iter().map(mark).collect()),
                View::Mapping(all) if is_group => {
                    let all = all.iter().map(|(key, one)| (key.clone(), mark(one)));
                    Value::object(all.collect())
                }
                _ => mark(value),
            };
            (text.clone(), value)
        });
        Value::object(marked.collect())
    }

    fn memo_with_earlier(&self) -> SensitiveAttributes {
        let mut memo = self.to_memo();
        for (label, names) in &self.earlier {
            memo.entry(label.clone())
                .or_default()
                .extend(names.iter().cloned());
        }
        memo
    }

    fn to_memo(&self) -> SensitiveAttributes {
        let attributes = (self.attributes.iter())
            .filter(|(node, _)| self.tree.node(**node).is_applied())
            .map(|(node, names)| (self.tree.label(*node), names.clone()));
        let outputs = (self.tree.root_outputs().iter())
            .filter(|output| self.reaches_output(&output.name))
            .map(|output| (output_label(&output.name), [String::new()].into()));
        attributes.chain(outputs).collect()
    }
}

/// The strings in `value` that are long enough to recognise a copy by.
fn texts_of(value: &Value) -> Vec<String> {
    let mut texts = value.clone().sensitive().expose_secrets();
    texts.retain(|text| text.len() >= 4);
    texts
}

pub(crate) fn output_label(name: &str) -> String {
    format!("output.{name}")
}

/// The blocks that a sensitive generated file declares, and those that name such a file. There is
/// no telling which part of its text is the secret.
fn made_of_generated_secrets(tree: &ModuleTree) -> Vec<NodeId> {
    let files = tree.added_files().filter(|(_, file)| file.is_sensitive);
    let names = Vec::from_iter(files.filter_map(|(path, _)| path.file_name()?.to_str()));
    if names.is_empty() {
        return Vec::new();
    }
    let is_made_of_one = |id: &NodeId| {
        tree.node(*id).provider_type().is_none()
            && (tree.added_parts(*id).any(|file| file.is_sensitive)
                || names.iter().any(|name| tree.mentions(*id, name)))
    };
    let ids = tree.nodes().map(|(id, _)| id).filter(is_made_of_one);
    // A module's arguments belong to its variables.
    let with_arguments = |id: NodeId| {
        let is_argument = move |(_, node): &(NodeId, &Node)| {
            Some(node.module) == tree.called(id) && matches!(node.kind, NodeKind::Variable(_))
        };
        let variables = tree.nodes().filter(is_argument).map(|(id, _)| id);
        variables.chain([id])
    };
    ids.flat_map(with_arguments).collect()
}

fn programs_with_secrets(module: &Module) -> impl Iterator<Item = NodeId> {
    let is_program = |node: &Node| node.resource_type() == Some("external");
    (module.tree.nodes()).filter_map(move |(id, node)| {
        (module.inputs.has_secret_env && is_program(node)).then_some(id)
    })
}

/// What a plan has to say if it hides more than is sure to be secret.
pub(crate) fn hiding_notice(module: &Module) -> Option<String> {
    let programs: Vec<String> = programs_with_secrets(module)
        .map(|id| module.tree.label(id))
        .collect();
    if Sensitivity::new(module).reaches_everything {
        return Some("every value is hidden: a file of the module could not be analysed, so any may be made of a sensitive input".to_owned());
    }
    if module.inputs.has_secret_flags && !module.inputs.secret_in_env.is_empty() {
        return Some("all that is made of a variable with no input is hidden, as a sensitive TF_CLI_ARGS may set any of them".to_owned());
    }
    (!programs.is_empty()).then(|| {
        format!(
            "all that is made of {} is hidden, as a program can read the secrets in its environment",
            programs.join(" and ")
        )
    })
}

/// Whether a secret goes into a child module that is not installed, or may have at the last apply.
pub(crate) fn reaches_unread_code(module: &Module) -> bool {
    module.unread_parts().next().is_some() && {
        let sensitivity = Sensitivity::new(module);
        (module.unread_parts()).any(|id| sensitivity.touches(id))
            || (sensitivity.earlier.keys()).any(|label| label.starts_with("module."))
    }
}

/// The memo of where secrets are. A stage that needed no apply gets one too.
pub(crate) fn memo(module: &Module) -> Option<(&'static str, Option<serde_json::Value>)> {
    let memo = Sensitivity::new(module).memo_with_earlier();
    (!memo.is_empty()).then(|| (MEMO, serde_json::to_value(memo).ok()))
}

/// Records where an apply puts secrets. Until it `is_complete`, the earlier attributes count too.
pub(crate) async fn record(module: &Module, is_complete: bool) -> Result<(), Failure> {
    let sensitivity = Sensitivity::new(module);
    let memo = if is_complete {
        sensitivity.to_memo()
    } else {
        sensitivity.memo_with_earlier()
    };
    if memo == sensitivity.earlier {
        return Ok(());
    }
    let memo = Some(&memo).filter(|memo| !memo.is_empty());
    module.step.set_memo(MEMO, memo).await
}
