//! `stack validate`, and the checks that every other command begins with.

use std::sync::Arc;

use stack_hcl_parse::stack::{
    Assignments, Block, Checked, Context, Stack, StageConfig, ToolConfig, Validator,
    across_environments, softened,
};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use crate::event::{Event, Frontend};
use crate::failure::Failure;
use crate::graph::analysis::{Analysis, OuterGuards};
use crate::kinds::helm::ValuesCheck;
use crate::kinds::inspect::Module;
use crate::kinds::terraform::project::{module_warnings, outer_stacks, remote_states};
use crate::secrets::Secrets;
use crate::system::context::pins::PinFile;
use crate::system::host::Host;
use crate::{graph, kinds};

/// Which variables must have a value.
#[derive(Clone, Copy)]
pub(super) enum Required {
    All,
    /// Those that the command turns out to read. Only a walk that reads asks for them.
    AsRead,
}

/// A stack that is read, and not yet evaluated in any environment.
pub(super) struct LoadedStack {
    pub stack: Arc<Stack>,
    pub host: Host,
    pub secrets: Secrets,

    outer_guards: OuterGuards,
    /// What loading found. It is reported together with what checking finds.
    problems: Diagnostics,
    /// Those of the command line.
    pub assignments: Assignments,
}

impl LoadedStack {
    pub(super) fn new(
        stack: Stack,
        mut problems: Diagnostics,
        assignments: Assignments,
        host: Host,
    ) -> Self {
        let mut outer_guards = OuterGuards::default();
        if (stack.blocks().iter()).any(|block| stack.passes_through_to(block.address())) {
            let dir = stack.root();
            problems.extend(outer_stacks::ambiguous_default(dir, &assignments, &host));
            outer_guards = outer_stacks::guards(dir, &assignments, &host, &mut problems);
        }
        problems.extend(crate::run::check_policies(&stack));
        let secrets = Secrets::default();
        host.secret_variables()
            .for_each(|(_, value)| secrets.add(value));
        Self {
            stack: Arc::new(stack),
            host,
            secrets,
            outer_guards,
            problems,
            assignments,
        }
    }

    pub(super) fn validate(&self) -> Diagnostics {
        self.validate_and_analyse().1
    }

    /// As [`Self::validate`], with the analysis of each environment that has one.
    pub(super) fn validate_and_analyse(&self) -> (Vec<Analysis>, Diagnostics) {
        let (analyses, mut diagnostics) = self.analyse_all(&self.assignments, Validator::thorough);
        diagnostics.keep(PinFile::read(&PinFile::path(&self.stack)));
        let mut values = ValuesCheck::default();
        let advice = analyses.iter().map(|it| {
            let environment = it.context.environment().to_owned();
            let mut advice = self.advice(it, &mut values);
            advice.extend(self.check_other_jobs(&it.checked));
            (environment, advice)
        });
        diagnostics.extend(across_environments(advice.collect()));

        for (block, stage) in analyses.iter().flat_map(|it| self.stages(&it.checked)) {
            if self.stack.is_implicit() {
                diagnostics.extend(module_warnings(stage, self.stack.root(), &self.host));
            }
            diagnostics.extend(self.check_module(block, stage));
        }
        (analyses, self.masked_without_repeats(diagnostics))
    }

    /// What modules, jobspecs and charts have against the stages.
    fn advice(&self, analysis: &Analysis, values: &mut ValuesCheck) -> Diagnostics {
        let mut advice_of = |checked: &Checked| {
            let mut advice = checked.advice.clone();
            advice.extend(values.of(&self.stack, checked));
            advice
        };
        let found = advice_of(&analysis.checked);
        if found.has_errors()
            && let Some(filled) = analysis.context.without_defaults()
        {
            let checked = Validator::thorough(&self.stack).check(&filled);
            return softened(found, &advice_of(&checked));
        }
        found
    }

    /// A run checks a pack only with one instance's values, and with no types from other stages.
    fn check_other_jobs(&self, checked: &Checked) -> Diagnostics {
        let keyed = checked.stages.iter().filter(|it| it.address.key.is_some());
        let stages = keyed.chain(&checked.typed_jobs);
        (stages.filter(|it| matches!(it.tool, ToolConfig::Nomad(_))))
            .flat_map(|it| kinds::of(it).check_contents(it, self.stack.root(), &self.host))
            .collect()
    }

    /// Checks all that can be checked before a run in the chosen environment, and shows the warnings.
    pub(super) fn check_and_warn(
        &self,
        assignments: &Assignments,
        required: Required,
        frontend: &dyn Frontend,
    ) -> Result<Analysis, Failure> {
        let (analysis, warnings) = self.check(assignments, required)?;
        for diagnostic in warnings {
            frontend.event(Event::Notice {
                step: None,
                diagnostic,
            });
        }
        Ok(analysis)
    }

