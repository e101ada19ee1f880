//! Other tools' flags.

/// Each is spelt as its tool's manual has it.
#[rustfmt::skip]
pub(super) const FLAGS: &[(&[&str], &str)] = &[
    (&["-target"], "stack works out the -target rounds itself, and `--only PATTERN` selects whole stages; for one resource, run `stack exec STAGE -- terraform plan -target=VALUE`, or the same with apply"),
    (&["-target-file", "-exclude", "-exclude-file"], "stack works out the -target rounds itself, and `--only PATTERN` selects whole stages; for a part of one, give Terraform the flag in `stack exec STAGE -- terraform plan`"),
    (&["-refresh-only"], "run `stack drift` to see what was changed outside; `stack exec STAGE -- terraform apply -refresh-only` stores it"),
    (&["-upgrade"], "run `stack lock --upgrade`"),
    (&["-generate-config-out"], "run `stack exec STAGE -- terraform plan -generate-config-out=VALUE`"),
    (&["-lock"], "a run always locks; `--lock-timeout 5m` waits for another run's lock"),
    (&["-state", "-state-out", "-backup"], "a stage's `backend` says where its state is"),
    (&["-backend-config"], "put the backend's arguments in a `backend` block in stack.hcl"),
    (&["-reconfigure", "-force-copy"], "`stack plan` notices that a backend has changed, and `stack apply --migrate-state` moves the state"),
    (&["-backend", "-get", "-lockfile", "-plugin-dir"], "`stack plan` runs Terraform's init itself; give that flags in the stage's `env`, as TF_CLI_ARGS_init. `stack validate` needs no backend"),
    (&["-diff", "-write", "-list"], "`stack fmt --check` lists the files that would change, and changes none"),
    (&["-compact-warnings", "-concise", "--quiet", "-q", "--hide-notes", "--suppress-secrets", "--suppress-diff"], "leave it out: the output is short and masks secrets, and `-v` shows more"),
    (&["-force", "--yes", "-y", "--non-interactive", "--terragrunt-non-interactive"], "to apply or destroy without a question, pass `--auto-approve`"),
    (&["--dry-run"], "run `stack plan`, or `stack plan --destroy`"),
    (&["--all", "-a", "-A", "--all-namespaces"], "leave it out: a command acts on every stage unless `--only` selects some"),
    (&["--working-dir", "--terragrunt-working-dir"], "pass `-C VALUE`"),
    (&["--filter", "--queue-include-dir", "--queue-exclude-dir", "--terragrunt-include-dir", "--terragrunt-exclude-dir"], "select stages with `--only PATTERN`, `--label NAME` or `--since GIT_REF`"),
    (&["--selector", "-l"], "pass `--label VALUE` for the stages that have it in `labels`, or `--only STAGE` for one"),
    (&["--include-needs", "--include-transitive-needs", "--queue-include-external"], "pass `--with-dependencies` beside `--only`"),
    (&["--environment", "--workspace"], "pass `-e VALUE`"),
    (&["--concurrency"], "pass `--parallelism VALUE`"),
    (&["--debug", "--log-level"], "pass `-v`"),
    (&["--output", "-o"], "pass `--json`"),
    (&["--set", "--set-string", "--set-json", "--set-file", "--set-literal", "--state-values-set"], "a chart's values are the stage's `values`; have that read a variable, and set the variable with `--var NAME=…`"),
    (&["--values", "--state-values-file"], "name a chart's values file in the stage's `values_files`; `--var-file FILE` sets the stack's variables"),
    (&["--namespace", "-n", "--create-namespace"], "set `namespace` in the stage's block; it is created if it is missing"),
    (&["--kube-context", "--kubeconfig"], "declare a `cluster` block with a `context` or `kubeconfig`, and name it in the stage's `cluster`"),
    (&["--atomic", "--rollback-on-failure", "--cleanup-on-fail"], "set `rollback_on_failure = true` in the stage's block"),
    (&["--wait", "--wait-for-jobs", "--timeout", "--take-ownership", "--force-replace"], "this is an argument in the stage's block, with `_` for `-`"),
    (&["--skip-crds"], "set `crds = \"skip\"` in the stage's block"),
    (&["--install", "-i", "--interactive", "--dependency-update", "--skip-deps", "--reuse-values", "--reset-values"], "leave it out: an apply asks, fetches what it needs, and installs or upgrades with the values in the stack file"),
];

/// The answer for a flag, which is named without its dashes.
pub(crate) fn of_flag(name: &str) -> Option<&'static str> {
    let has_it = |flags: &[&str]| flags.iter().any(|it| it.trim_start_matches('-') == name);
    let (_, answer) = FLAGS.iter().find(|(flags, _)| has_it(flags))?;
    Some(answer)
}
