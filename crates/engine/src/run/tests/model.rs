//! A random stack file, as its author means it, and the edits that an author makes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use fastrand::Rng;
use stack_hcl_parse::stack::StageAddress;

/// A stage's position in the model. It outlasts a rename.
pub(super) type Id = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Presence {
    Live,
    Disabled,
    /// Its block was deleted.
    Orphan,
    Removed {
        destroy: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Keys {
    None,
    Fixed(BTreeSet<&'static str>),
    /// The `keys` output of another stage.
    From(Id),
}

/// How a stage reads one before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Link {
    DependsOn,
    /// Its token, in a resource with a name that starts so.
    Token(&'static str),
}

#[derive(Clone, Debug)]
pub(super) struct Stage {
    /// It keeps a state and has outputs. The others are releases.
    pub is_module: bool,
    pub presence: Presence,
    pub keys: Keys,
    pub links: BTreeMap<Id, Link>,
    pub v: u32,
    pub has_two_rounds: bool,
    /// By mistake, both environments have the same place.
    pub shares_its_place: bool,
    pub prevent_destroy: bool,
    was_ever_guarded: bool,
    /// How often it was renamed, each time with a `moved` block.
    renames: usize,
    pub slip: Option<Slip>,
}

/// An edit that would build the stage a second time, or give its place a second owner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Slip {
    OtherPlace,
    RenamedWithoutMoved,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Model {
    pub stages: Vec<Stage>,
}

impl Model {
    pub(super) fn random(rng: &mut Rng) -> Self {
        let mut model = Self::default();
        let stages = [1, 1, 1, 2, 2, 2, 2, 3][rng.usize(..8)];
        (0..stages).for_each(|_| model.add_stage(rng));
        model
    }

    fn add_stage(&mut self, rng: &mut Rng) {
        let mut keys = match rng.u8(..5) {
            0 => Keys::Fixed(["a", "b"].into()),
            _ => Keys::None,
        };
        let mut links = BTreeMap::new();
        for (id, before) in self.stages.iter().enumerate() {
            if before.presence != Presence::Live || rng.u8(..3) == 0 {
                continue;
            }
            let choice = if before.is_module && before.keys == Keys::None {
                rng.u8(..5)
            } else {
                0
            };
            if choice == 1 {
                keys = Keys::From(id);
            }
            links.insert(
                id,
                match choice {
                    0 | 1 => Link::DependsOn,
                    2 => Link::Token("disk"),
                    _ => Link::Token("from"),
                },
            );
        }
        let is_module = rng.u8(..3) > 0;
        self.stages.push(Stage {
            is_module,
            presence: Presence::Live,
            keys,
            links,
            v: rng.u32(..2),
            has_two_rounds: is_module && rng.u8(..4) == 0,
            shares_its_place: rng.u8(..6) == 0,
            prevent_destroy: false,
            was_ever_guarded: false,
            renames: 0,
            slip: None,
        });
    }

    /// Makes one edit that leaves the file valid.
    pub(super) fn edit(&mut self, rng: &mut Rng) {
        let id = rng.usize(..self.stages.len());
        let stage = &mut self.stages[id];
        let removed = Presence::Removed {
            destroy: rng.u8(..3) > 0,
        };
        match (stage.presence, rng.u8(..12)) {
            (Presence::Disabled, 0..6) => stage.presence = Presence::Live,
            (Presence::Orphan, 0..8) => stage.presence = removed,
            (Presence::Live, 0) if stage.keys == Keys::None => {
                self.take_away(id, Presence::Disabled)
            }
            (Presence::Live, 1) if stage.renames == 0 && !stage.was_ever_guarded => {
                self.take_away(id, Presence::Orphan)
            }
            (Presence::Live, 2 | 3) if !stage.was_ever_guarded => self.take_away(id, removed),
            (Presence::Live, 4 | 5) => stage.renames += 1,
            (Presence::Live, 6) => {
                stage.prevent_destroy = !stage.prevent_destroy;
                stage.was_ever_guarded = true;
            }
            (Presence::Live, 7..11) => match &mut stage.keys {
                Keys::Fixed(keys) if rng.bool() => {
                    *keys = &*keys ^ &[["a", "b"][rng.usize(..2)]].into()
                }
                _ => stage.v += 1,
            },
            _ => self.add_stage(rng),
        }
    }

    /// A block that is gone keeps its links, as the ledger does. The others must stop reading `id`.
    fn take_away(&mut self, id: Id, presence: Presence) {
        self.stages[id].presence = presence;
        for stage in &mut self.stages {
            let is_declared = matches!(stage.presence, Presence::Live | Presence::Disabled);
            if is_declared {
                stage.links.remove(&id);
            }
            if matches!(stage.keys, Keys::From(source) if source == id || !is_declared) {
                stage.keys = Keys::Fixed(["a", "b"].into());
            }
        }
    }

    /// Does what the errors of an apply would advise.
    pub(super) fn lift_every_guard(&mut self) {
        for stage in &mut self.stages {
            stage.prevent_destroy = false;
            if stage.presence == Presence::Orphan {
                stage.presence = Presence::Removed { destroy: true };
            }
        }
    }

    /// Such as `helm.s2_0`.
    pub(super) fn name(&self, id: Id) -> String {
        let stage = &self.stages[id];
        let is_slip = stage.slip == Some(Slip::RenamedWithoutMoved);
        self.name_at(id, stage.renames + usize::from(is_slip))
    }

    fn name_at(&self, id: Id, renames: usize) -> String {
        let kind = if self.stages[id].is_module {
            "terraform"
        } else {
            "helm"
        };
        format!("{kind}.s{id}_{renames}")
    }

    pub(super) fn id_of(address: &StageAddress) -> Id {
        let (id, _) = address
            .name
            .trim_start_matches('s')
            .split_once('_')
            .unwrap();
        id.parse().unwrap()
    }

    pub(super) fn place(&self, id: Id, key: Option<&str>, environment: &str) -> String {
        let stage = &self.stages[id];
        let environment = if stage.shares_its_place {
            "both"
        } else {
            environment
        };
        let slip = if stage.slip == Some(Slip::OtherPlace) {
            "x"
        } else {
            ""
        };
        format!("p{id}{slip}{}-{environment}", key.unwrap_or_default())
    }

    /// `id`, and the stages that it reads, however indirectly.
    pub(super) fn with_dependencies(&self, id: Id) -> BTreeSet<Id> {
        let before = self.stages[id].links.keys();
        before
            .flat_map(|before| self.with_dependencies(*before))
            .chain([id])
            .collect()
    }

    pub(super) fn text(&self) -> String {
        let present =
            (0..self.stages.len()).filter(|id| self.stages[*id].presence != Presence::Orphan);
        present.map(|id| self.block(id)).collect()
    }

    fn block(&self, id: Id) -> String {
        let (stage, name) = (&self.stages[id], self.name(id));
        let (kind, label) = name.split_once('.').unwrap();
        let mut lines = Vec::new();
        let mut text = match stage.presence {
            Presence::Removed { destroy } => {
                lines.push(format!("destroy = {destroy}"));
                format!("removed \"{kind}\" \"{label}\" {{\n")
            }
            _ => format!("{kind} \"{label}\" {{\n"),
        };
        let key = (stage.keys != Keys::None).then_some("${each.key}");
        let place = self.place(id, key, "${stack.environment}");
        lines.push(match stage.is_module {
            true => format!("source = \"git::https://example.com/m.git\"\nworkspace = \"{place}\""),
            false => format!("chart = \"oci://example.com/c\"\nrelease = \"{place}\""),
        });
        match &stage.keys {
            Keys::None => {}
            Keys::Fixed(keys) => {
                lines.push(format!("for_each = toset({:?})", Vec::from_iter(keys)))
            }
            Keys::From(source) => lines.push(format!(
                "for_each = toset({}.outputs.keys)",
                self.name(*source)
            )),
        }
        if matches!(stage.presence, Presence::Live | Presence::Disabled) {
            lines.extend(self.contents(stage));
        }
        lines
            .iter()
            .for_each(|line| writeln!(text, "{line}").unwrap());
        text += "}\n";
        for rename in 0..stage.renames {
            let (from, to) = (self.name_at(id, rename), self.name_at(id, rename + 1));
            writeln!(text, "moved {{\nfrom = {from}\nto = {to}\n}}").unwrap();
        }
        text
    }

    fn contents(&self, stage: &Stage) -> Vec<String> {
        let (mut resources, mut waits) = (vec![format!("v = \"{}\"", stage.v)], Vec::new());
        resources.extend(stage.has_two_rounds.then(|| "late = \"1\"".to_owned()));
        for (before, link) in &stage.links {
            match link {
                Link::DependsOn => waits.push(self.name(*before)),
                Link::Token(prefix) => resources.push(format!(
                    "{prefix}{before} = {}.outputs.token",
                    self.name(*before)
                )),
            }
        }
        let argument = if stage.is_module { "inputs" } else { "values" };
        let lines = [
            Some(format!("{argument} = {{ {} }}", resources.join(", "))),
            (!waits.is_empty()).then(|| format!("depends_on = [{}]", waits.join(", "))),
            (stage.presence == Presence::Disabled).then(|| "enabled = false".to_owned()),
            stage
                .prevent_destroy
                .then(|| "prevent_destroy = true".to_owned()),
        ];
        lines.into_iter().flatten().collect()
    }
}
