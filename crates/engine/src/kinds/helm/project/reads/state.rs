//! The variables and the output of a template that is under way.

use gotmpl::parse::{PipeNode, SmolStr};

use super::shape::Shapes;

/// What one template has at some point.
#[derive(Clone, PartialEq)]
pub(super) struct State {
    pub variables: Vec<(SmolStr, Shapes)>,
    pub printed: Shapes,
}

impl State {
    /// Also drops the variables that only `other` has.
    pub(super) fn join(&mut self, other: &Self) {
        for ((_, own), (_, other)) in self.variables.iter_mut().zip(&other.variables) {
            *own = own.or(other);
        }
        self.printed = self.printed.or(&other.printed);
    }

    pub(super) fn variable(&mut self, name: &str) -> Option<&mut Shapes> {
        let found = self.variables.iter_mut().rfind(|(it, _)| it == name);
        found.map(|(_, shapes)| shapes)
    }

    pub(super) fn bind(&mut self, pipe: &PipeNode, name: &SmolStr, shapes: &Shapes) {
        match self.variable(name).filter(|_| pipe.is_assign) {
            Some(variable) => *variable = shapes.clone(),
            None => self.variables.push((name.clone(), shapes.clone())),
        }
    }

    pub(super) fn print(&mut self, shapes: &Shapes) {
        self.printed = match self.printed.is_text() && shapes.is_text() {
            true => self.printed.followed_by(shapes),
            false => Shapes::other(),
        };
    }
}
