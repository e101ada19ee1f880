//! Decodes, evaluates and checks a stack file with a var file, as `stack validate` does.

#![no_main]

use std::sync::Arc;

use stack_hcl_parse::stack::{Assignments, Context, Stack};

const VAR_FILES: [&str; 3] = ["vars.json", "vars.yaml", "vars.hcl"];

fn name(position: usize, text: &[u8]) -> Option<&'static str> {
    match (position, text.first()) {
        (0, _) => Some("stack.hcl"),
        (1, Some(b'{')) => Some(VAR_FILES[0]),
        (1, Some(b'-')) => Some(VAR_FILES[1]),
        (1, _) => Some(VAR_FILES[2]),
        (2, _) => Some("m/main.tf"),
        _ => None,
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(dir) = stack_fuzz::folder(input, name) else {
        return;
    };
    let (stack, problems) = Stack::load(&dir, None);
    stack_fuzz::check_spans(&problems);
    let Some(stack) = stack else {
        return;
    };
    let var_files = VAR_FILES.iter().map(|name| dir.join(name));
    let assignments = Assignments {
        var_files: var_files.filter(|path| path.exists()).collect(),
        ..Assignments::default()
    };
    let (contexts, problems) = Context::for_checking(Arc::new(stack), &assignments);
    stack_fuzz::check_spans(&problems);
    for context in contexts {
        stack_fuzz::check_spans(&context.check().diagnostics);
    }
});
