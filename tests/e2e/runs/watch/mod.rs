//! `stack watch`, seen through its events.

mod edits;
mod git;

use serde_json::Value;
use stack_e2e::{Running, Signal, Test};

struct Watch {
    process: Running,
    /// How many events have been handed out or passed over.
    seen: usize,
}

/// The events of one cycle.
struct Cycle(Vec<Value>);

impl Watch {
    fn start(t: &Test, args: &[&str]) -> Self {
        let args = [&["watch", "--json"], args].concat();
        Self {
            process: t.stack_command(&args).spawn(),
            seen: 0,
        }
    }

    /// The events up to the next one that `is_wanted`.
    #[track_caller]
    fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        let mut events = Vec::new();
        stack_e2e::wait_until("an event", || {
            assert!(self.process.is_running(), "{}", self.process.output());
            let output = self.process.output();
            let lines = output.lines().skip(self.seen);
            for event in lines.map_while(|line| serde_json::from_str(line).ok()) {
                self.seen += 1;
                events.push(event);
                if events.last().is_some_and(&is_wanted) {
                    return true;
                }
            }
            false
        });
        events
    }

    #[track_caller]
    fn next(&mut self) -> Cycle {
        self.next_that(|_| true)
    }

    /// The next cycle whose last event `is_wanted`.
    #[track_caller]
    fn next_that(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Cycle {
        let mut events = self.until(|event| event["type"] == "cycle_finished" && is_wanted(event));
        let start = events.iter().rposition(|it| it["type"] == "cycle_started");
        Cycle(events.split_off(start.unwrap()))
    }

    #[track_caller]
    fn stop(self) {
        self.process.signal(Signal::TERM);
        self.process.wait().exits(143);
    }
}

impl Cycle {
    fn end(&self) -> &Value {
        self.0.last().unwrap()
    }

    /// Such as `edit a/main.tf: held never`.
    fn told(&self) -> String {
        let words = |values: Vec<&Value>| {
            let words: Vec<&str> = values.into_iter().filter_map(Value::as_str).collect();
            words.join(" ")
        };
        let (start, end) = (&self.0[0], self.end());
        let files = start["files"].as_array().unwrap();
        let why = words([&start["cause"]].into_iter().chain(files).collect());
        format!(
            "{why}: {}",
            words(vec![&end["outcome"], &end["held_because"]])
        )
    }

    /// The stages of the plan that was not applied.
    fn held(&self) -> Vec<&str> {
        let plan = self.0.iter().find(|event| event["type"] == "plan").unwrap();
        let stages = plan["stages"].as_array().unwrap().iter();
        let mut stages: Vec<_> = stages.map(|it| it["address"].as_str().unwrap()).collect();
        stages.sort_unstable();
        stages
    }
}
