//! Reads a root module, its child and an override file, and asks what `stack rounds` asks.

#![no_main]

use std::collections::BTreeMap;

use stack_hcl_parse::terraform::{Engine, Foresight, ModuleTree, RootValues, scratch_root};

fn name(position: usize, text: &[u8]) -> Option<&'static str> {
    let names = [
        ["main.tf", "main.tf.json"],
        ["m/main.tf", "m/main.tf.json"],
        ["override.tf", "override.tf.json"],
    ];
    Some(names.get(position)?[usize::from(text.starts_with(b"{"))])
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(dir) = stack_fuzz::folder(input, name) else {
        return;
    };
    let engine = [Engine::Terraform, Engine::Tofu][input.len() % 2];
    let tree = ModuleTree::read(&dir, engine, None, &dir);
    stack_fuzz::check_spans(tree.warnings());
    tree.backend();
    let _ = scratch_root(&tree, &BTreeMap::new(), &[]);
    let mut foresight = Foresight::new(&tree, RootValues::Defaults);
    for (id, _) in tree.nodes() {
        tree.label(id);
        tree.upstream([id]);
        tree.files_read(id);
        tree.files_written(id);
        tree.readers_of_each_value(id);
        foresight.exists(id);
        foresight.is_deferred(id);
        foresight.instance_keys(id);
        for argument in ["count", "for_each", "value", "input"] {
            foresight.unknown_argument(id, argument);
            foresight.unknown_within(id, argument);
        }
    }
});
