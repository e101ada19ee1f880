//! A stage's first plan in a walk: one that was made earlier and still holds, or else a new one.

use std::time::{Duration, Instant};

use stack_hcl_parse::eval::Value;

use super::holder::AnyDriver;
use super::stage::StageWork;
use crate::failure::Failure;
use crate::kinds::Planned;
use crate::plan::Goal;
use crate::sources::Inventory;
use crate::step::Step;
use crate::system::sync::locked;

/// How long a preview's plans and readings are used. The tokens inside them may last only 15 minutes.
pub(super) const FRESH_FOR: Duration = Duration::from_secs(300);

/// A plan, with the driver that can apply it.
pub(super) struct Earlier {
    pub arguments: Value,
    pub goal: Goal,
    pub driver: Box<dyn AnyDriver>,
    pub planned: Planned<()>,
    pub at: Instant,
    /// The stage's files, as they were before the plan.
    pub inventory: Option<Inventory>,
}

impl Earlier {
    pub(super) fn is_fresh(&self) -> bool {
        self.at.elapsed() < FRESH_FOR
    }
}

impl StageWork {
    pub(super) async fn first_plan(&mut self, step: Step) -> Result<Earlier, Failure> {
        let guessed = self.take_head_start().await;
        if let Some(previewed) = self.take_preview() {
            return Ok(previewed);
        }
        if let Some(guessed) = guessed {
            let planned = self
                .complete(Ok(guessed.planned), guessed.driver.occupant())
                .await?;
            return Ok(Earlier { planned, ..guessed });
        }
        let mut driver = self.driver(step);
        let inventory = self.inventory().await;
        let planned = match self
            .skip_if_untouched(&mut *driver, inventory.as_ref())
            .await?
        {
            Some(skipped) => Ok(skipped),
            None => driver.plan(self.goal).await,
        };
        Ok(Earlier {
            planned: self.complete(planned, driver.occupant()).await?,
            arguments: self.config.arguments.clone(),
            goal: self.goal,
            driver,
            at: Instant::now(),
            inventory,
        })
    }

    /// Keeps a preview's plan for the apply, if it can be applied as it is.
    pub(super) fn keep_preview(&self, previewed: Earlier) {
        let Planned { plan, ticket, .. } = &previewed.planned;
        // A destroy's preview lists all of its rounds at once, so its ticket is not the first one's.
        let complete = (ticket.is_some() && self.goal == Goal::Apply) || !plan.action.is_pending();
        if complete && self.wake.pending.is_empty() && self.can_use_an_earlier_plan() {
            locked(&self.run.previews).insert(self.config.address.clone(), previewed);
        }
    }

    pub(super) fn can_use_an_earlier_plan(&self) -> bool {
        let address = &self.config.address;
        self.config.timeout.is_none()
            && !self.interleaved
            && self.run.recorded_as(address) == *address
    }

    fn take_preview(&self) -> Option<Earlier> {
        if self.scope.preview {
            return None;
        }
        let previewed = locked(&self.run.previews).remove(&self.config.address)?;
        let same = previewed.goal == self.goal && previewed.arguments == self.config.arguments;
        (same && self.wake.pending.is_empty() && previewed.is_fresh()).then_some(previewed)
    }
}
