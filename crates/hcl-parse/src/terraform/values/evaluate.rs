//! The value of each variable, local, output and resource, in each instance of its module.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::seen::{Reads, Seen};
use crate::eval::{ANY_FILE, Scope, Step, Traversal, Type, Value, View, evaluate, may_read_files};
use crate::syntax::{Diagnostic, StartKey, relative_name};
use crate::terraform::address::{InstanceAddress, InstanceKey, ModuleStep};
use crate::terraform::graph::interface::constraint_of;
use crate::terraform::graph::tree::ModuleTree;
use crate::terraform::node::{ModuleId, NodeId, NodeKind};
use crate::terraform::source::body::Attribute;
use crate::terraform::source::name::Name;

/// How many references may be followed at once. Each uses stack space.
const DEEPEST: usize = 48;
/// How many instances of resources and modules are told apart. Past that, keys are unknown.
const MOST_INSTANCES: usize = 20_000;

/// A resource instance's attributes or, for an address with no key, those of all its instances.
type Resources<'a> = &'a dyn Fn(&InstanceAddress) -> Option<Value>;

#[non_exhaustive]
pub struct ModuleValues<'a> {
    pub(super) tree: &'a ModuleTree,
    /// A variable that is not here has its default.
    variables: &'a BTreeMap<String, Value>,
    resources: Resources<'a>,
    /// `terraform.workspace`.
    pub workspace: Option<String>,
    /// What `~` stands for.
    pub home: Option<String>,
    /// Each resource has the instances that are stored for it, whatever its `count` says, as in a
    /// destroy.
    pub has_stored_keys: bool,
    /// The value of each node, in each instance of its module.
    cache: RefCell<HashMap<(Vec<ModuleStep>, NodeId), Value>>,
    pub(super) reads: RefCell<Reads>,
    /// Only kept if it is asked for.
    pub(super) by_argument: RefCell<Option<HashMap<(ModuleId, StartKey), Seen>>>,
    depth: Cell<usize>,
    instances: Cell<usize>,
}

/// Where an expression is evaluated: in one instance of a module, and of the block that holds it.
#[derive(Clone)]
pub(super) struct Frame {
    module: ModuleId,
    path: Vec<ModuleStep>,
    /// The instance of the `module` block that leads here.
    caller: Option<Rc<Frame>>,
    key: Option<InstanceKey>,
    /// `count`, `each` and the iterators of `dynamic` blocks.
    names: BTreeMap<String, Value>,
}

pub(super) enum Instances {
    One(Frame),
    Counted(Vec<Frame>),
    Keyed(Vec<Frame>),
    /// The instances are unknown. The frame stands for any of them.
    Unknown(Frame),
}

impl Instances {
    pub(super) fn frames(&self) -> &[Frame] {
        match self {
            Self::One(frame) | Self::Unknown(frame) => std::slice::from_ref(frame),
            Self::Counted(frames) | Self::Keyed(frames) => frames,
        }
    }

    /// The block's value, from that of each instance. `None` if its instances are unknown.
    fn value(&self, of: impl Fn(&Frame) -> Value) -> Option<Value> {
        let entry = |frame: &Frame| match &frame.key {
            Some(InstanceKey::Name(key)) => Some((key.clone(), of(frame))),
            _ => None,
        };
        match self {
            Self::One(frame) => Some(of(frame)),
            Self::Counted(frames) => Some(Value::tuple(frames.iter().map(&of).collect())),
            Self::Keyed(frames) => Some(Value::object(frames.iter().filter_map(entry).collect())),
            Self::Unknown(_) => None,
        }
    }
}

impl Frame {
    fn root() -> Self {
        Self {
            module: ModuleId::ROOT,
            path: Vec::new(),
            caller: None,
            key: None,
            names: BTreeMap::new(),
        }
    }

    /// The same instance of the module, outside any block.
    fn outside(&self) -> Self {
        Self {
            key: None,
            names: BTreeMap::new(),
            ..self.clone()
        }
    }

    pub(super) fn binding(&self, name: &str, key: Value, value: Value) -> Self {
        let parts = [("key", key.clone()), ("index", key), ("value", value)];
        let mut frame = self.clone();
        let parts = parts.map(|(part, value)| (part.to_owned(), value));
        frame
            .names
            .insert(name.to_owned(), Value::object(parts.into()));
        frame
    }
}

impl<'a> ModuleValues<'a> {
    pub fn new(
        tree: &'a ModuleTree,
        variables: &'a BTreeMap<String, Value>,
        resources: Resources<'a>,
    ) -> Self {
        Self {
            tree,
            variables,
            resources,
            workspace: None,
            home: None,
            has_stored_keys: false,
            cache: RefCell::default(),
            reads: RefCell::default(),
            by_argument: RefCell::default(),
            depth: Cell::new(0),
            instances: Cell::new(0),
        }
    }

