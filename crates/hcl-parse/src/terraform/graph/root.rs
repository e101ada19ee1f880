//! Reads what the root module shows to the outside, and answers questions about it.

use std::collections::BTreeMap;

use super::interface::{Interface, ModuleBackend, Move, RootOutput, RootVariable, constraint_of};
use super::tree::ModuleTree;
use crate::eval::{Value, View, evaluate_constant};
use crate::terraform::address::InstanceAddress;
use crate::terraform::engine::Engine;
use crate::terraform::node::{ModuleId, NodeId, NodeSet};
use crate::terraform::source::body::{Attribute, Block, Body};
use crate::terraform::source::folder::is_override;
use crate::terraform::source::name::Name;

impl ModuleTree {
    pub(crate) fn read_interface(&mut self, engine: Engine) {
        let mut interface = Interface::default();
        for (_, declaration) in self.contents(ModuleId::ROOT).declarations() {
            let (body, span) = (&declaration.body, declaration.header.clone());
            let description = body.attribute("description").and_then(Attribute::string);
            match &declaration.name {
                Name::Variable(name) => interface.variables.push(RootVariable {
                    name: name.clone(),
                    description: description.map(str::to_owned),
                    required: body.attribute("default").is_none(),
                    sensitive: is_set(body, "sensitive"),
                    ephemeral: is_set(body, "ephemeral"),
                    is_const: is_set(body, "const"),
                    constraint: constraint_of(body),
                    typed: body.attribute("type").is_some(),
                    span,
                }),
                Name::Output(name) => interface.outputs.push(RootOutput {
                    name: name.clone(),
                    sensitive: is_set(body, "sensitive"),
                    span,
                }),
                _ => {}
            }
        }
        for (module, _) in self.modules() {
            let folder = &self.contents(module).folder;
            let moves = folder.moved.iter().filter_map(|it| read_move(module, it));
            interface.moves.extend(moves);
            let kept = folder.removed.iter().filter(|it| !destroys(it, engine));
            for mut address in kept.filter_map(|block| address_in(block, "from")) {
                let home = self.module_address(module);
                address.module.splice(..0, home.module);
                interface.forgotten.push(address.keyless());
            }
        }
        self.interface = interface;
    }

    pub fn root_variables(&self) -> &[RootVariable] {
        &self.interface.variables
    }

    pub fn root_outputs(&self) -> &[RootOutput] {
        &self.interface.outputs
    }

    /// Whether every file of the root was read, so that a name that is missing does not exist.
    pub fn is_root_complete(&self) -> bool {
        self.contents(ModuleId::ROOT).opaque.is_none()
    }

    /// Whether Terraform would read other files than these.
    pub(crate) fn has_files_of_opentofu(&self) -> bool {
        let mut paths = self.contents.iter().flat_map(|it| &it.folder.paths);
        paths.any(|path| {
            let name = path.as_os_str().as_encoded_bytes();
            name.ends_with(b".tofu") || name.ends_with(b".tofu.json")
        })
    }

    /// The `moved` blocks of every module.
    pub fn moves(&self) -> &[Move] {
        &self.interface.moves
    }

    /// Whether a `removed` block takes the object at `address` out of the state, and leaves it be.
    pub fn is_forgotten(&self, address: &InstanceAddress) -> bool {
        let address = address.keyless();
        let forgotten = &self.interface.forgotten;
        forgotten.iter().any(|removed| removed.contains(&address))
    }

    /// The `required_version` of every module that was read.
    #[doc(hidden)]
    pub fn required_versions(&self) -> Vec<(String, crate::syntax::Span)> {
        let mut found = Vec::new();
        for (module, _) in self.modules() {
            let first = found.len();
            let settings = self.contents(module).folder.settings.iter();
            for attribute in settings.filter_map(|it| it.body.attribute("required_version")) {
                let span = &attribute.value_span;
                let name = span.file().path().file_name().unwrap_or_default();
                if is_override(&name.to_string_lossy()) {
                    found.truncate(first);
                }
                found.extend(attribute.string().map(|it| (it.to_owned(), span.clone())));
            }
        }
        found
    }

    fn backend_block(&self) -> Option<&Block> {
        let settings = &self.contents(ModuleId::ROOT).folder.settings;
        let mut blocks = settings.iter().flat_map(|settings| &settings.body.blocks);
        blocks.rfind(|block| matches!(block.kind.as_str(), "backend" | "cloud"))
    }

