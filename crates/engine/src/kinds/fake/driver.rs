//! Plans and applies a fake stage.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{StageAddress, StageConfig};
use stack_hcl_parse::syntax::Diagnostic;

use super::servers::{Fault, ResourceChange, Servers, Thing, Write};
use crate::failure::Failure;
use crate::kinds;
use crate::kinds::driver::{
    Applied, Basis, Driver, Memos, Observed, Occupant, Planned, STATE_SERIAL, Shell,
};
use crate::kinds::handle::{self, Drivers};
use crate::ledger::{Identity, Place, Record};
use crate::plan::{
    Change, ChangeAction, Deferred, Drift, DriftCheck, DriftKind, FieldChange, FieldValue, Goal,
    PlannedValue, Round, StageAction, StagePlan, StateVersion,
};
use crate::system::sync::locked;

pub(crate) fn drivers(servers: Arc<Mutex<Servers>>) -> Drivers {
    Arc::new(move |step, stage, _| handle::boxed(step, Fake::new(Arc::clone(&servers), stage)))
}

struct Fake {
    servers: Arc<Mutex<Servers>>,
    address: StageAddress,
    /// `None` stands for an unknown value, here and in `wanted`.
    place: Option<String>,
    wanted: BTreeMap<String, Option<String>>,
    seen: Option<Thing>,
}

struct Ticket {
    write: Write,
    serial: Option<u64>,
    is_last_round: bool,
}

impl Fake {
    fn new(servers: Arc<Mutex<Servers>>, stage: &StageConfig) -> Self {
        let first = |names: [&str; 3]| names.into_iter().find_map(|name| stage.arguments.get(name));
        let contents = first(["inputs", "values", "triggers"]);
        let wanted = match contents.as_ref().map(Value::expose) {
            Some(View::Mapping(entries)) => entries
                .iter()
                .map(|(name, it)| (name.clone(), text(it)))
                .collect(),
            _ => BTreeMap::new(),
        };
        Self {
            servers,
            address: stage.address.clone(),
            place: first(["workspace", "release", "command"])
                .as_ref()
                .and_then(text),
            wanted,
            seen: None,
        }
    }

    fn keeps_a_state(&self) -> bool {
        kinds::traits(self.address.kind).keeps_a_state
    }

    /// Waits for the server's answer, and looks at the place.
    async fn call(&mut self) -> Option<Fault> {
        let latency = locked(&self.servers).latency(&self.address);
        tokio::time::sleep(latency).await;
        self.look();
        locked(&self.servers).next_fault()
    }

    fn look(&mut self) {
        let servers = locked(&self.servers);
        self.seen = (self.place.as_ref()).and_then(|place| servers.things.get(place).cloned());
    }

    async fn suffer(&self, fault: Option<Fault>) -> Result<(), Failure> {
        match fault {
            None => Ok(()),
            Some(Fault::Error) => Err(Diagnostic::error("the server refused").into()),
            Some(Fault::Unreachable) => Err(Failure::unreachable(Diagnostic::error(
                "the server did not answer",
            ))),
            Some(Fault::Interrupt) => {
                locked(&self.servers).interrupts.raise();
                Err(Failure::interrupted())
            }
            Some(Fault::Kill) => {
                locked(&self.servers).killed.notify_one();
                std::future::pending().await
            }
        }
    }

    /// The outputs are unknown without a `thing`.
    fn value(&self, thing: Option<&Thing>) -> Value {
        let keys =
            |keys: &[&str]| Value::tuple(keys.iter().map(|key| Value::string(*key)).collect());
        let outputs = [
            ("token", thing.and_then(Thing::token).map(Value::string)),
            ("keys", thing.and_then(Thing::keys).map(keys)),
        ];
        let outputs =
            outputs.map(|(name, value)| (name.to_owned(), value.unwrap_or_else(Value::unknown)));
        Value::object([("outputs".to_owned(), Value::object(outputs.into()))].into())
    }

    /// The changes that can be planned now, and the resources that cannot.
    fn compare(&self, goal: Goal) -> (Vec<ResourceChange>, Vec<String>) {
        let resources = self
            .seen
            .as_ref()
            .map(|it| it.resources.clone())
            .unwrap_or_default();
        let (mut changes, mut deferred) = (Vec::new(), Vec::new());
        for (name, value) in self.wanted.iter().filter(|_| goal == Goal::Apply) {
            let action = match resources.get(name) {
                None => ChangeAction::Create,
                now if now == value.as_ref() => continue,
                Some(_) if name.starts_with("disk") => ChangeAction::Replace,
                Some(_) => ChangeAction::Update,
            };
            if value.is_none() || (name == "late" && !resources.contains_key("v")) {
                deferred.push(name.clone());
            } else {
                changes.push((name.clone(), action, value.clone()));
            }
        }
        let unwanted = (resources.into_keys())
            .filter(|name| goal == Goal::Destroy || !self.wanted.contains_key(name));
        changes.extend(unwanted.map(|name| (name, ChangeAction::Delete, None)));
        (changes, deferred)
    }

    fn state_version(&self) -> StateVersion {
        let resources = self.seen.iter().flat_map(|thing| &thing.resources);
        StateVersion {
            lineage: self.seen.as_ref().map(|thing| thing.id.to_string()),
            serial: self.seen.as_ref().map_or(0, |thing| thing.serial),
            objects: resources
                .map(|(name, value)| (address_of(name), Value::string(value)))
                .collect(),
        }
    }
}

impl Driver for Fake {
    type Ticket = Ticket;

