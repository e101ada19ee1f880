//! `stack import helmfile`, with the real Helmfile.

mod rendering;
mod takeover;

use stack_e2e::Test;

fn with_helmfile(t: Test) -> Test {
    let program = t.helmfile_program();
    t.add_program(
        "helmfile",
        &format!("#!/bin/sh\nexec {} \"$@\"\n", program.display()),
    );
    t
}
