//! Finds the files that a module reads, besides its own source.

use super::evaluate::{Frame, ModuleValues};
use super::seen::Reads;
use crate::eval::{ANY_FILE, Value, View};
use crate::terraform::node::NodeId;
use crate::terraform::source::body::{Attribute, Body};
use crate::terraform::source::name::Name;

impl ModuleValues<'_> {
    pub fn reads(self) -> Reads {
        self.read_everything();
        self.reads.into_inner()
    }

    pub(super) fn read_everything(&self) {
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
    }

    fn read_block(&self, id: NodeId, name: &Name, body: &Body, frame: &Frame) {
        let is_passed_on = match name {
            Name::Variable(_) => return,
            Name::Local(_) | Name::Output(_) => return drop(self.value(id, frame)),
            // If the called module can be read, its own blocks show how the arguments are used.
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
            !["depends_on", "for_each", "provider", "providers"].contains(&it.name.as_str())
        };
        for attribute in body.attributes.iter().filter(is_value) {
            let value = self.evaluate(attribute, frame);
            if is_passed_on {
                self.collect_texts(&value);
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

    fn collect_texts(&self, value: &Value) {
        match value.expose() {
            View::String(text) => drop(self.reads.borrow_mut().texts.insert(text.to_owned())),
            View::Sequence(items) => items.iter().for_each(|it| self.collect_texts(it)),
            View::Mapping(items) => items.values().for_each(|it| self.collect_texts(it)),
            _ => {}
        }
    }
}
