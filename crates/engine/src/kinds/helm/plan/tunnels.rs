//! A tunnel's address among the values never counts as a change.

use serde_json::Value as Json;

use crate::kinds::helm::instance::Helm;

/// The open tunnels whose addresses are among the stage's values, in the order of the values.
pub(crate) fn tunnels_in_values(helm: &Helm) -> Vec<String> {
    let values = helm.config.values.value.expose_json();
    let values = values.unwrap_or_default().to_string();
    let mut used: Vec<_> = (helm.situation.tunnels.iter())
        .filter_map(|tunnel| Some((values.find(tunnel)?, tunnel)))
        .collect();
    used.sort();
    used.into_iter().map(|(_, tunnel)| tunnel.clone()).collect()
}

/// Each tunnel's address at the last apply and now, where the two differ.
pub(super) fn tunnel_moves(helm: &Helm) -> Vec<(String, String)> {
    let pairs = helm.memo().tunnels.into_iter().zip(tunnels_in_values(helm));
    pairs.filter(|(old, new)| old != new).collect()
}

/// `json` with each old address replaced by the new one.
pub(super) fn with_moved_tunnels(json: &Json, moves: &[(String, String)]) -> Json {
    if moves.is_empty() {
        return json.clone();
    }
    let text = moves
        .iter()
        .fold(json.to_string(), |text, (old, new)| text.replace(old, new));
    serde_json::from_str(&text).unwrap_or_else(|_| json.clone())
}
