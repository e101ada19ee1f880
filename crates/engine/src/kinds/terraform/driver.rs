//! The driver of one stage instance.

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{StageConfig, TerraformConfig, Via};

use super::cli::workdir::Workdir;
use super::cli::{init, stored_state, unsaved};
use super::instance::request::{OtherStates, Request};
use super::operations::apply::{self, Ticket};
use super::operations::{basis, destroy, drift, migrate, pins, provider_settings, round};
use super::pending;
use super::report::{stage_plan, value};
use super::rounds::facts::History;
use super::secrets::sensitivity;
use super::state::origin::{self, Origin};
use crate::failure::{Failure, FailureKind};
use crate::kinds::driver::{
    Applied, Basis, Driver, Memos, Observed, Occupant, Planned, STATE_SERIAL, Shell,
};
use crate::kinds::situation::Situation;
use crate::ledger::{Identity, Record};
use crate::plan::{DriftCheck, Goal, StagePlan};
use crate::step::Step;
use crate::system::paths::relative;
use crate::system::shell::shell_word;

pub(crate) struct Terraform {
    request: Request,
    workdir: Option<Workdir>,
    history: History,
}

impl Terraform {
    pub(crate) fn new(
        step: Step,
        common: &StageConfig,
        config: &TerraformConfig,
        situation: Situation,
    ) -> Self {
        let stack = situation.analysis.context.stack();
        let names = |via: &Via| match (via, config.inputs.value.expose()) {
            (Via::Input(name), _) => vec![name.clone()],
            (_, View::Mapping(inputs)) => inputs.keys().cloned().collect(),
            _ => Vec::new(),
        };
        let request = Request {
            step,
            common: common.clone(),
            config: config.clone(),
            implicit: stack.is_implicit(),
            passthrough: stack.passes_through_to(&common.address.block()),
            stack_file: stack.files().first().map(|file| file.path().to_owned()),
            other_states: match situation.recorded {
                Some(_) => OtherStates::default(),
                None => origin::other_states(common, config, &situation.analysis),
            },
            guessed_inputs: (situation.guesses.as_ref())
                .map(|guesses| guesses.iter().flat_map(names).collect()),
            situation,
        };
        Self {
            request,
            workdir: None,
            history: History::default(),
        }
    }

    /// Leaves `workdir` empty if an argument that says where the state is, or how to reach it, is unknown.
    async fn open(&mut self) -> Result<(), Failure> {
        if self.workdir.is_none() {
            self.workdir = self.locate().await?;
        }
        let Some(workdir) = &self.workdir else {
            return Ok(());
        };
        match Origin::of(&self.request, &workdir.module, &workdir.storage) {
            Some(origin @ Origin::File(_)) if !self.request.situation.migrate_state => {
                Err(origin.left_behind(&self.request, &workdir.storage).into())
            }
            _ => Ok(()),
        }
    }

    async fn locate(&self) -> Result<Option<Workdir>, Failure> {
        let request = &self.request;
        let Some(mut workdir) = Workdir::open(request).await? else {
            return Ok(None);
        };
        let must_ask = workdir.storage.is_resolved_by_init || workdir.storage.unmerged.is_some();
        // No backend is set up from a guess.
        if must_ask && (!workdir.can_run() || request.guessed_inputs.is_some()) {
            return Ok(None);
        }
        stored_state::find_unmerged(request, &mut workdir).await?;
        if workdir.storage.is_resolved_by_init {
            init::ensure(request, &mut workdir).await?;
        }
        stored_state::check_workspace(request, &mut workdir).await?;
        Ok(Some(workdir))
    }
}

async fn plan_round(
    request: &Request,
    workdir: &mut Workdir,
    history: &History,
) -> Result<Planned<Ticket>, Failure> {
    if let Some(file) = pending::awaited_var_file(request, &workdir.module) {
        let mut planned = stage_plan::all_deferred(request, Some(workdir));
        let file = relative(&file, &request.step.shared().root);
        planned.plan.notes = vec![format!("an earlier stage has yet to write {file}")];
        return Ok(planned);
    }
    let mut planned = round::plan(request, workdir, history).await?;
    pending::show(&workdir.module, &mut planned.plan);
    Ok(planned)
}

impl Driver for Terraform {
    type Ticket = Ticket;

    async fn shell(&mut self) -> Result<Option<Shell>, Failure> {
        let Some(mut workdir) = Workdir::open(&self.request).await?.filter(Workdir::can_run) else {
            return Ok(None);
        };
        stored_state::find_unmerged(&self.request, &mut workdir).await?;
        let init_flags = init::by_hand::ensure_or_warn(&self.request, &mut workdir).await?;
        if workdir.is_initialised {
            stored_state::check_workspace(&self.request, &mut workdir).await?;
        }
        self.workdir = Some(workdir);
        self.open().await?;
        let Some(workdir) = &mut self.workdir else {
            return Ok(None);
        };
        if workdir.is_initialised && provider_settings::may_lack_a_provider(&self.request, workdir)
        {
            // The command may be the one that mends the state.
            drop(stored_state::read(&self.request, workdir).await);
        }
        workdir.module.check_providers()?;
        let flags = workdir.module.inputs.flags();
        let flags = Vec::from_iter(flags.iter().map(|it| shell_word(&it.to_string_lossy())));
        let takers = ["apply", "console", "destroy", "import", "plan", "refresh"];
        let command = (workdir
            .command()
            .env_remove("TF_IN_AUTOMATION")
            .env_remove("TF_INPUT"))
        .envs(takers.map(|taker| (format!("TF_CLI_ARGS_{taker}"), flags.join(" "))))
        .env_words("TF_CLI_ARGS_init", init_flags.into_iter())
        .env_changes(&self.request.env_of_all_gates());
        let guard = workdir.hold_to_write("").await?;
        Ok(Some(Shell { command, guard }))
    }

