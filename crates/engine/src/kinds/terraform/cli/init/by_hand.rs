//! Prepares a module for `stack exec`, whose command may be the very one that mends `init`.

use std::ffi::OsString;

use stack_hcl_parse::syntax::Diagnostic;

use super::{connect_backend, ensure, use_remote};
use crate::failure::{Failure, FailureKind};
use crate::kinds::terraform::cli::remote::Remote;
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::instance::request::Request;
use crate::system::shell::shell_word;

/// Returns the flags that an `init` by hand needs.
pub(crate) async fn ensure_or_warn(
    request: &Request,
    workdir: &mut Workdir,
) -> Result<Vec<String>, Failure> {
    let mut flags: Vec<OsString> = Vec::new();
    if let Err(failure) = ensure(request, workdir).await {
        if failure.kind == FailureKind::Interrupted {
            return Err(failure);
        }
        for problem in failure.diagnostics {
            let message = format!("{}; the command runs anyway", problem.message());
            let detail = problem.detail().unwrap_or_default();
            (request.step).notice(Diagnostic::warning(message).with_detail(detail));
        }
        let lacks_backend = workdir.storage.backend.is_some() && workdir.remote.is_none();
        if lacks_backend && connect_backend(request, workdir).await.is_err() {
            // With a backend that is never set up, the command cannot reach another state.
            use_remote(workdir, Remote::blank(&workdir.module.step)?)?;
            flags.push("-backend=false".into());
        }
    }
    flags.extend(workdir.early_variables());
    let words = flags.iter().map(|it| shell_word(&it.to_string_lossy()));
    Ok(words.collect())
}
