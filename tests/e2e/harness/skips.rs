//! A test that cannot check its subject says so, and is listed at the end of the run.

use std::env;

use xtask::variant::{self, Engine};

use super::Test;
use super::namespaces::report_skip;

impl Test {
    /// Reports what this engine or this machine cannot do, whatever is installed.
    #[track_caller]
    pub fn skip(&self, reason: &str) {
        report_skip(&format!("on {}", self.engine().name()), reason);
    }

    /// Whether the machine has these programs. If not, the test is reported as skipped, or fails
    /// under `--strict`.
    #[track_caller]
    #[must_use]
    pub fn has_programs(&self, programs: &[&str]) -> bool {
        let is_missing = |name: &&&str| self.run("sh", &["-c", "command -v $0", name]).code != 0;
        let Some(missing) = programs.iter().find(is_missing) else {
            return true;
        };
        let reason = format!("{missing} is not on PATH");
        let is_strict = env::var_os(variant::STRICT_VARIABLE).is_some();
        assert!(!is_strict, "{reason}, and --strict allows no such skip");
        self.skip(&reason);
        false
    }

    /// Whether the engine can keep and lock a state on MinIO. If not, the test is reported as skipped.
    #[track_caller]
    #[must_use]
    pub fn has_s3_locking(&self) -> bool {
        let is_old = self.engine() == Engine::OldTerraform;
        if is_old {
            self.skip("its `s3` backend has other arguments, and cannot lock without DynamoDB");
        }
        !is_old
    }
}
