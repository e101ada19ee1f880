//! `stack output`.

use stack_engine::{Failure, Options};
use stack_hcl_parse::syntax::Diagnostic;

use crate::args::OutputArgs;
use crate::exit::Exit;
use crate::session::Session;
use crate::view::outputs;
use crate::view::text::Line;

pub(super) fn run(session: &mut Session, args: &OutputArgs) -> Result<Exit, Failure> {
    let project = session.load(None)?;
    let (name, options) = (args.name.as_deref(), Options::default());
    let values =
        session.run_quietly(async |reporter| project.outputs(name, &options, reporter).await)?;

    let screen = &session.screen;
    match values.first().filter(|_| name.is_some()) {
        Some((name, value)) if session.json() => {
            screen.json_line(&outputs::exposed_json(name, value)?)
        }
        Some((name, value)) if args.raw => {
            let text = outputs::exposed_raw(name, value)?;
            if screen.out_appearance().width.is_some() {
                screen.out(&outputs::lines(Line::new(), &text));
            } else {
                screen.out_exact(text);
            }
        }
        Some((_, value)) => screen.out(&outputs::exposed(value)),
        None if session.json() => screen.document(&outputs::exposed_document(&values)),
        None if values.is_empty() => {
            let warning = Diagnostic::warning("the stack has no outputs");
            screen.err(&session.problems.diagnostic(&warning));
        }
        None => screen.out(&outputs::listing(&values)),
    }
    Ok(Exit::Done)
}
