//! Checks that no two instances would own the same place.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::stack::address::StageAddress;
use crate::stack::config::StageConfig;
use crate::stack::kinds::kind::Claim;
use crate::syntax::{Diagnostic, Span};

/// The first instance that claimed each place, with its block's header.
#[derive(Default)]
pub struct Claims(HashMap<Claim, (StageAddress, Span)>);

impl Claims {
    /// Returns an error if another instance has made the same claim.
    pub fn add(&mut self, claim: Claim, stage: &StageConfig) -> Option<Diagnostic> {
        let taken = match self.0.entry(claim) {
            Entry::Occupied(taken) => taken,
            Entry::Vacant(free) => {
                free.insert((stage.address.clone(), stage.span.clone()));
                return None;
            }
        };
        let (Claim { noun, help, .. }, (first, first_span)) = (taken.key(), taken.get());
        let message = format!("`{first}` and `{}` would share one {noun}", stage.address);
        let problem = Diagnostic::error(message)
            .at(&stage.span, "")
            .with_help(*help);
        Some(if first.block() == stage.address.block() {
            problem
        } else {
            problem.at(first_span, "")
        })
    }
}
