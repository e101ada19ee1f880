//! The fields of the engines' protobuf messages that a plan's changes are made of.

use prost::Message;

#[derive(Message)]
pub(super) struct Plan {
    #[prost(uint64, tag = "1")]
    pub format: u64,
    #[prost(message, repeated, tag = "3")]
    pub resources: Vec<Resource>,
    #[prost(message, repeated, tag = "4")]
    pub outputs: Vec<Output>,
    #[prost(string, tag = "14")]
    pub engine_version: String,
    #[prost(int32, tag = "17")]
    pub mode: i32,
    #[prost(message, repeated, tag = "18")]
    pub drift: Vec<Resource>,
    #[prost(bytes = "vec", repeated, tag = "30")]
    pub invocations: Vec<Vec<u8>>,
}

/// The [`Plan::mode`] of `-refresh-only`.
pub(super) const REFRESH_ONLY: i32 = 2;

#[derive(Message)]
pub(super) struct Resource {
    #[prost(string, tag = "7")]
    pub deposed_key: String,
    #[prost(message, required, tag = "9")]
    pub change: Change,

    #[prost(uint32, tag = "12")]
    pub reason: u32,
    #[prost(string, tag = "13")]
    pub address: String,
    #[prost(string, tag = "14")]
    pub previous_address: String,
}

/// The names of the reasons for a delete or a read.
pub(super) const REASONS: [(u32, &str); 9] = [
    (4, "delete_because_no_resource_config"),
    (5, "delete_because_wrong_repetition"),
    (6, "delete_because_count_index"),
    (7, "delete_because_each_key"),
    (8, "delete_because_no_module"),
    (10, "read_because_config_unknown"),
    (11, "read_because_dependency_pending"),
    (12, "delete_because_no_move_target"),
    (13, "read_because_check_nested"),
];

#[derive(Message)]
pub(super) struct Output {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub change: Change,
    #[prost(bool, tag = "3")]
    pub sensitive: bool,
}

#[derive(Message)]
pub(super) struct Change {
    #[prost(int32, tag = "1")]
    pub action: i32,
    #[prost(message, repeated, tag = "2")]
    pub values: Vec<Packed>,
    #[prost(message, repeated, tag = "3")]
    pub sensitive_before: Vec<Path>,
    #[prost(message, repeated, tag = "4")]
    pub sensitive_after: Vec<Path>,
    #[prost(message, optional, tag = "5")]
    pub import: Option<Import>,
}

pub(super) const KEEP: i32 = 0;
pub(super) const CREATE: i32 = 1;
pub(super) const READ: i32 = 2;
pub(super) const UPDATE: i32 = 3;
pub(super) const DELETE: i32 = 5;

#[derive(Message)]
pub(super) struct Import {
    /// Empty for an import by identity.
    #[prost(string, tag = "1")]
    pub id: String,
}

#[derive(Message)]
pub(super) struct Path {
    #[prost(message, repeated, tag = "1")]
    pub steps: Vec<Step>,
}

/// It has one of its two fields.
#[derive(Message)]
pub(super) struct Step {
    #[prost(string, tag = "1")]
    pub attribute: String,
    #[prost(message, optional, tag = "2")]
    pub key: Option<Packed>,
}

#[derive(Message)]
pub(super) struct Packed {
    #[prost(bytes = "vec", tag = "1")]
    pub message_pack: Vec<u8>,
}
