//! Source files, spans, diagnostics, and `hcl::edit` trees tied to the file that they came from.

mod cause;
mod decode;
mod diagnostic;
#[doc(hidden)]
pub mod drafts;
mod expr;
mod format;
mod parse;
mod read;
mod recover;
mod repair;
mod scan;
mod source;

pub use decode::{MAX_FILE_BYTES, read_bytes};
#[doc(hidden)]
pub use diagnostic::did_you_mean;
pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub(crate) use diagnostic::{ProblemKind, regex_problem};
pub use expr::Expr;
pub use format::format;
pub(crate) use parse::salvage_body;
pub use parse::{parse_body, parse_expression};
pub(crate) use recover::{BrokenBlock, foreign_errors, recover_body};
pub(crate) use scan::{Kind as TokenKind, Scanner, Token, template_sequences};
pub(crate) use source::{Edit, StartKey, edited};
pub use source::{SourceFile, Span, relative_name};

#[cfg(test)]
mod tests;
