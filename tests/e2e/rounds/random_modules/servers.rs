//! A server that the root builds, the provider that is configured from it, and the keys that the
//! provider puts on it.
//!
//! The keys need a grant, which neither they nor the provider mention. One of them holds the name
//! of a certificate, which has `create_before_destroy`.

use std::fmt::Write;

use super::numbers::{Module, Number};
use crate::seeds::Dice;

/// Which attribute of the server the provider reads.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    /// Always known.
    Input,
    /// Known unless the server is created or replaced.
    Id,
    /// Unknown whenever the server changes.
    Output,
}

#[derive(Clone)]
pub struct Server {
    /// The second server waits for a key on the first.
    index: usize,
    setting: Setting,
    /// With this, a replacement is a new host. Without, it comes back empty under the old name.
    creates_first: bool,
    generation: usize,
    /// These two change the server in place, and no provider reads them.
    tag: usize,
    label: Number,
    password: usize,
    certificate: usize,
    /// The count and the value of each set of keys.
    keys: Vec<(Number, Number)>,
    /// A server that is out of use has no keys and no grant.
    pub is_in_use: bool,
}

impl Server {
    pub fn generate(dice: &mut Dice, index: usize, root: &Module) -> Self {
        Self {
            index,
            setting: dice.pick(&[Setting::Input, Setting::Id, Setting::Output]),
            // It would spread from the second server to the first.
            creates_first: index == 0 && dice.one_in(3),
            generation: 0,
            tag: 0,
            label: root.pick(dice),
            password: 0,
            certificate: 0,
            keys: vec![(Number::Literal(2), root.pick(dice))],
            is_in_use: true,
        }
    }

    /// Changes the server, what is on it, both or neither.
    pub fn edit(&mut self, dice: &mut Dice, root: &Module) {
        match dice.below(8) {
            0..=2 => self.retag(),
            3 => self.password += 1,
            4 => self.generation += 1,
            _ => {}
        }
        match (dice.below(8), self.keys.last_mut()) {
            (0, _) => self.is_in_use = !self.is_in_use,
            (1 | 2, _) => self.certificate += 1,
            (3, _) | (_, None) => self.keys.push((root.pick(dice), root.pick(dice))),
            (4, _) => drop(self.keys.pop()),
            (5, Some((count, _))) => *count = count.other(dice),
            (6, Some((_, value))) => *value = value.other(dice),
            _ => {}
        }
    }

    pub fn retag(&mut self) {
        self.tag += 1;
    }

    pub fn name(&self) -> String {
        format!("s{}", self.index)
    }

    /// Whether the provider's settings are unknown or differ while the server is updated in place.
    pub fn is_unsettled_by_update(&self, before: &Self) -> bool {
        match self.setting {
            Setting::Input => self.password != before.password,
            Setting::Id => false,
            Setting::Output => true,
        }
    }

    pub fn source(&self, root: &Module, address: &str, previous: Option<&Self>) -> String {
        let Self {
            creates_first,
            generation,
            tag,
            password,
            certificate,
            ..
        } = self;
        let (name, label) = (self.name(), root.expression(self.label));
        let host = format!("h{}", if *creates_first { *generation } else { 0 });
        let (own_host, token) = match self.setting {
            Setting::Input => ("${self.input.host}", "input.token"),
            Setting::Output => ("${self.input.host}", "output.token"),
            Setting::Id => ("${self.id}", "id"),
        };
        let anchor = previous.filter(|previous| previous.is_in_use);
        let anchor = anchor.map_or(String::new(), |server| {
            format!("consul_keys.{}_anchor", server.name())
        });
        // A new server ends the old one, as `create_before_destroy` runs no destroy provisioner.
        let mut text = format!(
            r#"resource "terraform_data" "{name}" {{
  input            = {{ host = "{host}", token = "{host}:{password}", tag = {tag}, label = {label} }}
  triggers_replace = {generation}
  depends_on       = [{anchor}]
  lifecycle {{ create_before_destroy = {creates_first} }}
  provisioner "local-exec" {{ command = "rm -f world/{name}.*; echo ${{self.id}} >world/{name}.{own_host}.up" }}
  provisioner "local-exec" {{
    when    = destroy
    command = "rm -f world/{name}.{own_host}.*"
  }}
}}
provider "consul" {{
  alias      = "{name}"
  address    = "{address}"
  datacenter = "{name}"
  token      = terraform_data.{name}.{token}
}}
resource "local_file" "{name}_certificate" {{
  filename = "world/certificate-{name}-{certificate}"
  content  = "valid"
  lifecycle {{ create_before_destroy = true }}
}}
"#
        );
        if !self.is_in_use {
            return text;
        }
        let mut keys = |set: &str, count: &str, value: &str| {
            writeln!(
                text,
                r#"resource "consul_keys" "{name}_{set}" {{
  provider = consul.{name}
  count    = {count}
  key {{
    path   = "key-{name}-{set}-${{count.index}}"
    value  = {value}
    delete = true
  }}
}}"#
            )
            .unwrap();
        };
        keys("anchor", "1", "1");
        keys(
            "listener",
            "1",
            &format!("local_file.{name}_certificate.filename"),
        );
        for (index, (count, value)) in self.keys.iter().enumerate() {
            let (count, value) = (root.expression(*count), root.expression(*value));
            keys(&format!("set{index}"), &count, &value);
        }
        text + &format!(
            r#"resource "local_file" "{name}_grant" {{
  filename   = "world/grant-{name}"
  content    = "all"
  depends_on = [terraform_data.{name}]
}}
"#
        )
    }
}
