//! `stack exec`: runs a command as a stage's own tool would be run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::kinds::driver::Shell;
use crate::run::{self, Need, Run};

/// Where a command has to run to see what a stage's own tool sees.
#[non_exhaustive]
pub struct Workplace {
    pub dir: PathBuf,
    /// All of its environment variables. They may hold secrets.
    pub env: BTreeMap<OsString, OsString>,
}

/// The stage's private files and tunnels last until `work` ends.
pub(super) async fn exec<T>(
    run: &Arc<Run>,
    name: &str,
    work: impl AsyncFnOnce(Workplace) -> T,
) -> Result<T, Failure> {
    let no_stage = || {
        let known = run.analysis.checked.stages.iter();
        let problem = Diagnostic::error(format!("there is no stage `{name}`"));
        run::suggest_a_stage(problem, name, known.map(|it| it.address.to_string()))
    };
    let address: StageAddress = name.parse().map_err(|_| no_stage())?;
    let node = run.graph().last_parts().remove(&address.block());
    let node = node
        .filter(|node| run.graph().declares_a_stage(*node))
        .ok_or_else(no_stage)?;
    let mut arguments = run::read_for(run, &[node].into(), Need::Everything).await;
    arguments.failure.take().map_or(Ok(()), Err)?;

    let stages = arguments.stages(node)?;
    let Some(stage) = stages.iter().find(|stage| *stage.address() == address) else {
        let instances: Vec<String> = stages.iter().map(|it| it.address().to_string()).collect();
        let help = match instances.is_empty() {
            true => "it has no instances yet".to_owned(),
            false => format!("name one of {}", instances.join(", ")),
        };
        return Err(no_stage().with_help(help).into());
    };
    let mut driver = stage.driver(stage.step.clone());
    let Some(Shell {
        command,
        guard: _guard,
    }) = driver.shell().await?
    else {
        let unknown = stage.config.arguments.unknown_paths().join(", ");
        return Err(Diagnostic::error(format!(
            "{address} cannot be reached, as a value that it needs is not known"
        ))
        .with_detail(format!("not known: {unknown}"))
        .with_help("apply the stages that it reads from first")
        .into());
    };
    let (dir, env) = command.into_dir_and_env();
    Ok(work(Workplace { dir, env }).await)
}
