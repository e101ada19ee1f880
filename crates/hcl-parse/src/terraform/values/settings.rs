//! Evaluates the settings in a provider's block.

use super::evaluate::ModuleValues;
use crate::eval::{Value, View};
use crate::syntax::Span;
use crate::terraform::node::NodeId;

impl ModuleValues<'_> {
    /// A provider's settings, each with its name and its expression: the arguments, and what is
    /// directly inside an object or a nested block. A `dynamic` block counts as its collection.
    pub fn provider_settings(&self, provider: NodeId) -> Vec<(String, Value, Span)> {
        let Some(block) = self.tree.declaration(provider) else {
            return Vec::new();
        };
        let mut settings = Vec::new();
        for outer in self.frames_of(self.tree.node(provider).module) {
            for frame in self.instances(provider, &outer).frames() {
                for attribute in &block.body.attributes {
                    let (name, span) = (&attribute.name, &attribute.value_span);
                    let value = self.evaluate(attribute, frame);
                    if let View::Mapping(entries) = value.expose() {
                        for (key, inner) in entries {
                            settings.push((format!("{name}.{key}"), inner.clone(), span.clone()));
                        }
                    }
                    settings.push((name.clone(), value, span.clone()));
                }
                for nested in &block.body.blocks {
                    for inner in &nested.body.attributes {
                        let name = match nested.kind.as_str() {
                            "dynamic" if inner.name == "for_each" => nested.generates().to_owned(),
                            "dynamic" => continue,
                            kind => format!("{kind}.{}", inner.name),
                        };
                        let value = self.evaluate(inner, frame);
                        settings.push((name, value, inner.value_span.clone()));
                    }
                }
            }
        }
        settings
    }
}
