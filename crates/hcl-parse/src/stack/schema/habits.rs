//! What users of Terraform, Terragrunt, Helm and Helmfile write, and what a stack file has instead.

/// The blocks in which the names are written, the names, and the advice. The file itself is `""`.
/// In the advice, `{name}` is the last label of the block that was written.
type Habit = (
    &'static [&'static str],
    &'static [&'static str],
    &'static str,
);

const FILE: &[&str] = &[""];
const TERRAFORM: &[&str] = &["terraform"];
const HELM: &[&str] = &["helm"];
const NOMAD: &[&str] = &["nomad"];
const STAGES: &[&str] = &["terraform", "helm", "nomad", "task"];
const FILE_OR_TERRAFORM: &[&str] = &["", "terraform"];

/// For a `terraform` block that is Terraform's own, and no stage.
pub const MODULE_SETTINGS: &str = "in a stack file, `terraform \"NAME\" { source = \"./FOLDER\" }` is a stage that runs a module; \
    versions and providers stay in the module's own .tf files, and `backend \"TYPE\" { … }` is a block of the stack file itself";

#[rustfmt::skip]
const HABITS: &[Habit] = &[
    // Terraform.
    (FILE, &["module"], "write terraform \"{name}\" { source = … }, a stage with a state of its own, and put the module's variables in its `inputs`"),
    (FILE, &["resource helm_release"], "write helm \"{name}\" { chart = … }, a stage that installs the release itself"),
    (FILE, &["resource nomad_job"], "write nomad \"{name}\" { file = … }, a stage that registers the job itself"),
    (FILE, &["resource null_resource", "resource terraform_data"], "to run a command, write task \"{name}\" { command = [ … ] }; a resource belongs in a Terraform module"),
    (FILE, &["resource", "import", "check", "ephemeral", "action"], "this belongs in a Terraform module, which a `terraform \"NAME\" { source = … }` block then runs"),
    (&["data"], &["terraform_remote_state"], "another stage's output is terraform.NAME.outputs.OUTPUT; for a state outside the stack, write data \"terraform_state\" \"{name}\""),
    (&["data"], &["external"], "write data \"command\" \"{name}\" { command = [ … ] }"),
    (&["data"], &["vault_generic_secret", "vault_kv_secret", "vault_kv_secret_v2"], "write data \"vault\" \"{name}\""),
    (&["data"], &["kubernetes_secret", "kubernetes_secret_v1", "kubernetes_config_map", "kubernetes_config_map_v1"], "write data \"kubernetes\" \"{name}\""),
    (STAGES, &["count"], "use `for_each`, or `enabled` for one or none"),
    (STAGES, &["lifecycle"], "`prevent_destroy = true` is an argument of the stage itself; the other rules belong on a module's resources"),
    (&["terraform", "helm", "nomad"], &["destroy"], "to destroy the stage, give it back its old arguments under the first line `removed \"KIND\" \"NAME\" {`; to protect it, write prevent_destroy = true"),
    (STAGES, &["dynamic"], "only a `provider` block can hold one; write each block out, or build an argument's value with `for`"),
    (STAGES, &["provisioner", "before_hook", "after_hook", "error_hook", "hook", "hooks"], "write task \"NAME\" { command = [ … ] }, and order it with `depends_on`"),
    (STAGES, &["environment", "env_vars"], "environment variables go in `env = { … }`; `-e NAME` chooses the stack's environment"),
    (TERRAFORM, &["variables", "variable", "vars", "var", "values", "input"], "the module's variables go in `inputs = { … }`"),
    (TERRAFORM, &["var_file", "tfvars", "required_var_files", "optional_var_files"], "write var_files = [\"FILE.tfvars\"]"),
    (TERRAFORM, &["path", "dir", "module", "working_dir", "config_path"], "the module's folder is `source`"),
    (TERRAFORM, &["providers"], "write provider \"NAME\" { … }, in this stage or for all stages at the top of the file"),
    (TERRAFORM, &["target", "targets"], "stack works out the -target rounds itself; a `gate` block declares a wait that it cannot see"),
    (FILE_OR_TERRAFORM, &["required_version", "required_providers", "cloud", "terraform_version_constraint"], "this stays in the `terraform` block of the module's own .tf files"),
    (FILE_OR_TERRAFORM, &["remote_state", "backend_config"], "write backend \"TYPE\" { … } with the entries of `config` in it; `stage.id` gives each stage a key of its own, but a state that exists must keep its key"),
    // Terragrunt.
    (FILE, &["generate"], "this belongs in a `terraform` block, or in `defaults \"terraform\"`"),
    (FILE, &["include"], "write stack { include = [\"FILE.hcl\"] }, and put what all stages share in `defaults \"terraform\"`; `stack import terragrunt` translates Terragrunt's files"),
    (FILE, &["inputs"], "this belongs in a `terraform \"NAME\"` block, or for all stages in `defaults \"terraform\"`"),
    (FILE, &["catalog"], "leave it out: each stage names its module in `source`"),
    (FILE, &["unit"], "write terraform \"{name}\" { source = … }, with its values in `inputs`"),
    (FILE, &["feature"], "write variable \"{name}\" { default = … }, and read it as var.{name}"),
    (FILE, &["prevent_destroy"], "this belongs in a stage, or in `defaults \"terraform\"`"),
    (FILE_OR_TERRAFORM, &["dependency"], "leave it out and read terraform.{name}.outputs.OUTPUT: the reference is the dependency"),
    (FILE_OR_TERRAFORM, &["dependencies"], "write depends_on = [terraform.NAME] in the stage that waits"),
    (FILE_OR_TERRAFORM, &["mock_outputs"], "leave it out: an output that does not exist yet is unknown, and the plan says what waits for it"),
    (FILE_OR_TERRAFORM, &["skip", "exclude"], "to leave a stage out of one run, select the others with `--only`; `enabled = false` would destroy it"),
    (FILE_OR_TERRAFORM, &["errors", "retryable_errors", "retry_max_attempts"], "write retry { on = [\"PATTERN\"] } in the stage"),
    (FILE_OR_TERRAFORM, &["terraform_binary"], "write engine = \"tofu\" or \"terraform\", in a stage or in the `stack` block"),
    (FILE_OR_TERRAFORM, &["iam_role"], "add `assume_role` to the `provider` and `backend` blocks"),
    (TERRAFORM, &["extra_arguments"], "use `inputs` for -var, `var_files` for -var-file, and `env` for environment variables"),
    (&["generate"], &["path"], "the block's label is the file's path: generate \"provider.tf\" { contents = … }"),
    (&["generate"], &["if_exists", "disable_signature", "comment_prefix"], "leave it out: the file is never written to the module's folder"),
    // helm_release, and Helmfile.
    (FILE, &["release", "releases", "helm_release", "chart"], "each release is a stage: helm \"NAME\" { chart = … }; `stack import helmfile` translates a helmfile"),
    (FILE, &["repository", "repositories"], "give each `helm` stage the URL as its `repository`"),
    (FILE, &["environments"], "write environment \"NAME\" { variables = { … } } for each"),
    (HELM, &["name", "release_name"], "the release's name is `release`, which defaults to the block's label"),
    (HELM, &["set", "set_list", "set_string", "set_wo", "inputs", "variables"], "the chart's values go in `values`, nested: values = { image = { tag = \"1.2\" } }"),
    (HELM, &["set_sensitive", "secrets"], "put it in `values`, from a sensitive variable or as sensitive(…), and it is masked"),
    (HELM, &["values_file", "value_files", "valueFiles", "var_files"], "write values_files = [\"values.yaml\"]"),
    (HELM, &["source", "path"], "the chart's folder or address is `chart`"),
    (HELM, &["repo", "repo_url"], "the repository's URL is `repository`"),
    (HELM, &["chart_version", "devel"], "write `version`, as in version = \"1.2.3\" or \">0.0.0-0\""),
    (HELM, &["atomic", "cleanup_on_fail"], "write rollback_on_failure = true"),
    (HELM, &["force", "force_update"], "write force_replace = true"),
    (HELM, &["skip_crds", "skipCRDs"], "write crds = \"skip\""),
    (HELM, &["repository_username"], "write `username`"),
    (HELM, &["repository_password"], "write `password`"),
    (HELM, &["kube_context", "kubeContext", "context", "kubeconfig", "kubernetes", "provider"], "declare cluster \"main\" { context = \"NAME\" }, and write cluster = cluster.main here"),
    (HELM, &["needs"], "write depends_on = [helm.NAME]"),
    (HELM, &["installed", "condition"], "write `enabled`; with false, an apply uninstalls the release"),
    (HELM, &["dependency_update", "upgrade_install", "install"], "leave it out: stack does this when it is needed"),
    (HELM, &["reuse_values", "reset_values"], "leave it out: a release gets exactly the values that the stage gives it"),
    (HELM, &["postrender", "post_renderer", "postRenderer"], "a stage runs no post-renderer; put the change in the chart or its values"),
    (HELM, &["max_history"], "write env = { HELM_MAX_HISTORY = \"10\" }"),
    (HELM, &["lint", "verify", "keyring", "description", "replace", "recreate_pods", "disable_webhooks", "disable_crd_hooks", "disable_openapi_validation", "render_subchart_notes", "pass_credentials"], "a stage has no such setting, so leave it out"),
    // nomad_job.
    (NOMAD, &["hcl2", "vars", "variables"], "the jobspec's variables go in `inputs = { … }`"),
    (NOMAD, &["source", "path", "job"], "the jobspec's path is `file`"),
    (NOMAD, &["detach"], "write wait = false not to wait for the job"),
];

/// What to write instead of `name` in a block of the kind `within`. `label` is the last label of
/// what was written.
pub fn advice(within: &str, name: &str, label: Option<&str>) -> Option<String> {
    let (.., advice) = HABITS
        .iter()
        .find(|(blocks, names, _)| blocks.contains(&within) && names.contains(&name))?;
    Some(advice.replace("{name}", label.unwrap_or("NAME")))
}