    /// Whether the root has OpenTofu's `encryption` block.
    #[doc(hidden)]
    pub fn encrypts_state(&self) -> bool {
        let settings = &self.contents(ModuleId::ROOT).folder.settings;
        let mut blocks = settings.iter().flat_map(|settings| &settings.body.blocks);
        blocks.any(|block| block.kind == "encryption")
    }

    /// The variables and locals that the backend is made from, as OpenTofu allows.
    #[doc(hidden)]
    pub fn backend_reads(&self) -> NodeSet {
        let block = self.backend_block().into_iter();
        let attributes = block.flat_map(|block| block.body.all_attributes());
        let references = attributes.flat_map(|it| &it.references);
        self.upstream(references.filter_map(|it| Some(self.resolve(ModuleId::ROOT, it)?.0)))
    }

    /// Whether the node's block sets that argument, or has such a block in it.
    #[doc(hidden)]
    pub fn sets(&self, id: NodeId, name: &str) -> bool {
        self.declaration(id).is_some_and(|block| {
            block.body.attribute(name).is_some()
                || block.body.blocks.iter().any(|it| it.generates() == name)
        })
    }

    /// An argument of the node's block, if it is a constant.
    #[doc(hidden)]
    pub fn constant_argument(&self, id: NodeId, name: &str) -> Option<Value> {
        evaluate_constant(&self.attribute(id, name)?.expr).ok()
    }

    /// The nodes that are made of `plantimestamp()`.
    #[doc(hidden)]
    pub fn made_of_plan_time(&self) -> NodeSet {
        let calls_it = |id: &NodeId| {
            let mut attributes = self.all_attributes(*id).into_iter();
            attributes.any(|it| it.value_span.text().contains("plantimestamp("))
        };
        self.downstream(self.nodes().map(|(id, _)| id).filter(calls_it))
    }

    /// Whether the node is a variable, of any module, that is marked `sensitive` or `ephemeral`.
    #[doc(hidden)]
    pub fn is_secret_variable(&self, id: NodeId) -> bool {
        self.declaration(id).is_some_and(|block| {
            matches!(block.name, Name::Variable(_))
                && (is_set(&block.body, "sensitive") || is_set(&block.body, "ephemeral"))
        })
    }

    pub fn backend(&self) -> Option<ModuleBackend> {
        let block = self.backend_block()?;
        let mut literal = constants(&block.body, "");
        for nested in &block.body.blocks {
            literal.extend(constants(&nested.body, &format!("{}.", nested.kind)));
        }
        // A secret must not stay in a data folder, so such a backend is set up afresh in each run.
        let added = self.added.get(block.header.file().path());
        let is_secret = added.is_some_and(|file| file.is_sensitive);
        for value in literal.values_mut() {
            *value = value.clone().sensitive_if(is_secret);
        }
        Some(ModuleBackend {
            kind: block.labels.first().unwrap_or(&block.kind).clone(),
            is_empty: block.body.attributes.is_empty() && block.body.blocks.is_empty(),
            span: block.header.clone(),
            text: block.span.text().to_owned(),
            is_computed: is_secret || literal.len() < block.body.all_attributes().len(),
            literal,
        })
    }
}

fn constants(body: &Body, prefix: &str) -> BTreeMap<String, Value> {
    let constant = |argument: &Attribute| {
        let value = evaluate_constant(&argument.expr).ok()?;
        Some((format!("{prefix}{}", argument.name), value))
    };
    body.attributes.iter().filter_map(constant).collect()
}

pub(crate) fn is_set(body: &Body, flag: &str) -> bool {
    let value = body
        .attribute(flag)
        .and_then(|flag| evaluate_constant(&flag.expr).ok());
    value.is_some_and(|value| matches!(value.expose(), View::Bool(true) | View::String("true")))
}

/// Where a `removed` block does not say, Terraform destroys and OpenTofu forgets.
fn destroys(removed: &Block, engine: Engine) -> bool {
    let mut lifecycles = removed.body.blocks_of("lifecycle");
    match lifecycles.find(|block| block.body.attribute("destroy").is_some()) {
        Some(lifecycle) => is_set(&lifecycle.body, "destroy"),
        None => engine == Engine::Terraform,
    }
}

fn address_in(block: &Block, argument: &str) -> Option<InstanceAddress> {
    let span = block.body.attribute(argument)?.expr.span();
    span.text().parse().ok()
}

fn read_move(module: ModuleId, block: &Block) -> Option<Move> {
    Some(Move {
        module,
        from: address_in(block, "from")?,
        to: address_in(block, "to")?,
        span: block.header.clone(),
    })
}
