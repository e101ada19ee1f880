//! Layers of Terraform roots, written out for each contender.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::sandbox::files::write;
use xtask::tools::capture;

use super::track::{Contender, Track};

const LOCK_FILE: &str = ".terraform.lock.hcl";

const INPUTS: [&str; 2] = ["first", "second"];

pub(super) const MODULE: &str = r#"variable "first" { default = "" }
variable "second" { default = "" }

resource "random_id" "this" {
  byte_length = 8
  keepers     = { first = var.first, second = var.second }
}

output "id" { value = random_id.this.hex }
"#;

pub(super) struct Roots {
    pub layers: usize,
    pub width: usize,
    /// Every root's `main.tf`: [`MODULE`], and perhaps more.
    pub module: String,
    /// As a repository would have it committed.
    pub lock_file: Option<String>,
}

impl Roots {
    /// With the lock file that an `init` of `module` writes. That also fills `plugin_cache`.
    pub fn locked(
        track: &Track,
        layers: usize,
        width: usize,
        module: String,
        plugin_cache: Option<&Path>,
    ) -> Result<Self> {
        let dir = track.sandbox.subdir("lock")?;
        write(&dir.join("main.tf"), &module)?;
        let mut init = track.tool("terraform", &dir, &["init", "-input=false"]);
        capture(init.envs(plugin_cache.map(|dir| ("TF_PLUGIN_CACHE_DIR", dir))))?;
        Ok(Self {
            layers,
            width,
            module,
            lock_file: Some(fs::read_to_string(dir.join(LOCK_FILE))?),
        })
    }

    /// For each root in `dir`, what the floor runs.
    pub fn bare_commands(
        &self,
        track: &Track,
        dir: &Path,
        words: &[&str],
        with_init: bool,
    ) -> Vec<Vec<Command>> {
        let commands = |root| {
            let dir = dir.join(Self::name(root));
            let init = with_init.then(|| track.tool("terraform", &dir, &["init"]));
            let mut command = track.tool("terraform", &dir, words);
            for (input, upstream) in self.inputs(root) {
                command.arg(format!("-var={input}={upstream}"));
            }
            init.into_iter().chain([command]).collect()
        };
        (0..self.count()).map(commands).collect()
    }

    pub fn count(&self) -> usize {
        self.layers * self.width
    }

    pub fn name(root: usize) -> String {
        format!("root{root}")
    }

    /// Each input of a root, and the root of the layer before whose output it is.
    pub fn inputs(&self, root: usize) -> Vec<(&'static str, String)> {
        let Some(above) = (root / self.width).checked_sub(1) else {
            return Vec::new();
        };
        let upstream = |step| Self::name(above * self.width + (root + step) % self.width);
        let upstreams = (0..self.width).map(upstream);
        INPUTS.into_iter().zip(upstreams).collect()
    }

    /// The modules are the same for all. The floor has nothing that wires them.
    pub fn write(&self, who: Contender, dir: &Path) -> Result<()> {
        for root in 0..self.count() {
            let folder = dir.join(Self::name(root));
            write(&folder.join("main.tf"), &self.module)?;
            if let Some(lock_file) = &self.lock_file {
                write(&folder.join(LOCK_FILE), lock_file)?;
            }
            if who == Contender::Rival {
                write(&folder.join("terragrunt.hcl"), self.unit(root, "")?)?;
            }
        }
        match who {
            Contender::Stack => write(&dir.join("stack.hcl"), self.stack_file()?),
            _ => Ok(()),
        }
    }

    fn stack_file(&self) -> Result<String> {
        let mut text = String::new();
        for root in 0..self.count() {
            let name = Self::name(root);
            writeln!(text, "terraform \"{name}\" {{\n  source = \"./{name}\"")?;
            let inputs = (self.inputs(root).into_iter())
                .map(|(input, from)| format!("{input} = terraform.{from}.outputs.id"));
            let inputs = inputs.collect::<Vec<_>>().join(", ");
            writeln!(text, "  inputs = {{ {inputs} }}\n}}\n")?;
        }
        Ok(text)
    }

    /// A root's `terragrunt.hcl`, with `settings` in each `dependency` block.
    pub fn unit(&self, root: usize, settings: &str) -> Result<String> {
        let (mut text, mut inputs) = (String::new(), Vec::new());
        for (input, from) in self.inputs(root) {
            writeln!(
                text,
                "dependency \"{input}\" {{\n  config_path = \"../{from}\"\n{settings}}}"
            )?;
            inputs.push(format!("{input} = dependency.{input}.outputs.id"));
        }
        writeln!(text, "inputs = {{ {} }}", inputs.join(", "))?;
        Ok(text)
    }
}
