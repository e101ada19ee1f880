//! A `terraform` stage's part of `stack lock`.

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{Setting, Source};

use super::choose;
use crate::failure::{Failure, FailureKind};
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::instance::request::Request;
use crate::system::env_changes::EnvChanges;

/// Fetches the module and chooses its providers. `false` if only a run could do that.
pub(crate) async fn pin(request: &mut Request) -> Result<bool, Failure> {
    match request.config.source.known() {
        // A `removed` block that only forgets needs no source.
        None => return Ok(request.common.arguments.get("source").is_none()),
        Some(Source::Local(dir)) if !dir.is_dir() => return Ok(false),
        Some(_) => {}
    }
    let lacks_variables = request.common.env.known().is_none();
    settle_unknowns(request);
    let request = &*request;
    let pin = async {
        match Workdir::open(request).await?.filter(Workdir::can_run) {
            Some(mut workdir) => choose::providers(request, &mut workdir)
                .await
                .map(|()| true),
            None => Ok(false),
        }
    };
    match pin.await {
        // A registry's token may be among them.
        Err(failure) if lacks_variables && failure.kind != FailureKind::Interrupted => Ok(false),
        result => result,
    }
}

/// No state or cluster is reached, so it does not matter what the stage would be told of them.
fn settle_unknowns(request: &mut Request) {
    let Request { common, config, .. } = request;
    let span = &common.span;
    let env = EnvChanges::of(&common.arguments).set;
    common.env = Setting::new(Some(env), common.env.is_sensitive(), span.clone());
    config.cluster = None;
    config.workspace.take_if(|it| it.known().is_none());
    let files = config.var_files.known().into_iter().flatten();
    let files = files.filter(|file| file.is_file()).cloned().collect();
    config.var_files = Setting::new(Some(files), false, span.clone());
    let backend = config.backend.as_mut().map(|it| &mut it.arguments.value);
    if let Some(arguments) = backend.filter(|it| !it.is_wholly_known()) {
        *arguments = Value::object(Default::default());
    }
}
