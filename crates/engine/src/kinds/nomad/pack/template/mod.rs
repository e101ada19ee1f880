//! Runs a pack's templates.

mod context;
mod rewrite;
mod run;
mod state;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use stack_hcl_parse::syntax::{Diagnostic, Diagnostics, SourceFile, Span};

use self::state::{Run, Trees};
pub(crate) use self::state::{Setup, Trace};
use super::data::Data;
use super::files::Pack;
use super::values::Values;
use crate::system::sync::locked;

pub(crate) struct Expansion {
    /// The jobspec that each template gave, by the template's name. A dependency's alias is part of that.
    pub jobspecs: BTreeMap<String, String>,
    /// What went wrong, if a template failed.
    pub problem: Option<Diagnostic>,
    pub trace: Trace,
}

/// Fails only for what is wrong with the templates whatever the values are.
pub(crate) fn expand(
    pack: &Pack,
    values: &Values,
    setup: &Setup,
) -> Result<Expansion, Diagnostics> {
    let mut expansion = Expansion {
        jobspecs: BTreeMap::new(),
        problem: None,
        trace: Trace::default(),
    };
    // All packs share one set of names, in which each pack's own come first.
    let mut shared = Trees::new();
    let mut problems = Diagnostics::new();
    for one in pack.all() {
        shared.extend(problems.keep(trees_of(one)).unwrap_or_default());
    }
    problems.or(())?;
    let dot = context::of(pack, values, "", setup.disguises_secrets);
    expansion.add(pack, "", &dot, &shared, setup)?;
    Ok(expansion)
}

fn trees_of(pack: &Pack) -> Result<Trees, Diagnostics> {
    let mut problems = Diagnostics::new();
    let mut trees = Trees::new();
    for file in pack.helpers.iter().chain(&pack.jobs) {
        trees.extend(problems.keep(run::parse(file)).unwrap_or_default());
    }
    problems.or(trees)
}

impl Expansion {
    fn add(
        &mut self,
        pack: &Pack,
        alias: &str,
        dot: &Data,
        shared: &Trees,
        setup: &Setup,
    ) -> Result<(), Diagnostics> {
        for (inner, dependency) in &pack.dependencies {
            let dot = dot.field(inner).unwrap_or(&Data::Nil);
            let alias = format!("{alias}.{inner}");
            self.add(
                dependency,
                alias.trim_start_matches('.'),
                dot,
                shared,
                setup,
            )?;
        }
        let mut trees = shared.clone();
        trees.extend(trees_of(pack)?);
        let run = Arc::new(Run {
            trees,
            setup: setup.clone(),
            trace: Mutex::new(std::mem::take(&mut self.trace)),
        });
        for file in &pack.jobs {
            let name = match alias {
                "" => file.name().to_owned(),
                _ => format!("{} (for {alias})", file.name()),
            };
            match run::execute(&run, &run.trees, file.name(), dot) {
                Ok(text) if text.trim().is_empty() => {}
                Ok(text) => drop(self.jobspecs.insert(name, text + "\n")),
                Err(why) if self.problem.is_none() => {
                    let problem = Diagnostic::error(format!("cannot render {name}"));
                    self.problem = Some(match &locked(&run.trace).action {
                        Some(span) => problem.at(span, "").with_detail(why),
                        None => problem.at(&start_of(file), "").with_detail(why),
                    });
                }
                Err(_) => {}
            }
        }
        self.trace = std::mem::take(&mut locked(&run.trace));
        Ok(())
    }
}

fn start_of(file: &Arc<SourceFile>) -> Span {
    Span::new(file, 0..0)
}
