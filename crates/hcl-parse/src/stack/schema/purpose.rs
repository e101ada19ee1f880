//! What an argument is for.

/// What an argument is for. A run uses it to tell which references an operation needs.
///
/// A `removed` block's arguments have the purposes that they have in a stage of its kind.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// `depends_on`, in any block or gate: it only makes the block wait.
    Order,
    /// Every argument of a `ready` block, in a stage or a gate.
    Readiness,
    /// `for_each`.
    Instances,
    /// `enabled`.
    Enabled,
    /// Values that decide what a stage holds, and are not needed to find it: Terraform's `inputs`
    /// and Helm's `values`. Nomad's `inputs` are [`Self::Other`], since they can name the job.
    Inputs,
    /// Files of such values: Terraform's `var_files` and Helm's `values_files`. The arguments of a
    /// `provider` block count as one.
    InputFiles,
    /// Says which server keeps the stage's place. For Terraform, that is every argument of
    /// `backend`. For the other kinds it is `cluster`, `address` and `env`.
    Server,
    /// Any other argument, such as a Terraform stage's `cluster` and `env`. Outside a stage, it is
    /// every argument but `depends_on`.
    Other,
}
