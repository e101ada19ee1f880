//! What a module takes from the disk, beside its own code.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Frame, ModuleValues};
use crate::eval::{ANY_FILE, Value, View};
use crate::terraform::NodeId;
use crate::terraform::body::{Attribute, Body};
use crate::terraform::folder::Name;

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reads {
    /// What file functions look at, as [`Scope::note_file`](crate::eval::Scope::note_file) tells it.
    pub files: BTreeSet<PathBuf>,
    /// The texts that providers and provisioners are given, any of which may name a file. NUL stands
    /// for a part that is not known.
    pub texts: BTreeSet<String>,
}

impl ModuleValues<'_> {
    pub fn reads(self) -> Reads {
        for (module, _) in self.tree.modules() {
            let contents = self.tree.contents(module);
            if !contents.folder.unread.is_empty() {
                self.reads.borrow_mut().files.insert(ANY_FILE.into());
            }
            for frame in self.frames_of(module) {
                for (id, block) in contents.declarations() {
                    self.read_block(id, &block.name, &block.body, &frame);
                }
            }
        }
        self.reads.into_inner()
    }

    fn read_block(&self, id: NodeId, name: &Name, body: &Body, frame: &Frame) {
        let is_passed_on = match name {
            Name::Variable(_) => return,
            Name::Local(_) | Name::Output(_) => return drop(self.value(id, frame)),
            // A module that can be read shows what becomes of its arguments.
            Name::Module(_) => self
                .tree
                .called(id)
                .is_none_or(|it| self.tree.module(it).opaque),
            _ => true,
        };
        for instance in self.instances(id, frame).frames() {
            self.read_body(body, instance, is_passed_on);
        }
    }

    fn read_body(&self, body: &Body, frame: &Frame, is_passed_on: bool) {
        let is_value = |it: &&Attribute| {
            !matches!(
                it.name.as_str(),
                "depends_on" | "for_each" | "provider" | "providers"
            )
        };
        for attribute in body.attributes.iter().filter(is_value) {
            let value = self.evaluate(attribute, frame);
            if is_passed_on {
                self.note_texts(&value);
            }
        }
        for block in &body.blocks {
            let Some(collection) = block.body.attribute("for_each") else {
                self.read_body(&block.body, frame, is_passed_on);
                continue;
            };
            let iterator = block.body.attribute("iterator").and_then(Attribute::word);
            let elements = self.elements(&self.evaluate(collection, frame));
            for (key, value) in
                elements.unwrap_or_else(|| vec![(Value::unknown(), Value::unknown())])
            {
                let inside = frame.binding(iterator.unwrap_or(block.generates()), key, value);
                self.read_body(&block.body, &inside, is_passed_on);
            }
        }
    }

    fn note_texts(&self, value: &Value) {
        match value.expose() {
            View::String(text) => drop(self.reads.borrow_mut().texts.insert(text.to_owned())),
            View::Sequence(items) => items.iter().for_each(|it| self.note_texts(it)),
            View::Mapping(items) => items.values().for_each(|it| self.note_texts(it)),
            _ => {}
        }
    }
}