    /// A state's lock is the backend's own, and only `force-unlock` may break it.
    async fn recover(&mut self) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    async fn observe(&mut self) -> Result<Observed, Failure> {
        self.open().await?;
        let Some(workdir) = self.workdir.as_mut().filter(|it| it.can_read_state()) else {
            return Ok(Observed::Unknown);
        };
        let state = stored_state::read(&self.request, workdir).await?;
        let value = value::as_stored(&self.request, &workdir.module, &state);
        Ok(if state.is_empty() {
            Observed::Absent(value)
        } else {
            Observed::Present(value)
        })
    }

    async fn plan(&mut self, goal: Goal) -> Result<Planned<Ticket>, Failure> {
        self.open().await?;
        if let Some(error) =
            (self.workdir.as_ref()).and_then(|workdir| unsaved::left(&self.request, workdir))
        {
            return Err(error.into());
        }
        if let (Some(workdir), Goal::Apply) = (&self.workdir, goal)
            && self.request.situation.skips_refresh
            && round::must_refresh(&self.request, workdir, &self.history)
        {
            self.request.situation.skips_refresh = false;
        }
        let mut planned = match (self.workdir.as_mut(), goal) {
            (Some(workdir), Goal::Destroy) if workdir.can_read_state() => {
                destroy::plan(&self.request, workdir, &self.history).await?
            }
            (Some(workdir), Goal::Apply) if workdir.can_run() => {
                match Origin::of(&self.request, &workdir.module, &workdir.storage)
                    .filter(|_| self.request.situation.migrate_state)
                {
                    Some(origin) => return Ok(migrate::plan(origin, &self.request, workdir)),
                    None => plan_round(&self.request, workdir, &self.history).await?,
                }
            }
            (workdir, _) => stage_plan::all_deferred(&self.request, workdir.as_deref()),
        };
        if let (Some(workdir), Goal::Apply, true) =
            (&self.workdir, goal, self.request.situation.preview)
        {
            pending::add_effects(workdir, &planned.value, &mut planned.plan);
        }
        if let (Some(target), true) = (
            &mut planned.plan.target,
            self.request.situation.skips_refresh,
        ) {
            *target += ", not refreshed";
        }
        if self.request.situation.pins_versions
            && let Some(workdir) = &mut self.workdir
        {
            pins::pin_versions(&self.request, workdir, &mut planned.plan).await?;
        }
        Ok(planned)
    }

    async fn drift(
        &mut self,
        plan: &StagePlan,
        applied: Option<&Record>,
    ) -> Result<DriftCheck, Failure> {
        drift::find(&self.request, self.workdir.as_mut(), plan, applied).await
    }

    async fn apply(&mut self, ticket: Ticket) -> Result<Applied, Failure> {
        match (self.workdir.as_mut(), ticket) {
            (Some(workdir), Ticket::Round(round)) => {
                let is_first = workdir.last_state().is_none_or(|state| state.is_empty())
                    && self.request.situation.recorded_identity.is_none();
                stored_state::check_before_apply(&self.request, workdir).await?;
                let applied = apply::apply(&self.request, workdir, &mut self.history, *round).await;
                if is_first && matches!(&applied, Err(it) if it.kind != FailureKind::Interrupted) {
                    // The ledger needs the state's lineage to record who owns what was built so far.
                    drop(stored_state::read(&self.request, workdir).await);
                }
                applied
            }
            (Some(workdir), Ticket::Migration(origin)) => {
                migrate::apply(&origin, &self.request, workdir).await?;
                self.request.situation.recorded = Some(workdir.storage.place.clone());
                Ok(Applied::More)
            }
            (_, Ticket::PlanAgain) => Ok(Applied::More),
            (None, _) => Ok(Applied::Done(Value::unknown())),
        }
    }

    async fn pin(&mut self) -> Result<bool, Failure> {
        init::lock::pin(&mut self.request).await
    }

    async fn prepare(&mut self) -> Result<(), Failure> {
        match Workdir::open(&self.request).await?.filter(Workdir::can_run) {
            Some(mut workdir) => init::speculatively(&self.request, &mut workdir).await,
            None => Ok(()),
        }
    }

    fn occupant(&self) -> Option<Occupant> {
        let workdir = self.workdir.as_ref()?;
        let state = workdir.last_state().filter(|state| !state.is_empty())?;
        Some(Occupant {
            identity: Identity {
                marks: vec![state.lineage().to_owned()],
                ..Identity::default()
            },
            is_where_recorded: workdir.storage.is_where_recorded,
            ..Occupant::default()
        })
    }

    async fn basis(&mut self) -> Result<Option<Basis>, Failure> {
        self.open().await?;
        match &self.workdir {
            Some(workdir) => basis::of(&self.request, workdir).await,
            None => Ok(None),
        }
    }

    fn memos(&self) -> Memos {
        let Some(workdir) = &self.workdir else {
            return Vec::new();
        };
        let settings = workdir.storage.settings.as_ref();
        let settings = settings.and_then(|it| serde_json::to_value(it).ok());
        let mut all = vec![(origin::BACKEND, settings)];
        // A stage that was only read may lack its child modules, and with them some of its providers.
        if workdir.is_initialised || workdir.module.unread_parts().next().is_none() {
            all.extend(provider_settings::memo(&self.request, workdir));
        }
        all.extend(sensitivity::memo(&workdir.module));
        let serial = workdir.last_state().map(|state| state.serial().into());
        all.extend(serial.map(|serial| (STATE_SERIAL, Some(serial))));
        all
    }
}
