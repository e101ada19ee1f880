//! Every root in `cases/` converges with no stack file, in no more applies than a person needs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use stack_e2e::{Engine, Test, wait_until};
use walkdir::WalkDir;

/// Needs a `gate` block, so it is tested with those.
const NEEDS_A_GATE: &str = "04-provider-static-no-signal";

/// One test for each case and engine: `CASE: [engines of the default tier] [of the full tier]`.
/// The first list cannot be empty, so CI runs every case.
macro_rules! cases {
    ($($case:ident: [$($quick:ident),+] [$($slow:ident),*])*) => {
        const TESTED: &[(&str, &[&str])] =
            &[$((stringify!($case), &[$(stringify!($quick),)* $(stringify!($slow),)*])),*];
        $(mod $case {
            $(#[test]
            fn $quick() {
                super::converges(stringify!($case), stringify!($quick));
            })*
            $(#[test]
            #[ignore = "full tier"]
            fn $slow() {
                super::converges(stringify!($case), stringify!($slow));
            })*
        })*
    };
}

cases! {
    c01_provider_computed_resource_only: [terraform] [tofu, old_terraform]
    c02_provider_computed_data: [terraform] [tofu, old_terraform]
    c03_provider_static_depends_on: [terraform] [tofu, old_terraform]
    c05_provider_known_argument: [terraform] [tofu, old_terraform]
    c06_provider_module_local_data: [terraform] [tofu, old_terraform]
    c07_provider_alias_into_child: [tofu] [terraform, old_terraform]
    c08_provider_in_legacy_child: [terraform] [tofu, old_terraform]
    c09_count_resource: [terraform] [tofu, old_terraform]
    c10_for_each_resource: [terraform] [tofu, old_terraform]
    c11_count_for_each_data: [terraform] [tofu, old_terraform]
    c12_count_for_each_module: [terraform] [tofu, old_terraform]
    c13_control_known_keys_unknown_values: [terraform, tofu] [old_terraform]
    c14_chain_three_deep: [terraform] [tofu, old_terraform]
    c15_two_independent_chains: [terraform] [tofu, old_terraform]
    c16_deferred_data_feeds_count: [terraform] [tofu, old_terraform]
    c17_deferred_data_feeds_provider: [terraform] [tofu, old_terraform]
    c18_crd_by_manifest: [terraform] [tofu, old_terraform]
    c19_crd_by_helm: [terraform] [tofu, old_terraform]
    c20_cluster_crd_resource: [terraform] [tofu, old_terraform]
    c21_import_unknown_id: [terraform] [tofu]
    c22_ephemeral_feeds_provider: [terraform] [tofu]
    c23_tofu_provider_for_each: [tofu] []
    c24_tf_json: [terraform] [tofu, old_terraform]
    c25_override_moves_the_edge: [terraform] [tofu, old_terraform]
    c26_control_known_argument: [terraform] [tofu, old_terraform]
    c27_count_inside_keyed_module: [tofu] [terraform, old_terraform]
    c28_module_depends_on_defers_data: [terraform] [tofu, old_terraform]
    c29_count_not_null_refinement: [terraform] [tofu, old_terraform]
    c30_vault_data_feeds_for_each: [terraform] [tofu, old_terraform]
    c31_unknown_module_then_inner_count: [terraform] [tofu, old_terraform]
    c32_control_provider_from_plain_data: [terraform] [tofu, old_terraform]
    c33_data_read_early_through_local: [terraform] [tofu, old_terraform]
}

type Rounds = Vec<Vec<String>>;

/// `cases/README.md` explains the fields.
#[derive(Deserialize)]
struct Expected {
    engines: Vec<String>,
    rounds: Rounds,
    #[serde(default)]
    rounds_by_engine: BTreeMap<String, Rounds>,
    one_more_apply: Option<String>,
    #[serde(default)]
    needs_api_server: bool,
}

impl Expected {
    fn of(folder: &str) -> Self {
        let text = fs::read_to_string(cases_dir().join(folder).join("expected.json"));
        serde_json::from_str(&text.unwrap()).unwrap()
    }

    fn most_applies(&self, engine: Engine) -> usize {
        let rounds = self.rounds_by_engine.get(engine.name());
        rounds.unwrap_or(&self.rounds).len() + usize::from(self.one_more_apply.is_some())
    }
}

fn converges(case: &str, engine: &str) {
    let (folder, engine) = (folder_of(case), engine_of(engine));
    let expected = Expected::of(&folder);
    let t = Test::isolated().with_engine(engine);
    t.copy(&format!("cases/{folder}"), ".");
    let sources = terraform_files(t.dir());
    let api_server = expected
        .needs_api_server
        .then(|| t.start_kubernetes(16443, "lab"));

    t.apply();
    let applies = t.applies();
    let most = expected.most_applies(engine);
    assert!(
        applies.len() <= most,
        "more than {most} applies: {applies:?}"
    );
    // With a limit of one, as the controls have, this also says that nothing was targeted.
    assert_eq!(
        applies.last(),
        Some(&vec![]),
        "the last apply is untargeted"
    );
    let other_program = t.calls().into_iter().find(|call| {
        matches!(call.subcommand(), "plan" | "apply") && call.program != engine.program()
    });
    assert!(other_program.is_none(), "{other_program:?}");
    assert_eq!(terraform_files(t.dir()), sources, "the module is unchanged");

    t.terraform(".", &["init"]).success();
    t.terraform(".", &["plan", "-detailed-exitcode"]).success();
    assert_ne!(resources_in_state(&t), 0);

    t.destroy();
    assert_eq!(resources_in_state(&t), 0);
    assert_eq!(terraform_files(t.dir()), sources, "the module is unchanged");
    drop(api_server);
    wait_until("the case's servers to end", || t.processes().is_empty());
}

#[test]
fn every_case_is_tested_on_every_engine_that_it_lists() {
    let mut listed = BTreeMap::new();
    for entry in fs::read_dir(cases_dir()).unwrap().map(Result::unwrap) {
        let folder = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() && folder != NEEDS_A_GATE {
            let mut engines = Expected::of(&folder).engines;
            engines.sort();
            listed.insert(folder, engines);
        }
    }
    let tested = TESTED.iter().map(|(case, engines)| {
        let mut engines: Vec<_> = engines
            .iter()
            .map(|e| engine_of(e).name().to_owned())
            .collect();
        engines.sort();
        (folder_of(case), engines)
    });
    assert_eq!(tested.collect::<BTreeMap<_, _>>(), listed);
}

fn cases_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")
}

fn folder_of(case: &str) -> String {
    case.strip_prefix('c').unwrap().replace('_', "-")
}

fn engine_of(test_name: &str) -> Engine {
    match test_name {
        "old_terraform" => Engine::OldTerraform,
        name => name.parse().unwrap(),
    }
}

fn resources_in_state(t: &Test) -> usize {
    let state: serde_json::Value = serde_json::from_str(&t.read("terraform.tfstate")).unwrap();
    state["resources"].as_array().unwrap().len()
}

/// The text of every configuration file, outside the working folders.
fn terraform_files(dir: &Path) -> BTreeMap<PathBuf, String> {
    let is_source = |path: &PathBuf| {
        let name = path.to_string_lossy();
        let is_working_file = path
            .iter()
            .any(|part| part == ".stack" || part == ".terraform");
        !is_working_file && (name.ends_with(".tf") || name.ends_with(".tf.json"))
    };
    let entries = WalkDir::new(dir).into_iter().flatten();
    let paths = entries
        .map(|entry| entry.path().to_owned())
        .filter(is_source);
    paths
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}
