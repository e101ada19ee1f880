//! `stack lock`.

use serde_json::json;
use stack_engine::{Failure, Options};
use stack_hcl_parse::syntax::relative_name;

use crate::args::LockArgs;
use crate::exit::Exit;
use crate::session::Session;
use crate::view::results::authoring;

pub(crate) fn run(session: &mut Session, args: &LockArgs) -> Result<Exit, Failure> {
    let project = session.load(None)?;
    let mut options = Options::default();
    options.only.clone_from(&args.only);
    let report = session
        .run_quietly(async |reporter| project.lock(&options, args.upgrade, reporter).await)?;
    let file = relative_name(&report.file, project.root());
    let fields = json!({ "file": file, "written": report.is_written, "changes": report.changes });
    session.print(fields, &authoring::pinned(&report, &file));
    Ok(Exit::Done)
}
