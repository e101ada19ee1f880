//! How a release is installed. Each key is carried over, needs nothing, or is listed.

use serde_json::Value as Json;

use super::reader::Reader;
use crate::commands::import::helmfile::render::hook_message;
use crate::system::json::items;

/// These are read elsewhere.
const READ: &str = "name namespace chart version kubeContext repository helmDefaults labels needs \
    installed condition hooks values valuesTemplate valuesPathPrefix secrets set setString \
    setTemplate env missingFileHandler wait waitForJobs timeout atomic force createNamespace \
    skipCRDs takeOwnership plainHttp";

/// These change nothing that a sync installs.
const NEEDLESS: &str = "description disableValidation disableValidationOnInstall diffArgs \
    suppressDiff suppressOutputLineRegex disableAutoDetectedKubeVersionForDiff skipDeps \
    skipRefresh missingFileHandlerConfig unitTests apiVersions kubeVersion inherit waitRetries";

pub(super) fn read(reader: &mut Reader<'_>) {
    let spec = &reader.release.spec;
    let setting = |key: &str| spec.get(key).unwrap_or(&spec["helmDefaults"][key]);
    let is_on = |key: &str| *setting(key) == true;
    // Helm waits for a release that it may have to roll back.
    reader.set("wait", is_on("wait") || is_on("atomic"));
    reader.set("wait_for_jobs", is_on("waitForJobs"));
    reader.set("rollback_on_failure", is_on("atomic"));
    reader.set("force_replace", is_on("force"));
    reader.set("create_namespace", *setting("createNamespace") != false);
    reader.set("take_ownership", is_on("takeOwnership"));
    reader.set("crds", if is_on("skipCRDs") { "skip" } else { "create" });
    reader.set(
        "plain_http",
        is_on("plainHttp") || spec["repository"]["plainHttp"] == true,
    );
    let seconds = setting("timeout").as_u64().filter(|it| *it > 0);
    let timeout = seconds.map(|it| match it % 60 {
        0 => format!("{}m", it / 60),
        _ => format!("{it}s"),
    });
    reader.set("timeout", timeout);

    for hook in items(&spec["hooks"]) {
        reader.gap("hooks", hook_message(hook));
    }
    let keys = [spec, &spec["helmDefaults"]]
        .into_iter()
        .filter_map(Json::as_object);
    for key in keys.flat_map(|it| it.keys()) {
        let is_known = [READ, NEEDLESS]
            .iter()
            .any(|all| all.split(' ').any(|it| it == key));
        let value = setting(key);
        let is_off = value.is_null() || *value == false || *value == 0 || *value == "";
        if !is_known && !is_off {
            reader.gap(
                key,
                format!("a stage has nothing like `{key}`{}", advice(key)),
            );
        }
    }
}

fn advice(key: &str) -> &'static str {
    match key {
        "jsonPatches"
        | "strategicMergePatches"
        | "transformers"
        | "postRenderer"
        | "forceNamespace" => ", so the chart's objects come out unpatched; do not apply that",
        "dependencies" => "; give each of those charts a stage, or add them to a chart of your own",
        "cleanupOnFail" => "; `rollback_on_failure` undoes all of a failed upgrade",
        "historyMax" => "; set HELM_MAX_HISTORY in the stage's `env`",
        "devel" => "; pin the `version`",
        _ => "",
    }
}
