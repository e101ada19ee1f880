//! A chart whose version may change from run to run, unless `stack.lock` pins it.

use stack_hcl_parse::stack::Chart;
use stack_hcl_parse::syntax::Diagnostic;

use crate::step::Step;
use crate::system::context::pins::Topic;
use crate::system::git::without_credentials;

pub(crate) struct Range<'a> {
    address: String,
    wanted: &'a str,
}

impl<'a> Range<'a> {
    /// `None` if the version is exact, or the chart is not from a repository or registry.
    pub(crate) fn of(chart: &Chart, version: Option<&'a String>) -> Option<Self> {
        let address = match chart {
            // With no name, the URL is an archive's.
            Chart::Repository { url, name } if !name.is_empty() => {
                format!("{}/{name}", url.trim_end_matches('/'))
            }
            Chart::Oci(url) => url.clone(),
            _ => return None,
        };
        let has_tag = (address.rsplit('/').next()).is_some_and(|name| name.contains([':', '@']));
        let wanted = version.map_or("*", String::as_str);
        (!has_tag && !is_exact(wanted)).then(|| Self {
            address: without_credentials(&address),
            wanted,
        })
    }

    pub(crate) fn pinned(&self, step: &Step) -> Result<Option<String>, Diagnostic> {
        step.pins().get(Topic::Charts, &self.address, self.wanted)
    }

    pub(super) fn record(&self, step: &Step, version: &str) {
        (step.pins()).record(Topic::Charts, &self.address, self.wanted, version);
    }
}

pub(crate) fn is_exact(version: &str) -> bool {
    let release = version.trim_start_matches('v').split(['-', '+']).next();
    let numbers: Vec<&str> = release.unwrap_or_default().split('.').collect();
    numbers.len() == 3
        && numbers.iter().all(|number| number.parse::<u64>().is_ok())
        && !version.contains([' ', ',', '|'])
}

#[test]
fn a_range_is_not_exact() {
    for exact in ["1.2.3", "v1.2.3", "1.2.3-rc.1", "1.2.3+build"] {
        assert!(is_exact(exact), "{exact}");
    }
    for range in [
        "1.2",
        "1.2.x",
        "^1.2.3",
        "~1.2.3",
        ">=1.2.3",
        "1.2.3 - 1.4.0",
        "1.2.3-0 || 2.0.0",
        "",
    ] {
        assert!(!is_exact(range), "{range}");
    }
}
