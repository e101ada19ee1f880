//! What a release's past means for a new plan.

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;

use crate::kinds::helm::chart::Chart;
use crate::kinds::helm::history::{Condition, History};
use crate::kinds::helm::ownership;
use crate::kinds::helm::site::Site;
use crate::kinds::helm::yaml::text;
use crate::kinds::helm::{Helm, values};

/// Refuses a release that is not ours to change, and says what is unusual about one that is.
pub(super) fn admit(
    helm: &Helm,
    site: &Site,
    chart: &Chart,
    history: &History,
) -> Result<Vec<String>, Diagnostic> {
    let (latest, release) = (&history.latest, &site.release);
    let mut notes = Vec::new();
    if !ownership::is_recorded(helm) {
        ownership::objection(helm, site, chart, history).map_or(Ok(()), Err)?;
        notes.push(format!(
            "adopts the existing release {release} at revision {}",
            latest.number
        ));
    }
    let (number, status) = (latest.number, latest.status());
    let ours =
        helm.situation.interrupted_before && helm.memo().revision.is_none_or(|ours| ours == number);
    match latest.condition() {
        Condition::Deployed => {}
        Condition::Failed => notes.push(format!(
            "revision {number} failed, so the release is applied again"
        )),
        Condition::Pending if ours => {
            notes.push(format!("an interrupted run left revision {number} {status}; it is recovered and applied again"));
        }
        Condition::Pending => {
            let since = text(&latest.release["info"]["last_deployed"]);
            return Err(Diagnostic::error(format!("release {release} in {} is {status}", site.namespace))
                .at(&helm.common.span, "")
                .with_detail(format!("revision {number} was begun at {since}: a Helm is still at work on it, or was killed"))
                .with_help("wait for it to finish; if you are sure that none is running, run `stack unlock`"));
        }
    }
    Ok(notes)
}

/// A secret that has been rotated or dropped is still in the release.
pub(in crate::kinds::helm) fn hide_old_secrets(helm: &Helm, history: &History) {
    let mut pointers = helm.memo().sensitive;
    values::sensitive_pointers(&helm.config.values.value, "", &mut pointers);
    for revision in [history.baseline(), &history.latest] {
        for old in pointers
            .iter()
            .filter_map(|pointer| revision.release["config"].pointer(pointer))
        {
            helm.step
                .secrets()
                .add_value(&Value::from_json(old).sensitive());
        }
    }
}
