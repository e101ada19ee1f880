//! A release as it is in the cluster and in the ledger.

mod connection;
mod history;
pub(super) mod labels;
mod memo;
pub(super) mod ownership;

pub(super) use self::connection::{Connection, NAMESPACE, RELEASE};
pub(super) use self::history::{Condition, History, Revision};
pub(super) use self::labels::{DIGEST_LABEL, INTEGERS_LABEL, integers_label};
pub(super) use self::memo::{APPLIED_REVISION, AppliedRevision, MEMO, Memo};
