//! Other tools' commands.

use stack_hcl_parse::stack::StageKind;

use self::Tool::{Helm, Helmfile, Terraform, Terragrunt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tool {
    Terraform,
    Terragrunt,
    Helm,
    Helmfile,
}

impl Tool {
    pub const ALL: [Self; 4] = [Terraform, Terragrunt, Helm, Helmfile];

    pub fn program(self) -> &'static str {
        match self {
            Terraform => "terraform",
            Terragrunt => "terragrunt",
            Helm => "helm",
            Helmfile => "helmfile",
        }
    }

    /// The kind of stage that takes its place.
    pub fn kind(self) -> StageKind {
        match self {
            Terraform | Terragrunt => StageKind::Terraform,
            Helm | Helmfile => StageKind::Helm,
        }
    }
}

pub(crate) struct CommandHabit {
    pub tool: Tool,
    /// Each is a command, or a command and its subcommand.
    pub names: &'static [&'static str],
    pub answer: &'static str,
}

const fn habit(tool: Tool, names: &'static [&'static str], answer: &'static str) -> CommandHabit {
    CommandHabit {
        tool,
        names,
        answer,
    }
}

#[rustfmt::skip]
pub(crate) const COMMANDS: &[CommandHabit] = &[
    habit(Terraform, &["init", "get"], "run `stack plan`, which installs modules and providers when it needs them"),
    habit(Terraform, &["plan", "preview"], "run `stack plan`"),
    habit(Terraform, &["apply", "up", "deploy"], "run `stack apply`"),
    habit(Terraform, &["destroy", "down"], "run `stack destroy`"),
    habit(Terraform, &["validate"], "run `stack validate`"),
    habit(Terraform, &["output", "outputs"], "run `stack output`"),
    habit(Terraform, &["graph"], "run `stack graph` for the stages, or `stack rounds` for the order inside each"),
    habit(Terraform, &["fmt"], "run `stack fmt` for the stack's files; `terraform fmt` still formats a module"),
    habit(Terraform, &["refresh"], "run `stack drift` to see what was changed outside; `stack exec STAGE -- terraform apply -refresh-only` stores it"),
    habit(Terraform, &["taint"], "run `stack apply --replace STAGE:VALUE`"),
    habit(Terraform, &["show"], "run `stack exec STAGE -- terraform show` for a state; a plan is shown as it is made, and `stack plan --json` prints it for scripts"),
    habit(Terraform, &["state", "import", "untaint", "console", "providers", "modules", "metadata", "query", "test"], "run `stack exec STAGE -- terraform COMMAND`"),
    habit(Terraform, &["providers lock"], "run `stack lock`"),
    habit(Terraform, &["force-unlock"], "for a state's lock, run `stack exec STAGE -- terraform COMMAND`; `stack unlock` clears the lock of a dead run of stack"),
    habit(Terraform, &["workspace select", "workspace new"], "each command chooses its environment, as in `stack plan -e VALUE`, or takes STACK_ENV"),
    habit(Terraform, &["workspace", "env"], "run `stack status` to see the environment, which `-e NAME` chooses; `stack exec STAGE -- terraform workspace list` lists a stage's workspaces"),
    habit(Terraform, &["login", "logout"], "use Terraform itself for this; stack takes the logins that it stores"),
    habit(Terraform, &["stacks"], "a stack file takes the place of HCP Terraform's stacks; `stack init` writes a first one"),

    habit(Terragrunt, &["run", "run-all"], "`stack plan` and `stack apply` act on every stage, in order; `--only PATTERN` selects some"),
    habit(Terragrunt, &["find", "dag", "graph-dependencies", "output-module-groups"], "run `stack graph`"),
    habit(Terragrunt, &["hcl fmt", "hcl format", "hclfmt"], "run `stack fmt`"),
    habit(Terragrunt, &["hcl", "hclvalidate", "validate-inputs"], "run `stack validate`"),
    habit(Terragrunt, &["info", "terragrunt-info", "render-json"], "run `stack status`; `stack exec STAGE -- terraform console` evaluates a stage's variables"),
    habit(Terragrunt, &["backend migrate"], "edit the `backend` block, and run `stack apply --migrate-state`"),
    habit(Terragrunt, &["backend"], "stack creates and deletes no bucket for a backend; make it in a stage that has a `backend \"local\" {}` of its own"),
    habit(Terragrunt, &["scaffold", "catalog"], "write a `terraform` block with the module's `source`; `stack validate` then names the inputs that a local module needs"),

    habit(Helm, &["install", "upgrade"], "a release is a `helm` block in the stack file; run `stack apply --only STAGE`"),
    habit(Helm, &["uninstall", "delete"], "run `stack destroy --only STAGE`"),
    habit(Helm, &["diff"], "run `stack plan`"),
    habit(Helm, &["template"], "run `stack render STAGE`"),
    habit(Helm, &["lint"], "run `stack validate`"),
    habit(Helm, &["list", "ls"], "run `stack status`"),
    habit(Helm, &["status", "history", "test", "get all", "get hooks", "get manifest", "get metadata", "get notes", "get values"], "run `stack exec STAGE -- helm COMMAND`"),
    habit(Helm, &["rollback"], "undo the edit and run `stack apply --only STAGE`; `stack exec STAGE -- helm COMMAND` holds only until the next apply"),
    habit(Helm, &["repo"], "give the stage the repository's URL as its `repository`; nothing has to be added or updated"),
    habit(Helm, &["dependency", "dep"], "run `stack plan`, which fetches a chart's dependencies when it needs them"),
    habit(Helm, &["create", "package", "plugin", "pull", "push", "registry", "search", "verify", "show all", "show chart", "show crds", "show readme", "show values"], "use Helm itself for this, as it concerns no release"),

    habit(Helmfile, &["apply", "sync"], "run `stack apply`"),
    habit(Helmfile, &["diff"], "run `stack plan`"),
    habit(Helmfile, &["destroy"], "run `stack destroy`"),
    habit(Helmfile, &["template", "build", "write-values"], "run `stack render`"),
    habit(Helmfile, &["list", "status", "print-env"], "run `stack status`"),
    habit(Helmfile, &["deps"], "run `stack lock --upgrade`"),
    habit(Helmfile, &["repos", "fetch", "cache"], "run `stack plan`, which fetches charts when it needs them"),
    habit(Helmfile, &["show-dag"], "run `stack graph`"),
    habit(Helmfile, &["unittest"], "use Helm itself for this, as it concerns no release"),
];
