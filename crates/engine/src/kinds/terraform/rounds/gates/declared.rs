//! A stage's `gate` blocks, matched against its module.

use stack_hcl_parse::stack::{DeclaredGate, GateDeclaration};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics, Span};
use stack_hcl_parse::terraform::{
    InstanceAddress, Mode, ModuleId, ModuleTree, NodeId, NodeKind, NodeSet,
};

use super::gate::{Chain, Evidence, Gate, Link};
use super::links::{Links, nearest_applied};
use super::providers::provider_nodes;

/// A gate for each block, with its links added to `links`.
pub(crate) fn gates(
    tree: &ModuleTree,
    blocks: &[DeclaredGate],
    links: &mut Links,
) -> Result<Vec<Gate>, Diagnostics> {
    let (mut gates, mut problems) = (Vec::new(), Diagnostics::new());
    for (position, block) in blocks.iter().enumerate() {
        let declaration = &block.declaration;
        let subject = problems.keep(subject(tree, declaration)).flatten();
        let [after, beside] = [&declaration.after, &block.alongside].map(|addresses| -> Chain {
            let find = |(text, span): &(String, Span)| {
                Some((problems.keep(awaited(tree, text, span))?, span.clone()))
            };
            addresses.iter().filter_map(find).collect()
        });
        let Some(subject) = subject else { continue };
        let seeds = || after.iter().map(|(id, _)| *id);
        links.refute_guesses(subject, &links.before(seeds()));
        let behind = links.behind([subject]);
        if let Some(looped) = after.iter().find(|(id, _)| behind.contains(id)) {
            problems.push(cycle(tree, declaration, subject, looped));
            continue;
        }
        let direct: NodeSet = nearest_applied(tree, seeds()).into_iter().collect();
        links.add(subject, &direct);
        let before = links.before([subject]);
        let mut alongside = NodeSet::new();
        for (id, span) in &beside {
            let mut resources = resources_in(tree, *id);
            // Only `init` shows which part of such a module the gate needs.
            resources.retain(|it| tree.node(*it).kind != NodeKind::Opaque || !before.contains(it));
            match resources.intersection(&before).find(|it| **it != subject) {
                Some(needed) => problems.push(needed_first(tree, declaration, *needed, span)),
                None => alongside.extend(resources),
            }
        }
        links.hold_back(&alongside, subject);
        let awaited = direct.clone();
        let evidence = Evidence {
            link: Link::Declared,
            direct,
            starts: after,
            certain: true,
        };
        let gate = Gate::new(subject, evidence, declaration.span.clone());
        gates.push(Gate {
            declared: Some(position),
            awaited,
            alongside,
            outside: block.waits_for.clone(),
            ..gate
        });
    }
    problems.or(gates)
}

/// `None` for a provider that only a module that is not installed yet can be using.
fn subject(tree: &ModuleTree, declaration: &GateDeclaration) -> Result<Option<NodeId>, Diagnostic> {
    let (text, span) = (&declaration.subject, &declaration.span);
    let parts: Vec<&str> = text.split('.').collect();
    let depth = parts
        .chunks(2)
        .take_while(|step| matches!(step, ["module", _]))
        .count();
    let (path, rest) = parts.split_at(depth * 2);
    let (name, alias) = match rest {
        ["provider", name] => (*name, None),
        ["provider", name, alias] => (*name, Some(*alias)),
        _ => {
            let found = awaited(tree, text, span)?;
            let call = tree
                .called(found)
                .and_then(|module| tree.module(module).call);
            return Ok(Some(call.unwrap_or(found)));
        }
    };
    let module = if path.is_empty() {
        Ok(InstanceAddress::default())
    } else {
        parse(&path.join("."), span)
    }?;
    let found = match find_module(tree, &module) {
        Some(module) if tree.module(module).opaque => return Ok(tree.module(module).call),
        Some(module) => tree.provider(module, name, alias),
        None => None,
    };
    if found.is_some() || (alias.is_none() && tree.modules().any(|(_, module)| module.opaque)) {
        return Ok(found);
    }

    Err(Diagnostic::error(format!("the module has no `{text}`"))
        .at(span, "no such provider configuration is declared or used")
        .with_help("name it as the module does: `provider.NAME`, `provider.NAME.ALIAS` or `module.M.provider.NAME`")
        .suggest(text, provider_nodes(tree).map(|id| tree.label(id))))
}

/// The resource or the whole module at `text`.
fn awaited(tree: &ModuleTree, text: &str, span: &Span) -> Result<NodeId, Diagnostic> {
    let address = parse(text, span)?;
    let found = match address.resource {
        Some(_) => tree.resource(&address),
        None => find_module(tree, &address).and_then(|module| tree.module(module).whole),
    };
    found.ok_or_else(|| {
        let known = tree
            .nodes()
            .filter(|(_, node)| node.mode() != Some(Mode::Ephemeral));
        Diagnostic::error(format!("the module has no `{text}`"))
            .at(span, "no such resource or module")
            .with_help("write the address from the stage's root module, as for `-target`")
            .suggest(
                text,
                known.filter_map(|(id, _)| Some(tree.address(id)?.to_string())),
            )
    })
}

/// A resource, or all those of a module.
fn resources_in(tree: &ModuleTree, id: NodeId) -> NodeSet {
    let Some(module) = tree.called(id) else {
        return [id].into();
    };
    (tree.nodes())
        .filter(|(_, node)| node.is_applied() && tree.ancestry(node.module).any(|it| it == module))
        .map(|(id, _)| id)
        .collect()
}

fn needed_first(
    tree: &ModuleTree,
    declaration: &GateDeclaration,
    needed: NodeId,
    span: &Span,
) -> Diagnostic {
    let (gated, label) = (&declaration.subject, tree.label(needed));
    Diagnostic::error(format!("{label} cannot be applied alongside `{gated}`"))
        .at(span, format!("`{gated}` needs it to be applied first"))
        .with_help("list in `alongside` only what the gate does not depend on, resource by resource if need be")
}

fn parse(text: &str, span: &Span) -> Result<InstanceAddress, Diagnostic> {
    let address = text.parse::<InstanceAddress>().map_err(|error| {
        Diagnostic::error(error.to_string())
            .at(span, "")
            .with_help("a gate names `provider.NAME`, `module.NAME` or `TYPE.NAME`")
    })?;
    Ok(address.keyless())
}

/// The module at `address`, or the opaque one that may hold it.
fn find_module(tree: &ModuleTree, address: &InstanceAddress) -> Option<ModuleId> {
    let mut above = address.clone();
    loop {
        if let Some(module) = tree.module_at(&above) {
            return (above == *address || tree.module(module).opaque).then_some(module);
        }
        above.module.pop()?;
    }
}

fn cycle(
    tree: &ModuleTree,
    declaration: &GateDeclaration,
    subject: NodeId,
    (awaited, span): &(NodeId, Span),
) -> Diagnostic {
    let (gated, label) = (&declaration.subject, tree.label(*awaited));
    let mut problem = Diagnostic::error(format!("the gate on `{gated}` forms a cycle"))
        .at(span, format!("it waits for {label}, which cannot be applied before `{gated}`"))
        .with_help("list in `after` only what does not depend on the gate, resource by resource if need be");
    for (id, span) in tree.chain(*awaited, subject) {
        problem = problem.at(&span, format!("depends on {}", tree.label(id)));
    }
    problem
}
