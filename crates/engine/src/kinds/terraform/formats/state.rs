//! A state file, in format version 4.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::{InstanceAddress, InstanceKey, Mode, ModuleTree, NodeSet};

use super::json::{self, marked};

/// Older engines do not record which attributes a provider calls sensitive, so names count too.
const SECRET_WORDS: [&str; 6] = [
    "password",
    "secret",
    "token",
    "private_key",
    "credentials",
    "data_json",
];

#[derive(Clone, Default)]
pub(crate) struct State {
    document: Arc<Json>,
    objects: Vec<Object>,
}

/// One resource instance.
#[derive(Clone)]
pub(crate) struct Object {
    pub address: InstanceAddress,
    /// As the state writes it: `module.x.provider["host/namespace/type"].alias`.
    pub provider: String,
    /// Its resource and its instance, by position in the document.
    position: (usize, usize),
}

impl Object {
    pub(crate) fn is_managed(&self) -> bool {
        self.address
            .resource
            .as_ref()
            .is_some_and(|resource| resource.mode == Mode::Managed)
    }
}

/// Instances of one resource block, with one provider.
pub(crate) struct StoredBlock<'a> {
    name: String,
    pub objects: Vec<&'a Object>,
    /// The blocks that they depended on when they were last applied, however indirectly.
    dependencies: BTreeSet<&'a str>,
}

impl StoredBlock<'_> {
    pub(crate) fn depends_on(&self, other: &Self) -> bool {
        self.dependencies.contains(&*other.name)
    }
}

impl State {
    /// No bytes at all is a state that was never written.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Diagnostic> {
        if bytes.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        let document: Json = serde_json::from_slice(bytes).map_err(|error| {
            Diagnostic::error(format!(
                "the state is not valid JSON at line {}",
                error.line()
            ))
        })?;
        if document["version"] != 4 {
            return Err(Diagnostic::error("the state is not in format version 4"));
        }
        let mut objects = Vec::new();
        for (outer, resource) in items(&document["resources"]).enumerate() {
            for (inner, instance) in items(&resource["instances"]).enumerate() {
                let address = address_of(resource, instance).ok_or_else(|| {
                    Diagnostic::error("the state has a resource whose address cannot be read")
                })?;
                let provider = resource["provider"]
                    .as_str()
                    .or(instance["provider"].as_str())
                    .unwrap_or_default();
                objects.push(Object {
                    address,
                    provider: provider.to_owned(),
                    position: (outer, inner),
                });
            }
        }
        Ok(Self {
            document: Arc::new(document),
            objects,
        })
    }

    /// `None` if only the engine can read it, as when it is encrypted, or say what is wrong with it.
    pub(crate) fn from_file(path: &Path) -> Option<Self> {
        match std::fs::read(path) {
            Ok(bytes) => Self::parse(&bytes).ok(),
            Err(error) => (error.kind() == ErrorKind::NotFound).then(Self::default),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.objects.is_empty()
            && self.document["outputs"]
                .as_object()
                .is_none_or(serde_json::Map::is_empty)
    }

    /// What a state keeps for as long as it exists.
    pub(crate) fn lineage(&self) -> &str {
        self.document["lineage"].as_str().unwrap_or_default()
    }

    /// Counts its changes.
    pub(crate) fn serial(&self) -> u64 {
        self.document["serial"].as_u64().unwrap_or_default()
    }

    /// A backend may give a state a new lineage and serial when it first stores it.
    pub(crate) fn has_same_content(&self, other: &Self) -> bool {
        let content = |state: &Self| {
            let text = |object: &Object| state.instance(object)["attributes"].to_string();
            let objects = state
                .objects
                .iter()
                .map(|it| (it.address.clone(), text(it)));
            (objects.collect::<BTreeSet<_>>(), state.outputs())
        };
        content(self) == content(other)
    }

    pub(crate) fn objects(&self) -> &[Object] {
        &self.objects
    }

    pub(crate) fn managed(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(|object| object.is_managed())
    }

    /// The blocks of `tree` that have a managed resource here, before any moves.
    pub(crate) fn managed_blocks(&self, tree: &ModuleTree) -> NodeSet {
        let block = |object: &Object| tree.resource(&object.address);
        self.managed().filter_map(block).collect()
    }

    /// A null output is not among them.
    pub(crate) fn outputs(&self) -> BTreeMap<String, Value> {
        let outputs = self.document["outputs"].as_object().into_iter().flatten();
        outputs
            .map(|(name, output)| (name.clone(), json::typed_output(output)))
            .collect()
    }

    /// Each resource's attributes, by address.
    pub(crate) fn resources(&self) -> BTreeMap<String, Value> {
        let current = self
            .objects
            .iter()
            .filter(|object| self.instance(object)["deposed"].is_null());
        json::by_address(current.map(|object| (object.address.clone(), self.attributes(object))))
    }

    /// Whether `object` depended on the block of `other` when it was last applied.
    pub(crate) fn depends(&self, object: &Object, other: &InstanceAddress) -> bool {
        let other = other.keyless().to_string();
        items(&self.instance(object)["dependencies"]).any(|dependency| *dependency == *other)
    }

    /// `objects`, by the block that they were stored under.
    pub(crate) fn blocks<'a>(
        &'a self,
        objects: impl IntoIterator<Item = &'a Object>,
    ) -> Vec<StoredBlock<'a>> {
        let mut blocks = BTreeMap::<_, Vec<_>>::new();
        for object in objects {
            let name = object.address.keyless().to_string();
            blocks
                .entry((name, &object.provider))
                .or_default()
                .push(object);
        }
        let block = |((name, _), objects): (_, Vec<&'a Object>)| StoredBlock {
            name,
            dependencies: (objects.iter())
                .flat_map(|object| items(&self.instance(object)["dependencies"]))
                .filter_map(Json::as_str)
                .collect(),
            objects,
        };
        blocks.into_iter().map(block).collect()
    }

    fn instance(&self, object: &Object) -> &Json {
        &self.document["resources"][object.position.0]["instances"][object.position.1]
    }

    /// The object's attributes as the state writes them, with no marks.
    pub(super) fn stored(&self, object: &Object) -> &Json {
        &self.instance(object)["attributes"]
    }

    pub(crate) fn attributes(&self, object: &Object) -> Value {
        let instance = self.instance(object);
        let flagged: Vec<&str> = items(&instance["sensitive_attributes"])
            .filter_map(|path| path[0]["value"].as_str())
            .collect();
        let attribute = |(name, json): (&String, &Json)| {
            let is_secret = flagged.contains(&name.as_str())
                || SECRET_WORDS.iter().any(|word| name.ends_with(word));
            let mark = Json::Bool(is_secret && !json.is_null());
            (name.clone(), marked(without_type(json), &Json::Null, &mark))
        };
        let attributes = instance["attributes"].as_object().into_iter().flatten();
        Value::object(attributes.map(attribute).collect())
    }

    /// The document with only the objects that `keep` accepts; empty if there is no state.
    pub(crate) fn copy_with(&self, keep: impl Fn(&Object) -> bool) -> Vec<u8> {
        let mut document = Json::clone(&self.document);
        for object in self.objects.iter().rev().filter(|object| !keep(object)) {
            if let Some(instances) =
                document["resources"][object.position.0]["instances"].as_array_mut()
            {
                instances.remove(object.position.1);
            }
        }
        if let Some(resources) = document.get_mut("resources").and_then(Json::as_array_mut) {
            resources.retain(|resource| items(&resource["instances"]).next().is_some());
        }
        if document.is_null() {
            Vec::new()
        } else {
            document.to_string().into_bytes()
        }
    }
}

