//! Evaluates the settings in a provider's block.

use super::evaluate::{Frame, ModuleValues};
use crate::eval::{Value, View};
use crate::syntax::Span;
use crate::terraform::node::NodeId;
use crate::terraform::source::body::Attribute;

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
                    let (name, value, span) =
                        self.setting(attribute.name.clone(), attribute, frame);
                    if let View::Mapping(entries) = value.expose() {
                        let inner = |(key, value): (&String, &Value)| {
                            (format!("{name}.{key}"), value.clone(), span.clone())
                        };
                        settings.extend(entries.iter().map(inner));
                    }
                    settings.push((name, value, span));
                }
                for nested in &block.body.blocks {
                    let name = |inner: &Attribute| match nested.kind.as_str() {
                        "dynamic" => {
                            Some(nested.generates().to_owned()).filter(|_| inner.name == "for_each")
                        }
                        kind => Some(format!("{kind}.{}", inner.name)),
                    };
                    let inner = nested.body.attributes.iter();
                    settings
                        .extend(inner.filter_map(|it| Some(self.setting(name(it)?, it, frame))));
                }
            }
        }
        settings
    }

    fn setting(&self, name: String, attribute: &Attribute, frame: &Frame) -> (String, Value, Span) {
        (
            name,
            self.evaluate(attribute, frame),
            attribute.value_span.clone(),
        )
    }
}
