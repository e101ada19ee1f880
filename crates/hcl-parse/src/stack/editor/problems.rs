//! Takes the values that an editor hides out of a check's problems.

use std::cell::LazyCell;
use std::cmp::Reverse;

use super::outline::node::{Form, Node};
use super::secrets::{Guard, HIDDEN};
use super::view::{View, declared_by, inside};
use crate::eval::Value;
use crate::stack::address::BlockAddress;
use crate::syntax::{Diagnostic, Span};

/// A shorter text is too likely to be one of the message's own words.
const SHORTEST_SECRET: usize = 4;

impl View<'_> {
    /// A problem with a hidden value loses that value's text, and any string that it quotes. The name
    /// of a file stays, if it is written at the problem's own place.
    pub fn without_hidden_values(&self, problems: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let guard = LazyCell::new(|| Guard::new(self));
        let hidden_at = |span: &Span| {
            let mut outlines = self.outlines.iter().copied();
            let outline = outlines.find(|it| it.file.path() == span.file().path())?;
            let mut path = outline.path_at(span.range().start);
            while path.pop_if(|it| it.form == Form::Call).is_some() {}
            let is_hidden = path.last()?.form == Form::Entry && guard.hides_node(outline, &path);
            is_hidden.then(|| self.values_in(&path, &guard))
        };
        let without = |problem: Diagnostic| {
            let spans = Vec::from_iter(problem.labels().iter().map(|it| it.0.clone()));
            let hidden = Vec::from_iter(spans.iter().filter_map(hidden_at));
            if hidden.is_empty() {
                return problem;
            }
            let values = hidden.into_iter().flatten();
            let mut secrets = Vec::from_iter(values.flat_map(|it| it.sensitive().expose_secrets()));
            secrets.retain(|it| it.len() >= SHORTEST_SECRET);
            secrets.sort_by_key(|it| Reverse(it.len()));
            let quoting = labels_that_quote(&problem);
            problem.map_text(|text| {
                let text = match text.split_once(": ") {
                    Some((fault, _)) if quoting.iter().any(|it| it == text) => fault,
                    _ => text,
                };
                let text = without_quoted(text, &spans);
                (secrets.iter()).fold(text, |text, secret| text.replace(secret.as_str(), HIDDEN))
            })
        };
        problems.into_iter().map(without).collect()
    }

    /// The hidden values that the last node of `path` reads, and its own if it is a stage's input.
    fn values_in(&self, path: &[&Node], guard: &Guard<'_, '_>) -> Vec<Value> {
        let (Some((block, keys)), Some(node)) = (path.split_first(), path.last()) else {
            return Vec::new();
        };
        let mut addresses = Vec::new();
        node.walk(&mut Vec::new(), &mut |path| {
            let chains = path.last().into_iter().flat_map(|it| &it.chains);
            addresses.extend(chains.filter_map(|it| it.target()).map(|it| it.0));
        });
        addresses.retain(|it| guard.hides(it));
        let names = Vec::from_iter(keys.iter().map(|it| it.name.text.as_str()));
        let own = declared_by(block).pop().filter(|_| names.len() > 1);
        let own: Option<BlockAddress> = own.and_then(|it| it.0.parse().ok());
        let mut values = Vec::new();
        for evaluation in self.evaluations {
            values.extend(addresses.iter().filter_map(|it| evaluation.value(it, &[])));
            let stages = own.iter().flat_map(|it| evaluation.stages(it));
            values.extend(stages.filter_map(|it| inside(it.arguments.clone(), &names)));
        }
        values
    }
}

/// The label of a failed call ends with what the function was given, which may be no named value.
fn labels_that_quote(problem: &Diagnostic) -> Vec<String> {
    let message = problem.message();
    let is_call = message.contains("invalid argument to `") || message.contains("` failed");
    let labels = problem.labels().iter().filter(|_| is_call);
    labels.map(|(_, label)| label.clone()).collect()
}

fn without_quoted(text: &str, spans: &[Span]) -> String {
    let is_a_name =
        |quoted: &str| text.contains("file") && spans.iter().any(|it| it.text().contains(quoted));
    let mut result = text.to_owned();
    if let (Some(start), Some(end)) = (text.find('"'), text.rfind('"'))
        && start < end
        && !text.get(start..=end).is_some_and(is_a_name)
    {
        result.replace_range(start..=end, HIDDEN);
    }
    result
}
