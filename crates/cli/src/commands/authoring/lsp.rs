//! `stack lsp`.

use stack_engine::{EditorSettings, Failure};

use crate::exit::Exit;
use crate::lsp;
use crate::session::Session;

pub(crate) fn run(session: &Session) -> Result<Exit, Failure> {
    let (dir, file, assignments, host) = session.project_inputs(None)?;
    let settings = EditorSettings::new(&dir, file.as_deref(), assignments, host);
    Ok(Exit::error_if(!lsp::serve(settings)?))
}
