//! The commands that only read source, on a large input and on one ten times as large.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xtask::sandbox::files::write;

use super::report::{Row, Target};
use super::roots::{MODULE, Roots};
use super::track::{Contender, Track};

const MOST_GROWTH: f64 = 12.0;
const LAYER_WIDTH: usize = 50;
const MODULE_RESOURCES: usize = 50;

/// Writes that many roots into a new folder.
pub(super) fn layered_roots(track: &Track, count: usize, who: Contender) -> Result<PathBuf> {
    let roots = Roots {
        layers: count / LAYER_WIDTH,
        width: LAYER_WIDTH,
        module: MODULE.to_owned(),
        lock_file: None,
    };
    let dir = track.sandbox.subdir("stages")?;
    roots.write(who, &dir)?;
    Ok(dir)
}

pub(super) fn stages(track: &Track) -> Result<Vec<Row>> {
    let generate = |count, who| layered_roots(track, count, who).map(|dir| (dir, count));
    let small = generate(1_000, Contender::Stack)?;
    let large = generate(10_000, Contender::Stack)?;
    let (units, unit_count) = generate(1_000, Contender::Rival)?;

    let of_small = |command| Row::new(format!("`{command}`, 1,000 stages"), [Target::Rival(4.0)]);
    let of_large = |command| {
        Row::new(
            format!("`{command}`, 10,000 stages"),
            [Target::Megabytes(300.0)],
        )
    };
    let mut validate = [of_small("validate"), of_large("validate")];
    let mut graph = [of_small("graph"), of_large("graph")];
    for _ in 0..track.runs {
        let mut rival = track.rival("terragrunt", &units, &["dag", "graph"]);
        let edges = 2 * (unit_count - LAYER_WIDTH);
        graph[0].record(
            Contender::Rival,
            track.time_saying(&mut rival, "->", edges)?,
        );
        for (size, (dir, count)) in [&small, &large].into_iter().enumerate() {
            let sample = track.time(&mut track.stack(dir, &["validate"]))?;
            validate[size].record(Contender::Stack, sample);
            let sample = track.time_saying(&mut track.stack(dir, &["graph"]), "\n", *count)?;
            graph[size].record(Contender::Stack, sample);
        }
    }
    validate[0].share(Contender::Rival, &graph[0]);
    let pairs = [with_growth(validate)?, with_growth(graph)?];
    Ok(pairs.into_iter().flatten().collect())
}

pub(super) fn rounds(track: &Track) -> Result<Vec<Row>> {
    let mut rows = ["500", "5,000"].map(|size| Row::new(format!("`rounds`, {size} resources"), []));
    let dir = track.sandbox.subdir("trees")?;
    let trees = [500, 5_000].map(|resources| (dir.join(resources.to_string()), resources));
    for (dir, resources) in &trees {
        write_tree(dir, resources / MODULE_RESOURCES)?;
    }
    for _ in 0..track.runs {
        for (row, (dir, _)) in rows.iter_mut().zip(&trees) {
            let mut command = track.stack(dir, &["rounds"]);
            let sample = track.time_saying(&mut command, "terraform apply\n", 1)?;
            row.record(Contender::Stack, sample);
        }
    }
    Ok(with_growth(rows)?.into())
}

fn with_growth([small, mut large]: [Row; 2]) -> Result<[Row; 2]> {
    let seconds = small.seconds(Contender::Stack).context("nothing was run")?;
    large.targets.push(Target::Growth(MOST_GROWTH, seconds));
    Ok([small, large])
}

/// A root whose provider waits for a resource. Each module is a folder of its own, reads an output
/// of an earlier one, uses that provider, and has a `for_each` whose keys are unknown at first.
fn write_tree(dir: &Path, modules: usize) -> Result<()> {
    let mut module = "variable \"seed\" {}\n".to_owned();
    let mut last = "var.seed".to_owned();
    for number in 2..MODULE_RESOURCES {
        writeln!(
            module,
            "resource \"terraform_data\" \"r{number}\" {{ input = {last} }}"
        )?;
        last = format!("terraform_data.r{number}.id");
    }
    writeln!(
        module,
        "resource \"vault_mount\" \"this\" {{\n  path = {last}\n  type = \"kv\"\n}}\n\
         resource \"terraform_data\" \"each\" {{ for_each = toset([{last}]) }}\n\
         output \"id\" {{ value = {last} }}"
    )?;

    let mut root = "resource \"terraform_data\" \"server\" {}\n\
                    provider \"vault\" { address = terraform_data.server.id }\n"
        .to_owned();
    for number in 0..modules {
        let seed = match number.checked_sub(1) {
            Some(before) => format!("module.m{}.id", before / 2),
            None => "terraform_data.server.id".to_owned(),
        };
        writeln!(
            root,
            "module \"m{number}\" {{\n  source = \"./m{number}\"\n  seed = {seed}\n}}"
        )?;
        write(&dir.join(format!("m{number}/main.tf")), &module)?;
    }
    write(&dir.join("main.tf"), root)
}
