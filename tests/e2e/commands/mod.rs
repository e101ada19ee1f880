//! The commands beside plan and apply, and the ways in which a run is shown.

mod ci_jobs;
mod documents;
mod editor;
mod exec;
mod formatting;
mod html;
mod init;
mod markdown;
mod output_command;
mod pipelines;
mod plan_page;
mod prompt;
mod timings;