/// The providers of `objects`, as far as the module still has them.
pub(crate) fn providers<'a>(
    tree: &ModuleTree,
    objects: impl IntoIterator<Item = &'a Object>,
) -> NodeSet {
    let names: BTreeSet<&str> = objects.into_iter().map(|it| &*it.provider).collect();
    let find = |name| tree.provider_in_state(name);
    names.into_iter().filter_map(find).collect()
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

fn address_of(resource: &Json, instance: &Json) -> Option<InstanceAddress> {
    let module = resource["module"]
        .as_str()
        .map(|module| format!("{module}."))
        .unwrap_or_default();
    let mode = if resource["mode"] == "data" {
        "data."
    } else {
        ""
    };
    let (type_name, name) = (resource["type"].as_str()?, resource["name"].as_str()?);
    let mut address: InstanceAddress = format!("{module}{mode}{type_name}.{name}").parse().ok()?;
    address.resource.as_mut()?.key = match &instance["index_key"] {
        Json::String(key) => Some(InstanceKey::Name(key.clone())),
        index => index.as_u64().map(InstanceKey::Index),
    };
    Some(address)
}

/// An attribute that may have any type is stored together with its type.
fn without_type(json: &Json) -> &Json {
    let is_type =
        |ty: &Json| matches!(ty.as_str(), Some("string" | "number" | "bool")) || ty[0].is_string();
    match json.as_object() {
        Some(pair) if pair.len() == 2 && is_type(&json["type"]) => {
            pair.get("value").unwrap_or(json)
        }
        _ => json,
    }
}
