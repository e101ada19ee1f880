//! Turns a `terraform` block's arguments into its config.

use super::schema::{self, gate};
use super::{additions, passthrough, source};
use crate::stack::config::{BackendConfig, Entries, GateConfig, TerraformConfig, ToolConfig};
use crate::stack::configure::arguments::Arguments;
use crate::stack::configure::literal;
use crate::stack::kinds::kind::Kind;
use crate::stack::model::instance::Instance;
use crate::stack::model::stack::Block;
use crate::stack::schema::backend;

pub static KIND: Kind = Kind {
    schema: &schema::SCHEMA,
    must_name_cluster: false,
    may_write_files: false,
    needs_arguments_to_destroy: true,
    configure,
};

fn configure(arguments: &mut Arguments<'_>, block: &Block, _: &Instance) -> ToolConfig {
    let reader = arguments.reader;
    let written = arguments.get(&schema::INPUTS);
    if let Some(inputs) = passthrough::inputs(reader.context(), block, written) {
        arguments.set(&schema::INPUTS, inputs);
    }
    let has_own_backend = arguments.nested(&backend::SCHEMA).next().is_some();
    if !has_own_backend && let Some(backend) = &reader.context().stack().backend {
        arguments.add_nested(reader.arguments(backend));
    }
    let additions = additions::configure(arguments, block);
    arguments.refuse_sensitive(&[schema::WORKSPACE.name]);
    let gates = arguments
        .nested(&gate::SCHEMA)
        .zip(block.declared_gates())
        .map(|(gate, declared)| GateConfig {
            declaration: declared.declaration,
            alongside: declared.alongside,
            env: gate.env(&gate::ENV),
            ready: gate.ready_checks(),
        });
    let source = source::of(arguments, block);
    let backend = arguments.nested(&backend::SCHEMA).next();
    ToolConfig::Terraform(Box::new(TerraformConfig {
        source,
        inputs: arguments.entries(&schema::INPUTS),
        has_loose_inputs: arguments.flag(&schema::LOOSE_INPUTS),
        var_files: arguments.paths(&schema::VAR_FILES),
        workspace: arguments.parsed(&schema::WORKSPACE, literal::workspace),
        engine: arguments.engine(&schema::ENGINE),
        cluster: arguments.cluster(&schema::CLUSTER),
        backend: backend.map(|backend| backend_config(backend, has_own_backend)),
        gates: gates.collect(),
        additions,
    }))
}

fn backend_config(backend: &Arguments<'_>, in_stage: bool) -> BackendConfig {
    let body = backend.body;
    if body.name() == "local" {
        backend.refuse_sensitive(&["path", "workspace_dir"]);
    }
    let arguments = (body.arguments.iter()).map(|it| (it.name.clone(), it.name_span.clone()));
    let blocks = (body.blocks.iter()).map(|it| (it.keyword.clone(), it.header.clone()));
    // A path starts from its own file, which for a default may not be the block's.
    let path = body.named("path").map(|it| &it.name_span);
    let path = path.filter(|it| it.file().dir() != body.header.file().dir());
    BackendConfig {
        kind: body.name().to_owned(),
        arguments: Entries {
            value: backend.to_value(),
            span: body.header.clone(),
            entry_spans: arguments.chain(blocks).collect(),
            defaults: Default::default(),
        },
        in_stage,
        span: path.unwrap_or(&body.header).clone(),
    }
}
