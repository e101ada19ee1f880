//! The samples of each race, its targets, and the tables that they make.

use std::collections::BTreeSet;
use std::{fs, thread};

use super::track::{Contender, PARALLELISM, Sample};

const MEGABYTE: f64 = 1e6;

pub(super) enum Target {
    /// At most this many times the floor's time.
    Floor(f64),
    /// More than this many times as fast as the rival.
    Rival(f64),
    /// At most this many times the rival's time.
    OfRival(f64),
    /// At most this many times the time of a workload a tenth the size, given in seconds.
    Growth(f64, f64),
    Megabytes(f64),
    Milliseconds(f64),
    NoToolProcess,
    OneStage,
    /// No `init`, and at most one tool process.
    NoInit,
    /// No tool runs for another root than this one.
    OnlyFor(String),
}

pub(super) struct Row {
    title: String,
    pub targets: Vec<Target>,
    samples: Vec<(Contender, Sample)>,
}

impl Row {
    pub fn new(title: impl Into<String>, targets: impl IntoIterator<Item = Target>) -> Self {
        Self {
            title: title.into(),
            targets: targets.into_iter().collect(),
            samples: Vec::new(),
        }
    }

    pub fn record(&mut self, who: Contender, sample: Sample) {
        let time = duration(sample.time.as_secs_f64());
        eprintln!("{}: {} took {time}", self.title, who.name());
        self.samples.push((who, sample));
    }

    /// Takes a contender's samples from a race where it does the nearest thing.
    pub fn share(&mut self, who: Contender, other: &Self) {
        (self.samples).extend(other.of(who).map(|it| (who, it.clone())));
    }

    pub fn has_samples(&self) -> bool {
        !self.samples.is_empty()
    }

    fn of(&self, who: Contender) -> impl Iterator<Item = &Sample> {
        let own = self.samples.iter().filter(move |(by, _)| *by == who);
        own.map(|(_, sample)| sample)
    }

    pub fn seconds(&self, who: Contender) -> Option<f64> {
        median(self.of(who).map(|it| it.time.as_secs_f64()).collect())
    }

    fn ratio(&self, above: Contender, below: Contender) -> Option<f64> {
        Some(self.seconds(above)? / self.seconds(below)?)
    }

    fn processes(&self, who: Contender) -> Option<usize> {
        self.of(who).map(|sample| sample.calls.len()).max()
    }

    fn megabytes(&self, who: Contender) -> Option<f64> {
        let peak = self.of(who).filter_map(|sample| sample.peak_bytes).max();
        Some(peak? as f64 / MEGABYTE)
    }

    /// The target in words, and whether it holds.
    fn judge(&self, target: &Target) -> (String, bool) {
        let stack = Contender::Stack;
        match *target {
            Target::Floor(most) => (
                format!("≤ {most:.2} × floor"),
                (self.ratio(stack, Contender::Floor)).is_some_and(|ratio| ratio <= most),
            ),
            Target::Rival(least) => (
                match least > 1.0 {
                    true => format!("{least} × faster than the rival"),
                    false => "faster than the rival".to_owned(),
                },
                (self.ratio(Contender::Rival, stack)).is_some_and(|ratio| ratio > least),
            ),
            Target::OfRival(most) => (
                format!("≤ {most:.2} × rival"),
                (self.ratio(stack, Contender::Rival)).is_some_and(|ratio| ratio <= most),
            ),
            Target::NoInit => (
                "no `init`, and at most one tool process".to_owned(),
                (self.of(stack)).all(|it| it.count("init") == 0 && it.calls.len() <= 1),
            ),
            Target::OnlyFor(ref root) => (
                "tool processes only for that stage".to_owned(),
                self.of(stack).all(|sample| is_only_for(root, sample)),
            ),
            Target::Growth(most, small) => {
                let ratio = self.seconds(stack).unwrap_or(f64::NAN) / small;
                let words = format!("≤ {most} × the time of a tenth ({ratio:.1} ×)");
                (words, ratio <= most)
            }
            Target::Megabytes(most) => (
                format!("under {most} MB"),
                self.megabytes(stack).is_some_and(|peak| peak < most),
            ),
            Target::Milliseconds(most) => (
                format!("within {most} ms"),
                self.seconds(stack).is_some_and(|time| time * 1e3 <= most),
            ),
            Target::NoToolProcess => (
                "no tool process".to_owned(),
                self.processes(stack) == Some(0),
            ),
            Target::OneStage => (
                "only that stage is planned and applied".to_owned(),
                self.of(stack).all(|sample| stages_touched(sample) == 1),
            ),
        }
    }

