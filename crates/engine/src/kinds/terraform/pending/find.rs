//! Finds what a module reads of the pending stages before it.

use std::ffi::OsStr;

use stack_hcl_parse::terraform::{ModuleValues, Rewrite};

use super::{files, states};
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::instance::pending_reads::PendingReads;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::project::variables::variable_values;
use crate::kinds::terraform::state::names::DEFAULT_WORKSPACE;

/// If `files` is empty though something is `foreseen`, the module cannot be rewritten to read it.
pub(crate) fn reads(request: &Request, workdir: &Workdir) -> PendingReads {
    let mut reads = PendingReads::default();
    if request.situation.pending.is_empty() {
        return reads;
    }
    let (module, host) = (&workdir.module, request.step.host());
    let variables = variable_values(&request.common, &request.config, &module.tree, &|name| {
        host.env.get(OsStr::new(name))?.to_str()
    });
    let workspace = workdir.storage.workspace.as_deref();
    let values = || {
        let mut values = ModuleValues::new(&module.tree, &variables, &|_| None);
        values.workspace = Some(workspace.unwrap_or(DEFAULT_WORKSPACE).to_owned());
        values.home = host.var("HOME").map(str::to_owned);
        values
    };
    let mut rewrite = Rewrite::default();
    states::add(request, module, &values(), &mut reads, &mut rewrite);
    let arguments = values().reads_by_argument();
    files::add(request, module, &arguments, &mut reads, &mut rewrite);
    reads.files = rewrite.finish(&module.tree).unwrap_or_default();
    reads
}
