//! Gets a plan's changes from its file: directly where that is exact, and otherwise through `show`.

use std::collections::BTreeSet;
use std::path::Path;

use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::kinds::terraform::cli::failure;
use crate::kinds::terraform::cli::scratch::Scratch;
use crate::kinds::terraform::formats::plan_file::PlanFile;
use crate::kinds::terraform::formats::{plan_archive, tfplan};
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::rounds::facts::input_label;
use crate::kinds::terraform::secrets::document;
use crate::plan::Sends;
use crate::system::host::Host;
use crate::system::process::{Command, Output};

const VARIABLE: &str = "STACK_READ_PLANS";

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Auto,
    Show,
    /// Fails if the two disagree.
    Both,
}

impl Way {
    fn of(host: &Host) -> Result<Self, Diagnostic> {
        match host.var(VARIABLE) {
            None | Some("auto") => Ok(Self::Auto),
            Some("show") => Ok(Self::Show),
            Some("both") => Ok(Self::Both),
            Some(other) => Err(Diagnostic::error(format!("{VARIABLE} is {other:?}"))
                .with_help("set it to auto, show or both, or unset it")),
        }
    }
}

/// A plan file that has changes or errors.
pub(super) struct Written<'a> {
    pub file: &'a Path,
    /// `show -json`, with all but the file.
    pub show: &'a (dyn Fn() -> Command + Sync),
    pub scratch: Option<&'a Scratch>,
    pub is_targeted: bool,
    pub has_errors: bool,
    pub refreshed: &'a BTreeSet<String>,
}

impl Written<'_> {
    pub(super) async fn read(
        &self,
        request: &Request,
        module: &Module,
    ) -> Result<(PlanFile, Sends), Failure> {
        let (way, wants_document) = (
            Way::of(module.step.host())?,
            request.situation.wants_document,
        );
        let direct = (way != Way::Show).then(|| self.read_directly(module));
        match direct.flatten() {
            Some(plan) if way == Way::Auto && !wants_document => Ok((plan, Sends::Unknown)),
            Some(plan) if way == Way::Both => {
                let (shown, sends) = self.through_show(module, wants_document).await?;
                let Some(what) = shown.and_then(|it| it.first_difference(&plan)) else {
                    return Ok((plan, sends));
                };
                let message = format!("the plan file and `show` disagree on {what}");
                let help = format!("set {VARIABLE}=show, and report this as a fault of stack");
                Err(Diagnostic::error(message).with_help(help).into())
            }
            _ => {
                let (shown, sends) = self.through_show(module, wants_document).await?;
                Ok((shown.unwrap_or_default(), sends))
            }
        }
    }

    fn read_directly(&self, module: &Module) -> Option<PlanFile> {
        let changes = plan_archive::changes_inside(self.file)?;
        let state = plan_archive::state_inside(self.file)?;
        let json = tfplan::as_shown(&changes, module.engine, &state, self.refreshed)?;
        let json = self.with_real_paths(module, json.to_string().into_bytes());
        PlanFile::parse(&json, &module.tree).ok()
    }

    /// A plan that failed may be one that cannot be shown.
    async fn through_show(
        &self,
        module: &Module,
        wants_document: bool,
    ) -> Result<(Option<PlanFile>, Sends), Failure> {
        let is_partial = self.is_targeted || self.has_errors;
        let copy = (is_partial.then(|| plan_archive::without_states(self.file)))
            .flatten()
            .map(|bytes| module.step.private_file(".tfplan", &bytes))
            .transpose()?;
        let shown = (self.show(module, copy.as_deref().unwrap_or(self.file))).await?;
        if !shown.success() {
            return match self.has_errors && !shown.interrupted {
                true => Ok((None, Sends::Unknown)),
                false => Err(failure::of_command(module.engine, "show", &shown)),
            };
        }
        let plan = PlanFile::parse(&shown.stdout, &module.tree)?;
        let sends = match wants_document {
            true => self.document(module, shown.stdout, copy.is_some()).await?,
            false => Sends::Unknown,
        };
        Ok((Some(plan), sends))
    }

    async fn show(&self, module: &Module, file: &Path) -> Result<Output, Failure> {
        let mut shown = (self.show)().arg(file).secret_stdout().run().await?;
        shown.stdout = self.with_real_paths(module, shown.stdout);
        Ok(shown)
    }

    fn with_real_paths(&self, module: &Module, json: Vec<u8>) -> Vec<u8> {
        match self.scratch {
            Some(scratch) => scratch.restore_paths(&module.dir, json),
            None => json,
        }
    }

    /// If `shown` is of a copy without states, the original is preferred wherever it can be shown.
    async fn document(
        &self,
        module: &Module,
        mut shown: Vec<u8>,
        is_of_a_copy: bool,
    ) -> Result<Sends, Failure> {
        let mut gap = None;
        if is_of_a_copy {
            match self.show(module, self.file).await? {
                whole if whole.success() => shown = whole.stdout,
                _ => gap = Some("prior_state".to_owned()),
            }
        }
        Ok(document::of(shown).map_or(Sends::Unknown, |mut document| {
            document.gaps.extend(gap);
            let unknown = module.inputs.unknown();
            (document.gaps).extend(unknown.map(|(name, _)| input_label(name)));
            document.into()
        }))
    }
}