    async fn observe(&mut self) -> Result<Observed, Failure> {
        let fault = self.call().await;
        self.suffer(fault).await?;
        Ok(match (&self.place, &self.seen) {
            (None, _) => Observed::Unknown,
            (_, None) => Observed::Absent(self.value(None)),
            (_, thing) => Observed::Present(self.value(thing.as_ref())),
        })
    }

    async fn plan(&mut self, goal: Goal) -> Result<Planned<Ticket>, Failure> {
        let fault = self.call().await;
        self.suffer(fault).await?;
        let (changes, deferred) = self.compare(goal);
        let action = match (goal, &self.seen) {
            _ if self.place.is_none() => StageAction::Deferred,
            _ if changes.is_empty() && deferred.is_empty() => StageAction::None,
            _ if changes.is_empty() => StageAction::Deferred,
            (Goal::Apply, None) => StageAction::Create,
            (Goal::Apply, Some(_)) => StageAction::Update,
            (Goal::Destroy, _) => StageAction::Delete,
        };
        let mut plan = StagePlan::new(self.address.clone(), action);
        for (name, action, value) in &changes {
            let mut change = Change::new(address_of(name), *action);
            let shown = value.clone().map(|value| FieldValue::Known(value.into()));
            change.fields.push(FieldChange::new("value", None, shown));
            plan.changes.push(change);
            let after = value
                .iter()
                .map(|it| PlannedValue::new(None, Value::string(it)));
            plan.facts
                .values
                .extend(after.map(|it| (address_of(name), it)));
        }
        let defer = |name: &String| Deferred {
            address: address_of(name),
            waits_for: Vec::new(),
        };
        plan.deferred = deferred.iter().map(defer).collect();
        if self.keeps_a_state() {
            plan.facts.state = Some(self.state_version());
            let targets = plan.changes.iter().filter(|_| !deferred.is_empty());
            let targets = targets.map(|it| it.address.clone()).collect();
            plan.rounds.push(Round {
                targets,
                reasons: Vec::new(),
                predicted: false,
            });
        }
        let is_settled = changes.iter().all(|(name, ..)| name != "v");
        let server_key = kinds::traits(self.address.kind).place_keys.server.first();
        let place = server_key.zip(self.place.clone()).map(|(server, name)| {
            Place::from([
                ((*server).to_owned(), "fake".to_owned()),
                ("name".to_owned(), name),
            ])
        });
        let is_applicable = !changes.is_empty()
            && (goal == Goal::Destroy || self.wanted.values().all(Option::is_some));
        let ticket = self
            .place
            .clone()
            .filter(|_| is_applicable)
            .map(|place| Ticket {
                write: Write {
                    stage: self.address.clone(),
                    place,
                    goal,
                    changes,
                    empties: false,
                },
                serial: self.seen.as_ref().map(|thing| thing.serial),
                is_last_round: deferred.is_empty(),
            });
        Ok(Planned {
            plan,
            value: self.value(self.seen.as_ref().filter(|_| is_settled)),
            place,
            ticket,
            sends: Default::default(),
        })
    }

    async fn apply(
        &mut self,
        Ticket {
            mut write,
            serial,
            is_last_round,
        }: Ticket,
    ) -> Result<Applied, Failure> {
        let fault = self.call().await;
        if self.seen.as_ref().map(|thing| thing.serial) != serial {
            self.suffer(fault).await?;
            return Err(Diagnostic::error("the plan is stale").into());
        }
        if fault.is_some() {
            write.changes.truncate(write.changes.len().div_ceil(2));
        }
        locked(&self.servers).write(write);
        self.look();
        self.suffer(fault).await?;
        Ok(match is_last_round {
            true => Applied::Done(self.value(self.seen.as_ref())),
            false => Applied::More,
        })
    }

    async fn pin(&mut self) -> Result<bool, Failure> {
        Ok(true)
    }

    async fn prepare(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    async fn basis(&mut self) -> Result<Option<Basis>, Failure> {
        Ok(None)
    }

    /// Only a resource that no apply would have made is known to come from outside.
    async fn drift(&mut self, plan: &StagePlan, _: Option<&Record>) -> Result<DriftCheck, Failure> {
        let strays = plan
            .changes
            .iter()
            .filter(|it| it.address == address_of("stray"));
        let added = |change: &Change| Drift {
            address: change.address.clone(),
            kind: DriftKind::Added,
            fields: Vec::new(),
            note: None,
        };
        Ok(DriftCheck {
            drift: strays.map(added).collect(),
            ..DriftCheck::default()
        })
    }

    async fn shell(&mut self) -> Result<Option<Shell>, Failure> {
        Ok(None)
    }

    async fn recover(&mut self) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    fn occupant(&self) -> Option<Occupant> {
        let marks = vec![self.seen.as_ref()?.id.to_string()];
        Some(Occupant {
            identity: Identity {
                marks,
                ..Identity::default()
            },
            ..Occupant::default()
        })
    }

    fn memos(&self) -> Memos {
        let serial = self.seen.iter().filter(|_| self.keeps_a_state());
        serial
            .map(|thing| (STATE_SERIAL, Some(thing.serial.into())))
            .collect()
    }
}

fn address_of(resource: &str) -> String {
    format!("fake.{resource}")
}

/// A string, or the first of a list of them.
fn text(value: &Value) -> Option<String> {
    match value.expose() {
        View::String(text) => Some(text.to_owned()),
        View::Sequence(words) => text(words.first()?),
        _ => None,
    }
}
