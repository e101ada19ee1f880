//! The commands. Each calls the engine and hands the result to a view.

mod apply;
mod authoring;
mod drift;
mod exec;
pub(crate) mod help;
mod inspect;
mod ledger;
mod output;
mod plan;
mod render;
mod watch;

use self::authoring::{ci, format, import, init};
use crate::args::{Cli, Command};
use crate::exit::{self, Exit};
use crate::session::Session;

pub(crate) fn run(cli: Cli) -> Exit {
    let mut session = Session::new(cli.shared);
    let result = match &cli.command {
        Command::Plan(args) => plan::run(&mut session, args),
        Command::Apply(args) => apply::apply(&mut session, args),
        Command::Destroy(args) => apply::destroy(&mut session, args),
        Command::Drift(args) => drift::run(&mut session, args),
        Command::Watch(args) => watch::run(&mut session, args),
        Command::Output(args) => output::run(&mut session, args),
        Command::Render(args) => render::run(&mut session, args),
        Command::Validate => Ok(inspect::validate(&mut session)),
        Command::Graph(args) => inspect::graph(&mut session, args),
        Command::Rounds(args) => inspect::rounds(&mut session, args),
        Command::Status => ledger::status(&mut session),
        Command::Lock(args) => authoring::lock::run(&mut session, args),
        Command::Unlock(args) => ledger::unlock(&mut session, args),
        Command::Exec(args) => exec::run(&mut session, args),
        Command::Ci(args) => ci::run(&mut session, args),
        Command::Init(args) => init::run(&mut session, args),
        Command::Import(args) => import::run(&mut session, args),
        Command::Fmt(args) => format::run(&mut session, args),
        Command::Lsp { .. } => authoring::lsp::run(&session),
        Command::Completions(args) => help::completions::run(&mut session, args),
    };
    exit::finish(session, result)
}
