//! Modules that get their providers, and some of their files, from the stack file.

mod generated;
mod providers;

use stack_e2e::Test;

/// The entries of a folder, without what plain Terraform would leave there too.
fn entries(t: &Test, dir: &str) -> Vec<String> {
    let all = std::fs::read_dir(t.path(dir)).unwrap();
    let mut names: Vec<String> = all
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| !name.starts_with(".terraform") && !name.starts_with("terraform.tfstate"))
        .collect();
    names.sort();
    names
}
