//! What the commands print.

mod error_reports;
mod graph_views;
mod json_shapes;
mod markdown;
mod rounds_command;
