//! Searches and rewrites a term.

use std::collections::HashSet;

use super::model::{Kind, Term};

impl Term {
    /// Calls `visit` on each distinct term inside this one, parents first.
    pub fn walk(&self, visit: &mut dyn FnMut(&Self)) {
        let (mut seen, mut pending) = (HashSet::new(), vec![self]);
        while let Some(term) = pending.pop() {
            if seen.insert(term.digest()) {
                visit(term);
                pending.extend(term.parts().iter().rev());
            }
        }
    }

    pub fn contains(&self, test: impl Fn(&Kind) -> bool) -> bool {
        let mut is_found = false;
        self.walk(&mut |it| is_found |= test(it.kind()));
        is_found
    }

    /// Replaces the outermost terms for which `replace` has an answer.
    pub fn rewritten(&self, replace: &mut dyn FnMut(&Self) -> Option<Self>) -> Self {
        if let Some(new) = replace(self) {
            return new;
        }
        let parts = Vec::from_iter(self.parts().iter().map(|it| it.rewritten(replace)));
        match self.kind() {
            _ if parts == self.parts() => self.clone(),
            Kind::Text => Self::text(parts),
            _ if self.is_call("merge") => Self::merged(parts),
            kind => Self::new(kind.clone(), parts),
        }
    }
}