    pub(super) fn check(
        &self,
        assignments: &Assignments,
        required: Required,
    ) -> Result<(Analysis, Diagnostics), Failure> {
        let context = match required {
            Required::All => Context::new(Arc::clone(&self.stack), assignments),
            Required::AsRead => Context::for_reading(Arc::clone(&self.stack), assignments),
        };
        let mut diagnostics = self.problems.clone();
        let Some(context) = diagnostics.keep(context) else {
            // The rest is still checked, with the missing values unknown, so that one pass shows all.
            diagnostics.extend(self.validate());
            return Err(self.masked_without_repeats(diagnostics).into());
        };
        let analysis = self.analyse(
            context,
            &mut Validator::for_a_run(&self.stack),
            &mut diagnostics,
        );
        for (block, stage) in analysis.iter().flat_map(|it| self.stages(&it.checked)) {
            diagnostics.extend(self.check_module(block, stage));
        }
        let diagnostics = self.masked_without_repeats(diagnostics);
        let Some(analysis) = analysis.filter(|_| !diagnostics.has_errors()) else {
            return Err(diagnostics.into());
        };
        Ok((analysis, diagnostics))
    }

    fn analyse(
        &self,
        context: Context,
        validator: &mut Validator,
        diagnostics: &mut Diagnostics,
    ) -> Option<Analysis> {
        for value in context.variables().values() {
            self.secrets.add_value(value);
        }
        let checked = validator.check(&context);
        for stage in &checked.stages {
            self.secrets.add_value(&stage.arguments);
        }
        diagnostics.extend(checked.diagnostics.iter().cloned());
        let links_of = |block: &Block| {
            let stage = checked.stage_of(block.address());
            let module = stage.and_then(|stage| kinds::of(stage).module());
            let module = module.filter(|_| block.removal_destroys().is_none());
            module.map_or(Ok(None), |it| {
                it.links(block, self.stack.root(), &self.host)
            })
        };
        let state_reads = remote_states::state_reads(&context, &checked);
        let graph = diagnostics.keep(graph::build(&self.stack, &state_reads, &links_of))?;
        Some(Analysis {
            known_instances: checked.stages.iter().map(|it| it.address.clone()).collect(),
            context,
            checked,
            graph,
            outer_guards: self.outer_guards.clone(),
        })
    }

    /// One analysis for each environment, unless one is chosen. Variables need no value.
    fn analyse_all(
        &self,
        assignments: &Assignments,
        validator: fn(&Stack) -> Validator,
    ) -> (Vec<Analysis>, Diagnostics) {
        let mut validator = validator(&self.stack);
        let mut diagnostics = self.problems.clone();
        let (contexts, problems) = Context::for_checking(Arc::clone(&self.stack), assignments);
        let (mut analyses, mut found) = (Vec::<Analysis>::new(), Vec::new());
        for context in contexts {
            let (environment, mut own) = (context.environment().to_owned(), Diagnostics::new());
            analyses.extend(self.analyse(context, &mut validator, &mut own));
            found.push((environment, own));
        }
        let is_refuted =
            |problem: &Diagnostic| analyses.iter().any(|it| it.checked.refutes(problem));
        diagnostics.extend(problems.into_iter().filter(|it| !is_refuted(it)));
        diagnostics.extend(across_environments(found));
        (analyses, diagnostics)
    }

    /// As [`Self::analyse_all`], but any error fails it.
    pub(super) fn analyse_each(
        &self,
        assignments: &Assignments,
    ) -> Result<Vec<Analysis>, Diagnostics> {
        let (analyses, diagnostics) = self.analyse_all(assignments, Validator::for_a_run);
        match diagnostics.has_errors() || analyses.is_empty() {
            true => Err(self.masked_without_repeats(diagnostics)),
            false => Ok(analyses),
        }
    }

    pub(super) fn analyse_any(&self, assignments: &Assignments) -> Result<Analysis, Diagnostics> {
        let first = self.analyse_each(assignments)?.into_iter().next();
        first.ok_or_else(Diagnostics::new)
    }

    fn check_module(&self, block: &Block, stage: &StageConfig) -> Diagnostics {
        let check = |module: &dyn Module| module.check(block, self.stack.root(), &self.host);
        let kind = kinds::of(stage);
        match kind.module() {
            Some(module) => check(module),
            None if block.removal_destroys().is_some() => Diagnostics::new(),
            None => kind.check_contents(stage, self.stack.root(), &self.host),
        }
    }

    /// Each stage's block, with the arguments of one of its instances.
    pub(super) fn stages<'a>(
        &'a self,
        checked: &'a Checked,
    ) -> impl Iterator<Item = (&'a Block, &'a StageConfig)> {
        (self.stack.blocks().iter())
            .filter_map(|block| Some((block, checked.stage_of(block.address())?)))
    }

    /// Each environment and each instance can find the same problem.
    fn masked_without_repeats(&self, diagnostics: Diagnostics) -> Diagnostics {
        let mut seen = std::collections::HashSet::new();
        let identity = |diagnostic: &Diagnostic| {
            let location = diagnostic
                .labels()
                .first()
                .map(|(span, _)| (span.file().name().to_owned(), span.range()));
            (
                diagnostic.message().to_owned(),
                diagnostic.is_error(),
                location,
            )
        };
        (diagnostics.into_iter())
            .filter(|diagnostic| !self.stack.follows_from_syntax_error(diagnostic))
            .filter(|diagnostic| seen.insert(identity(diagnostic)))
            .map(|diagnostic| diagnostic.map_text(|text| self.secrets.mask(text)))
            .collect()
    }
}