    pub(super) fn evaluate(&self, attribute: &Attribute, frame: &Frame) -> Value {
        let depth = self.depth.replace(self.depth.get() + 1);
        let scope = Names {
            values: self,
            frame,
            files: RefCell::default(),
        };
        let value = (depth < DEEPEST).then(|| evaluate(&attribute.expr, &scope).ok());
        self.depth.set(depth);
        let value = value.flatten();
        if value.is_none() && may_read_files(attribute.value_span.text()) {
            scope.note_file(Path::new(ANY_FILE));
        }
        if let Some(all) = &mut *self.by_argument.borrow_mut() {
            let seen = all.entry((frame.module, attribute.value_span.start_key()));
            seen.or_default().add(scope.files.take(), value.as_ref());
        }
        value.unwrap_or_else(Value::unknown)
    }

    pub(super) fn argument(&self, block: NodeId, name: &str, frame: &Frame) -> Option<Value> {
        Some(self.evaluate(self.tree.attribute(block, name)?, frame))
    }

    /// `frame` is in the node's module.
    pub(super) fn value(&self, id: NodeId, frame: &Frame) -> Value {
        let key = (frame.path.clone(), id);
        if let Some(value) = self.cache.borrow().get(&key) {
            return value.clone();
        }
        // A cycle ends here.
        self.cache
            .borrow_mut()
            .insert(key.clone(), Value::unknown());
        let frame = &frame.outside();
        let value = match &self.tree.node(id).kind {
            NodeKind::Variable(name) => self.variable(id, name, frame),
            NodeKind::Local(_) | NodeKind::Output(_) => self.argument(id, "value", frame),
            NodeKind::Resource { .. } => self.resource(id, frame),
            NodeKind::Call => self
                .instances(id, frame)
                .value(|call| self.outputs(id, call)),
            _ => None,
        };
        let value = value.unwrap_or_else(Value::unknown);
        self.cache.borrow_mut().insert(key, value.clone());
        value
    }

    fn variable(&self, id: NodeId, name: &str, frame: &Frame) -> Option<Value> {
        let body = &self.tree.declaration(id)?.body;
        let call = self.tree.module(frame.module).call;
        let given = match frame.caller.as_ref().zip(call) {
            Some((caller, call)) => self.argument(call, name, caller),
            None => self.variables.get(name).cloned(),
        };
        let refuses_null = || self.argument(id, "nullable", frame) == Some(Value::bool(false));
        let given = given.filter(|value| !(value.is_null() && refuses_null()));
        let value = given.or_else(|| self.argument(id, "default", frame))?;
        constraint_of(body).apply(&value).ok()
    }

    fn resource(&self, id: NodeId, frame: &Frame) -> Option<Value> {
        let look_up = |key: Option<InstanceKey>| {
            let mut address = self.tree.address(id)?;
            address.module.clone_from(&frame.path);
            address.resource.as_mut()?.key = key;
            (self.resources)(&address)
        };
        let one = |instance: &Frame| look_up(instance.key.clone()).unwrap_or_else(Value::unknown);
        (self.has_stored_keys.then(|| look_up(None)).flatten())
            .or_else(|| self.instances(id, frame).value(one))
            .or_else(|| look_up(None))
    }

    /// The frame inside the module that an instance of the block `id` calls.
    fn enter(&self, id: NodeId, call: &Frame) -> Option<Frame> {
        let module = self.tree.called(id)?;
        let step = ModuleStep {
            name: self.tree.module(module).path.last()?.clone(),
            key: call.key.clone(),
        };
        Some(Frame {
            module,
            path: call.path.iter().cloned().chain([step]).collect(),
            caller: Some(Rc::new(call.clone())),
            ..Frame::root()
        })
    }

    fn outputs(&self, id: NodeId, call: &Frame) -> Value {
        let is_read = |inside: &Frame| self.tree.contents(inside.module).opaque.is_none();
        let Some(inside) = self.enter(id, call).filter(is_read) else {
            return Value::unknown();
        };
        let declarations = self.tree.contents(inside.module).declarations();
        let outputs = declarations.filter_map(|(id, block)| match &block.name {
            Name::Output(name) => Some((name.clone(), self.value(id, &inside))),
            _ => None,
        });
        Value::object(outputs.collect())
    }

    pub(super) fn instances(&self, block: NodeId, frame: &Frame) -> Instances {
        let instance = |name: &str, key: InstanceKey, shown: Value, value: Value| Frame {
            key: Some(key),
            ..frame.binding(name, shown, value)
        };
        let any =
            |name| Instances::Unknown(frame.binding(name, Value::unknown(), Value::unknown()));
        if let Some(count) = self.argument(block, "count", frame) {
            let count = count.convert(&Type::Number).unwrap_or(count).as_i64();
            let Some(count) = count.filter(|count| self.has_room_for(*count)) else {
                return any("count");
            };
            let indexed = |index: i64| {
                let key = InstanceKey::Index(index.unsigned_abs());
                instance("count", key, Value::int(index), Value::null())
            };
            return Instances::Counted((0..count).map(indexed).collect());
        }
        let Some(collection) = self.argument(block, "for_each", frame) else {
            return Instances::One(frame.clone());
        };
        let keyed = |(key, value): (Value, Value)| {
            let name = InstanceKey::Name(key.as_str()?.to_owned());
            Some(instance("each", name, key, value))
        };
        (self.elements(&collection))
            .and_then(|elements| elements.into_iter().map(keyed).collect())
            .map_or_else(|| any("each"), Instances::Keyed)
    }

