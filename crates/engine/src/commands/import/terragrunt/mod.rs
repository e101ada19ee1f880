//! `stack import terragrunt`.
//!
//! Each unit's expressions are evaluated as far as they can be with no look-up (`config/`, `term/`).
//! The unit then becomes a stage (`unit/`), and what the stages share is written once (`layout/`).

mod config;
mod layout;
mod term;
mod unit;
mod units;

use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use self::config::{Reader, UNIT_FILE};
use self::units::Units;
use super::result::{Import, Request};

pub(super) fn import(request: &Request) -> Result<Import, Diagnostics> {
    let mut reader = Reader::new(request.root, request.base, request.assignments);
    let units = Units::read(&mut reader, request.root);
    if !units.stages.is_empty() {
        return Ok(layout::stack_file(request, &reader, units)?);
    }
    let mut errors = Diagnostics::new();
    for (dir, problem) in &units.failed {
        let message = format!("cannot import {}: {}", reader.name_of(dir), problem.message);
        errors.push(Diagnostic::error(message).with_detail(format!("See {}.", problem.span)));
    }
    if errors.is_empty() {
        let error = Diagnostic::error("there is no Terragrunt unit to import here");
        errors.push(error.with_help(match units.excluded.is_empty() {
            true => format!("run it in a folder above the {UNIT_FILE} files that have a module"),
            false => "`skip` or `exclude` leaves out every unit; --var NAME=VALUE sets a feature flag".to_owned(),
        }));
    }
    Err(errors)
}
