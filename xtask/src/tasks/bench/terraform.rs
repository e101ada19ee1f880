//! The wide and the deep workload: Terraform roots, against Terragrunt.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use super::report::{Row, Target};
use super::roots::{MODULE, Roots};
use super::track::{Contender, PARALLELISM, Sample, Track};
use anyhow::{Result, ensure};
use serde_json::Value;
use walkdir::WalkDir;
use xtask::sandbox::files::write;

const REFRESH_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    FirstApply,
    Plan,
    Apply,
    Destroy,
}

pub(super) fn wide(track: &Track) -> Result<Vec<Row>> {
    let roots = Roots::locked(track, 4, 6, MODULE.to_owned(), None)?;
    let row = |title, targets: Vec<Target>| Row::new(format!("Wide: {title}"), targets);
    let mut plan = row("no-op `plan`", vec![Target::Floor(1.1)]);
    let mut apply = row("no-op `apply`", vec![Target::Floor(1.0)]);
    let mut first = row("first `apply`", vec![Target::OfRival(1.15)]);
    let mut destroy = row("`destroy`", vec![Target::OfRival(1.15)]);
    let mut unedited = row(
        "`apply --changed`, nothing edited",
        vec![Target::NoToolProcess, Target::Rival(100.0)],
    );
    let mut edited = row("`apply --changed`, one leaf edited", vec![Target::OneStage]);
    for run in 0..track.runs {
        let field = Field::new(track, &roots)?;
        field.race(run, Action::FirstApply, &mut first)?;
        field.race(run, Action::Plan, &mut plan)?;
        field.race(run, Action::Apply, &mut apply)?;
        unedited.record(Contender::Stack, field.apply_changed(0)?);
        let leaf = field
            .dir(Contender::Stack)
            .join(Roots::name(roots.count() - 1));
        write(&leaf.join("main.tf"), MODULE.replace("= 8", "= 9"))?;
        edited.record(Contender::Stack, field.apply_changed(1)?);
        field.race(run, Action::Destroy, &mut destroy)?;
    }
    unedited.share(Contender::Rival, &apply);
    Ok(vec![plan, apply, first, destroy, unedited, edited])
}

pub(super) fn deep(track: &Track) -> Result<Vec<Row>> {
    let is_slow = Arc::new(AtomicBool::new(false));
    let url = start_cloud(Arc::clone(&is_slow))?;
    let module = format!("{MODULE}\ndata \"http\" \"cloud\" {{ url = \"{url}\" }}\n");
    let roots = Roots::locked(track, 8, 1, module, None)?;
    let field = Field::new(track, &roots)?;
    for who in Contender::ALL {
        field.run(who, Action::FirstApply)?;
    }
    is_slow.store(true, Ordering::SeqCst);
    let row = |title| Row::new(title, [Target::Floor(1.2), Target::Rival(4.0)]);
    let (mut plan, mut apply) = (row("Deep: no-op `plan`"), row("Deep: no-op `apply`"));
    for run in 0..track.runs {
        field.race(run, Action::Plan, &mut plan)?;
        field.race(run, Action::Apply, &mut apply)?;
    }
    Ok(vec![plan, apply])
}

/// A server that stands for a cloud's API. It ends with the enclosure.
fn start_cloud(is_slow: Arc<AtomicBool>) -> Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}/", listener.local_addr()?);
    let answer = |mut client: TcpStream, is_slow: bool| -> io::Result<()> {
        let request = BufReader::new(&client).lines().map_while(Result::ok);
        request.take_while(|line| !line.is_empty()).for_each(drop);
        if is_slow {
            thread::sleep(REFRESH_TIME);
        }
        client.write_all(b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nok")
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let is_slow = is_slow.load(Ordering::SeqCst);
            thread::spawn(move || answer(client, is_slow));
        }
    });
    Ok(url)
}

/// A fresh copy of the roots for each contender.
struct Field<'a> {
    track: &'a Track,
    roots: &'a Roots,
    base: PathBuf,
}

impl<'a> Field<'a> {
    fn new(track: &'a Track, roots: &'a Roots) -> Result<Self> {
        let base = track.sandbox.subdir("roots")?;
        let field = Self { track, roots, base };
        for who in Contender::ALL {
            roots.write(who, &field.dir(who))?;
        }
        Ok(field)
    }

    fn dir(&self, who: Contender) -> PathBuf {
        self.base.join(who.name())
    }

    fn race(&self, run: usize, action: Action, row: &mut Row) -> Result<()> {
        for who in Contender::in_turn(run) {
            row.record(who, self.run(who, action)?);
        }
        Ok(())
    }

    /// Fails unless the states hold afterwards what they should.
    fn run(&self, who: Contender, action: Action) -> Result<Sample> {
        let before = self.ids(who)?;
        let sample = self.time(who, action)?;
        let after = self.ids(who)?;
        let (is_right, wanted) = match action {
            Action::FirstApply => (after.len() == self.roots.count(), "create every resource"),
            Action::Plan | Action::Apply => (after == before, "leave every resource alone"),
            Action::Destroy => (after.is_empty(), "destroy every resource"),
        };
        ensure!(is_right, "{} did not {wanted}", who.name());
        Ok(sample)
    }

    fn time(&self, who: Contender, action: Action) -> Result<Sample> {
        let (track, dir) = (self.track, self.dir(who));
        let words = match action {
            // With this, a plan that finds changes fails.
            Action::Plan => ["plan", "-detailed-exitcode"],
            Action::FirstApply | Action::Apply => ["apply", "-auto-approve"],
            Action::Destroy => ["destroy", "-auto-approve"],
        };
        let parallelism = format!("--parallelism={PARALLELISM}");
        match who {
            Contender::Stack => track.time(track.stack(&dir, &words).arg(parallelism)),
            Contender::Rival => {
                let all = ["run", "--all", "--non-interactive", &parallelism, "--"];
                track.time(track.rival("terragrunt", &dir, &all).args(words))
            }
            Contender::Floor => {
                let with_init = action == Action::FirstApply;
                track.time_floor(self.roots.bare_commands(track, &dir, &words, with_init))
            }
        }
    }

    /// Fails unless exactly `replaced` resources are new afterwards.
    fn apply_changed(&self, replaced: usize) -> Result<Sample> {
        let (track, who) = (self.track, Contender::Stack);
        let before = self.ids(who)?;
        let words = ["apply", "--changed", "--auto-approve"];
        let sample = track.time(&mut track.stack(&self.dir(who), &words))?;
        let after = self.ids(who)?;
        let new = after.difference(&before).count();
        ensure!(
            new == replaced && after.len() == before.len(),
            "`apply --changed` replaced {new} resources, not {replaced}"
        );
        Ok(sample)
    }

    /// The value of every `random_id` in a contender's states.
    fn ids(&self, who: Contender) -> Result<BTreeSet<String>> {
        let mut ids = BTreeSet::new();
        let walk = WalkDir::new(self.dir(who)).into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != ".stack") {
            let entry = entry?;
            if entry.file_name() == "terraform.tfstate" {
                let state: Value = serde_json::from_slice(&fs::read(entry.path())?)?;
                let resources = state["resources"].as_array().into_iter().flatten();
                let found =
                    resources.filter_map(|it| it["instances"][0]["attributes"]["hex"].as_str());
                ids.extend(found.map(String::from));
            }
        }
        Ok(ids)
    }
}
