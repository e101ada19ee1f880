//! From a loaded stack to its analysis, and the problems found on the way.

use std::sync::Arc;

use stack_hcl_parse::stack::{
    Assignments, Block, Checked, Context, Source, StageConfig, ToolConfig, across_environments,
};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};
use stack_hcl_parse::terraform::ModuleTree;

use super::Project;
use crate::event::{Event, Frontend};
use crate::failure::Failure;
use crate::graph::analysis::Analysis;
use crate::graph::{self, Links};
use crate::kinds::terraform;
use crate::kinds::terraform::rounds;

impl Project {
    /// Everything that can be checked before a run, in the chosen environment.
    pub(super) fn prepare(
        &self,
        assignments: &Assignments,
        frontend: &dyn Frontend,
    ) -> Result<Analysis, Failure> {
        let (analysis, warnings) = self.check(assignments)?;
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
    ) -> Result<(Analysis, Diagnostics), Failure> {
        let mut diagnostics = self.problems.clone();
        let Some(context) = diagnostics.keep(Context::new(Arc::clone(&self.stack), assignments))
        else {
            // The rest is still checked, with the missing values unknown, so that one pass shows all.
            diagnostics.extend(self.validate());
            return Err(self.tidy(diagnostics).into());
        };
        let analysis = self.analyse(context, &mut diagnostics);
        if let Some(analysis) = &analysis {
            for (block, config) in self.terraform_stages(&analysis.checked) {
                diagnostics.extend(self.check_gates(block, config));
            }
        }
        let diagnostics = self.tidy(diagnostics);
        let Some(analysis) = analysis.filter(|_| !diagnostics.has_errors()) else {
            return Err(diagnostics.into());
        };
        Ok((analysis, diagnostics))
    }

    fn analyse(&self, context: Context, diagnostics: &mut Diagnostics) -> Option<Analysis> {
        context
            .variables()
            .values()
            .for_each(|value| self.secrets.add_value(value));
        let checked = context.check();
        checked
            .stages
            .iter()
            .for_each(|stage| self.secrets.add_value(&stage.arguments));
        diagnostics.extend(checked.diagnostics.iter().cloned());
        let links_of = |block: &Block| {
            let tree = checked
                .stage_of(block.address())
                .and_then(|it| self.module_of(it));
            let links = tree.filter(|_| block.removal_destroys().is_none());
            let links = links
                .map(|tree| terraform::ModuleLinks::new(block, tree))
                .transpose()?;
            Ok(links.map(|links| Box::new(links) as Box<dyn Links>))
        };
        let graph = diagnostics.keep(graph::build(&self.stack, &links_of))?;
        Some(Analysis {
            known_instances: checked.stages.iter().map(|it| it.address.clone()).collect(),
            context,
            checked,
            graph,
            outer_guards: self.outer_guards.clone(),
        })
    }

    pub(super) fn analyse_all(&self, assignments: &Assignments) -> (Vec<Analysis>, Diagnostics) {
        let mut diagnostics = self.problems.clone();
        let (contexts, problems) = Context::for_checking(Arc::clone(&self.stack), assignments);
        diagnostics.extend(problems);
        let (mut analyses, mut found) = (Vec::new(), Vec::new());
        for context in contexts {
            let (environment, mut own) = (context.environment().to_owned(), Diagnostics::new());
            analyses.extend(self.analyse(context, &mut own));
            found.push((environment, own));
        }
        diagnostics.extend(across_environments(found));
        (analyses, diagnostics)
    }

    pub(super) fn analyse_any(&self, assignments: &Assignments) -> Result<Analysis, Diagnostics> {
        let (analyses, diagnostics) = self.analyse_all(assignments);
        analyses
            .into_iter()
            .next()
            .filter(|_| !diagnostics.has_errors())
            .ok_or_else(|| self.tidy(diagnostics))
    }

    pub(super) fn terraform_stages<'a>(
        &'a self,
        checked: &'a Checked,
    ) -> impl Iterator<Item = (&'a Block, &'a StageConfig)> {
        (self.stack.blocks().iter())
            .filter_map(|block| Some((block, checked.stage_of(block.address())?)))
            .filter(|(_, config)| matches!(config.tool, ToolConfig::Terraform(_)))
    }

    pub(super) fn module_of(&self, config: &StageConfig) -> Option<ModuleTree> {
        self.module_and_engine(config).map(|(tree, _)| tree)
    }

    pub(super) fn module_and_engine(
        &self,
        config: &StageConfig,
    ) -> Option<(ModuleTree, stack_hcl_parse::terraform::Engine)> {
        let ToolConfig::Terraform(stage) = &config.tool else {
            return None;
        };
        let Source::Local(dir) = stage.source.known()? else {
            return None;
        };
        let engine = terraform::choose_engine(stage.engine, Some(dir), &self.host);
        Some((
            ModuleTree::read(dir, engine, Some(&dir.join(".terraform")), self.root()),
            engine,
        ))
    }

    pub(super) fn check_gates(&self, block: &Block, config: &StageConfig) -> Diagnostics {
        let tree = (!block.gates().is_empty())
            .then(|| self.module_of(config))
            .flatten();
        tree.and_then(|tree| rounds::gates(&tree, block.gates(), &Default::default()).err())
            .unwrap_or_default()
    }

    /// Masks, and drops repeats: each environment and each instance can find the same problem.
    pub(super) fn tidy(&self, diagnostics: Diagnostics) -> Diagnostics {
        let mut seen = std::collections::HashSet::new();
        let identity = |diagnostic: &Diagnostic| {
            let place = diagnostic
                .labels()
                .first()
                .map(|(span, _)| (span.file().name().to_owned(), span.range()));
            (diagnostic.message().to_owned(), place)
        };
        (diagnostics.into_iter())
            .filter(|diagnostic| seen.insert(identity(diagnostic)))
            .map(|diagnostic| diagnostic.map_text(|text| self.secrets.mask(text)))
            .collect()
    }
}