    /// The keys and values that `for_each` goes through.
    pub(super) fn elements(&self, collection: &Value) -> Option<Vec<(Value, Value)>> {
        let elements: Vec<_> = match collection.expose() {
            View::Sequence(items) => items.iter().map(|it| (it.clone(), it.clone())).collect(),
            _ => collection.entries()?,
        };
        self.has_room_for(elements.len()).then_some(elements)
    }

    fn has_room_for(&self, count: impl TryInto<usize>) -> bool {
        let total = count
            .try_into()
            .ok()
            .and_then(|count| self.instances.get().checked_add(count));
        let total = total.filter(|total| *total <= MOST_INSTANCES);
        total.map(|total| self.instances.set(total)).is_some()
    }

    /// Every instance of a module.
    pub(super) fn frames_of(&self, module: ModuleId) -> Vec<Frame> {
        let about = self.tree.module(module);
        let Some((parent, call)) = about.parent.zip(about.call) else {
            return vec![Frame::root()];
        };
        let mut frames = Vec::new();
        for outer in self.frames_of(parent) {
            let calls = self.instances(call, &outer);
            frames.extend(calls.frames().iter().filter_map(|it| self.enter(call, it)));
        }
        frames
    }

    /// If nothing is known of a resource, an attribute is taken to have the value that its block
    /// gives it.
    fn as_written(&self, id: NodeId, steps: &[Step], frame: &Frame) -> Option<(Value, usize)> {
        let (key, name, used) = match steps {
            [Step::Attribute(name), ..] if !self.tree.is_keyed(id) => (None, name, 1),
            [Step::Index(index), Step::Attribute(name), ..] => {
                (Some(InstanceKey::Index(*index)), name, 2)
            }
            [Step::Key(key), Step::Attribute(name), ..] => {
                (Some(InstanceKey::Name(key.clone())), name, 2)
            }
            _ => return None,
        };
        let attribute = self.tree.attribute(id, name)?;
        let instances = self.instances(id, &frame.outside());
        let instance = instances.frames().iter().find(|it| it.key == key)?;
        Some((self.evaluate(attribute, instance), used))
    }
}

struct Names<'a> {
    values: &'a ModuleValues<'a>,
    frame: &'a Frame,
    /// What this expression looks at itself, and not through a reference.
    files: RefCell<BTreeSet<PathBuf>>,
}

impl Names<'_> {
    fn root_dir(&self) -> &Path {
        &self.values.tree.module(ModuleId::ROOT).dir
    }

    fn look_up(&self, traversal: &Traversal) -> Option<(Value, usize)> {
        let Self { values, frame, .. } = *self;
        let tree = values.tree;
        if let Some(bound) = frame.names.get(&traversal.root) {
            return Some((bound.clone(), 0));
        }
        let first = traversal.name(0)?;
        let text = |text: String| Some((Value::string(text), 1));
        match (traversal.root.as_str(), first) {
            ("path", "module") => {
                let dir = &tree.module(frame.module).dir;
                return text(relative_name(dir, self.root_dir()));
            }
            ("path", "root") => return text(".".to_owned()),
            ("path", "cwd") => return text(self.root_dir().to_string_lossy().into_owned()),
            ("terraform" | "tofu", "workspace") => return text(values.workspace.clone()?),
            _ => {}
        }
        let (id, rest) = tree.resolve(frame.module, traversal)?;
        let used = traversal.steps.len() - rest.len();
        if traversal.root == "module" {
            let call = tree.declared(frame.module, &Name::Module(first.to_owned()))?;
            // Only the output that is read is evaluated, since the others may depend on the reader.
            if matches!(tree.node(id).kind, NodeKind::Output(_)) && !tree.is_keyed(call) {
                let inside = values.enter(call, &frame.outside())?;
                return Some((values.value(id, &inside), used));
            }
            return Some((values.value(call, frame), 1));
        }
        let value = values.value(id, frame);
        if tree.node(id).mode().is_some()
            && !value.is_wholly_known()
            && let Some((written, more)) = values.as_written(id, rest, frame)
        {
            return Some((written, used + more));
        }
        Some((value, used))
    }
}

impl Scope for Names<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        Ok(self
            .look_up(traversal)
            .unwrap_or((Value::unknown(), traversal.steps.len())))
    }

    fn env(&self, name: &str) -> Option<String> {
        self.values.home.clone().filter(|_| name == "HOME")
    }

    fn note_file(&self, path: &Path) {
        self.files.borrow_mut().insert(path.to_owned());
        self.values.reads.borrow_mut().files.insert(path.to_owned());
    }

    fn note_partial_text(&self, text: &str) {
        self.values.reads.borrow_mut().texts.insert(text.to_owned());
    }

    fn tools_dir(&self) -> Option<&Path> {
        Some(self.root_dir())
    }
}
