//! `cargo xtask picture`: runs the demo on a terminal, and draws its first apply for the README.

use std::fmt::Write;
use std::ops::Range;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use vt100::{Cell, Color, Parser, Screen};
use xtask::workspace_root;

const FILE: &str = "docs/run.svg";
const PROMPT: &str = "$ stack apply --auto-approve";
const COLUMNS: u16 = 104;
/// More than the demo prints, so that nothing scrolls away.
const ROWS: u16 = 2000;

const CELL_WIDTH: f64 = 7.8;
const CELL_HEIGHT: f64 = 19.0;
const MARGIN: f64 = 20.0;
const STYLE: &str = "\
    text{font:13px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;fill:#e3e8ee;white-space:pre}\
    .bold{font-weight:700}.dim{fill:#949eab}\
    .c1{fill:#ff7b72}.c2{fill:#4cc26b}.c3{fill:#e0ac3a}.c4{fill:#62aeff}.c5{fill:#c39bff}.c6{fill:#56c8d8}";

pub(crate) fn run() -> Result<bool> {
    let mut terminal = Parser::new(ROWS.try_into()?, COLUMNS.try_into()?, 0);
    terminal.process(&record()?);
    let screen = terminal.screen();
    let lines: Vec<String> = screen.rows(0, COLUMNS).collect();

    let start = lines.iter().position(|line| line.trim_end() == PROMPT);
    let start = start.with_context(|| format!("the demo did not show `{PROMPT}`"))?;
    let shown = lines[start..].split(|line| line.starts_with("# ")).next();
    let shown = shown.unwrap_or_default().join("\n");
    let path = shown
        .split([' ', '\n', '"'])
        .find(|word| word.starts_with('/'));
    ensure!(path.is_none(), "the picture would show the path {path:?}");

    let end = start + shown.trim_end().lines().count();
    let picture = svg(screen, start.try_into()?..end.try_into()?);
    fs::write(workspace_root().join(FILE), picture)?;
    println!("Wrote {FILE}");
    Ok(true)
}

/// All that the demo sends to a terminal.
fn record() -> Result<Vec<u8>> {
    println!("Recording the demo");
    let line = format!("stty cols {COLUMNS} rows 50 && exec \"$XTASK\" demo --no-pause");
    let mut script = Command::new("script")
        .args(["--quiet", "--return", "--command", &line, "/dev/null"])
        .env("XTASK", env::current_exe()?)
        .envs([("TERM", "xterm-256color"), ("SHELL", "/bin/sh")])
        .env_remove("NO_COLOR")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot run `script`, which is part of util-linux")?;
    // At the end of its input, it would type Ctrl-D.
    let _keyboard = script.stdin.take();
    let output = script.wait_with_output()?;
    let recording = String::from_utf8_lossy(&output.stdout);
    ensure!(output.status.success(), "the demo failed:\n{recording}");
    Ok(output.stdout)
}

fn svg(screen: &Screen, rows: Range<u16>) -> String {
    let mut text = String::new();
    for row in rows.clone() {
        let cells: Vec<&Cell> = (0..COLUMNS).filter_map(|at| screen.cell(row, at)).collect();
        let y = MARGIN + (f64::from(row - rows.start) + 0.75) * CELL_HEIGHT;
        let (mut column, mut spans) = (0.0, String::new());
        for run in cells.chunk_by(|a, b| class(a) == class(b) && is_blank(a) == is_blank(b)) {
            let x = MARGIN + column * CELL_WIDTH;
            column += run.len() as f64;
            // Each word has its own place, so that the columns hold in any font.
            if !is_blank(run[0]) {
                let word = escaped(&run.iter().map(|cell| cell.contents()).collect::<String>());
                let class = class(run[0]);
                let _ = write!(
                    spans,
                    r#"<tspan x="{x:.1}" class="{class}">{word} </tspan>"#
                );
            }
        }
        if !spans.is_empty() {
            let _ = writeln!(text, r#"<text y="{y:.1}">{spans}</text>"#);
        }
    }
    let width = 2.0 * MARGIN + f64::from(COLUMNS) * CELL_WIDTH;
    let height = 2.0 * MARGIN + f64::from(rows.end - rows.start) * CELL_HEIGHT;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" role="img">
<title>{PROMPT}</title>
<style>{STYLE}</style>
<rect width="100%" height="100%" rx="10" fill="#171b22"/>
{text}</svg>
"##
    )
}

fn is_blank(cell: &Cell) -> bool {
    cell.contents().trim().is_empty()
}

fn class(cell: &Cell) -> String {
    let color = match cell.fgcolor() {
        Color::Idx(index) => Some(format!("c{}", index % 8)),
        _ => cell.dim().then(|| "dim".to_owned()),
    };
    let classes = color.into_iter().chain(cell.bold().then(|| "bold".into()));
    classes.collect::<Vec<_>>().join(" ")
}

fn escaped(text: &str) -> String {
    (text.replace('&', "&amp;").replace('<', "&lt;")).replace('>', "&gt;")
}
