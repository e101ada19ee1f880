//! Renames a variable, a local, a data source or a stage.

mod derived;
mod draft;
mod moves;

pub use self::draft::{Edit, Renaming};
use super::view::View;
use crate::stack::address::{BlockAddress, is_name};
use crate::syntax::parse_body;

impl View<'_> {
    /// Says why not, if nothing at `address` can be renamed.
    pub fn check_renamable(&self, address: &str) -> Result<(), String> {
        if !self.declarations.contains_key(address) {
            return Err(format!("`{address}` is not declared"));
        }
        match address.parse() {
            Ok(BlockAddress::Local(_) | BlockAddress::Data(..) | BlockAddress::Stage(..)) => Ok(()),
            _ if address.starts_with("var.") => Ok(()),
            _ => Err("only variables, locals, data sources and stages can be renamed".to_owned()),
        }
    }

    /// The edits in the stack's own files, or why there can be none.
    pub fn rename(&self, address: &str, name: &str) -> Result<Renaming, String> {
        self.check_renamable(address)?;
        let (prefix, old) = address.rsplit_once('.').unwrap_or_default();
        if !is_name(name) {
            return Err(format!(
                "{name:?} cannot be a name: start with a letter or `_`, and go on with letters, digits, `_` and `-`"
            ));
        }
        let mut renaming = Renaming::default();
        if name == old {
            return Ok(renaming);
        }
        let new = format!("{prefix}.{name}");
        let mut takers = [new.clone(), format!("removed.{new}")].into_iter();
        if let Some(taker) = takers.find_map(|it| self.declarations.get(&it)) {
            return Err(format!(
                "`{new}` is taken, at {}",
                taker.outline.span(&taker.name.range)
            ));
        }
        let broken = self
            .outlines
            .iter()
            .find(|it| parse_body(&it.file).is_err());
        let unread = self
            .stack
            .and_then(|it| it.unread.iter().find(|it| it.is_error()));
        let (Some(stack), None, None) = (self.stack, broken, unread) else {
            return Err("a file of the stack has a syntax error or cannot be read, so a use could be missed".to_owned());
        };
        if prefix == "var" {
            let mut of_module =
                (stack.passthrough.iter()).flat_map(|it| it.in_both.union(&it.only_in_module));
            if let Some(both) = of_module.find(|it| *it == old || *it == name) {
                return Err(format!(
                    "the module of the `passthrough` stage declares `{both}`, and gets it by that name"
                ));
            }
            renaming.notes.push(format!(
                "Where `STACK_VAR_{old}` or `--var {old}=…` sets the variable, change that to `{name}` too."
            ));
        }
        let Some(declaration) = self.declarations.get(address) else {
            return Ok(renaming);
        };
        renaming.replace(declaration.outline.span(&declaration.name.range), name);
        let mut uses = self.uses(&Vec::from_iter(address.split('.')));
        if let Ok(BlockAddress::Stage(kind, _)) = address.parse() {
            let stage = derived::Stage {
                view: self,
                stack,
                kind,
                old,
                new: name,
                declaration: *declaration,
            };
            stage.keep_derived_names(&mut renaming)?;
            stage.keep_policies(&mut renaming);
            moves::record(&stage, &mut renaming)?;
            // The `moved` blocks that are there tell of the past, which keeps its names.
            uses.retain(|span| {
                let mut moved = self.blocks().filter(|(_, it)| it.is("moved"));
                !moved.any(|(outline, it)| {
                    outline.file.path() == span.file().path()
                        && it.range.contains(&span.range().start)
                })
            });
        }
        for span in uses {
            renaming.replace(span, name);
        }
        Ok(renaming)
    }
}