    fn times(&self) -> Vec<String> {
        let [stack, rival, floor] = Contender::ALL;
        let times = Contender::ALL.map(|who| cell(self.seconds(who), duration));
        let ratios = [(stack, floor), (rival, floor), (rival, stack)]
            .map(|(above, below)| cell(self.ratio(above, below), |it| format!("{it:.2}")));
        let (targets, verdicts): (Vec<_>, Vec<_>) = (self.targets.iter())
            .map(|target| self.judge(target))
            .map(|(words, holds)| (words, if holds { "yes" } else { "**no**" }))
            .unzip();
        let verdict = [targets.join("; "), verdicts.join("; ")];
        [&[self.title.clone()][..], &times, &ratios, &verdict].concat()
    }

    fn costs(&self) -> Vec<String> {
        let processes = Contender::ALL.map(|who| cell(self.processes(who), |it| it.to_string()));
        let memory = [Contender::Stack, Contender::Rival]
            .map(|who| cell(self.megabytes(who), |it| format!("{it:.0} MB")));
        let inits = Contender::ALL.map(|who| {
            let counts = self.of(who).map(|it| (it.count("init"), it.downloads));
            cell(counts.max(), |(all, downloads)| {
                format!("{all} ({downloads})")
            })
        });
        [&[self.title.clone()][..], &processes, &inits, &memory].concat()
    }
}

fn stages_touched(sample: &Sample) -> usize {
    let acts = |args: &str| args.split(' ').any(|word| matches!(word, "plan" | "apply"));
    let calls = sample.calls.iter().filter(|(_, args)| acts(args));
    calls.map(|(dir, _)| dir).collect::<BTreeSet<_>>().len()
}

/// Outside the root's folder, the tool may only say its version and set up that root's backend.
fn is_only_for(root: &str, sample: &Sample) -> bool {
    let elsewhere = sample.calls.iter().filter(|(dir, _)| !dir.ends_with(root));
    let others = elsewhere.filter(|(_, args)| !args.starts_with("version"));
    match others.collect::<Vec<_>>()[..] {
        [] => true,
        [(_, args)] => args.contains("-backend-config"),
        _ => false,
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

fn duration(seconds: f64) -> String {
    match seconds < 1.0 {
        true => format!("{:.0} ms", seconds * 1e3),
        false => format!("{seconds:.2} s"),
    }
}

/// Markdown.
pub(super) fn page(rows: &[Row], runs: usize) -> String {
    let times = table(
        "Workload | `stack` | Rival | Floor | `stack` ÷ floor | Rival ÷ floor | Rival ÷ `stack` \
         | Target | Holds",
        rows.iter().map(Row::times),
    );
    let costs = table(
        "Workload | Tool processes: `stack` | Rival | Floor | Inits (downloads): `stack` | Rival \
         | Floor | Peak memory: `stack` | Rival",
        rows.iter().map(Row::costs),
    );
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = (processors.lines())
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
        .map_or("an unknown processor", |(_, model)| model);
    format!(
        "\nThe median of {runs}, at parallelism {PARALLELISM}, on {cores} cores of {model}.\n\n{times}\n{costs}"
    )
}

fn table(header: &str, rows: impl Iterator<Item = Vec<String>>) -> String {
    let rule = "|---".repeat(header.split('|').count());
    let lines = rows.map(|cells| format!("| {} |\n", cells.join(" | ")));
    format!("| {header} |\n{rule}|\n{}", lines.collect::<String>())
}
