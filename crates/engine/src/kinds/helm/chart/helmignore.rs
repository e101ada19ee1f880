//! What a chart's `.helmignore` leaves out, by Helm's rules.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

#[derive(Default)]
pub(super) struct HelmIgnore(Vec<Pattern>);

struct Pattern {
    glob: GlobMatcher,
    /// Otherwise it is for a name in any folder.
    is_a_path: bool,
    is_for_folders: bool,
    is_negated: bool,
}

impl HelmIgnore {
    pub(super) fn of(chart: &Path) -> Self {
        let bytes = std::fs::read(chart.join(".helmignore")).unwrap_or_default();
        Self::parse(&String::from_utf8_lossy(&bytes))
    }

    fn parse(text: &str) -> Self {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let pattern = |line: &str| {
            let rule = line.strip_prefix('!').unwrap_or(line);
            let path = rule.strip_suffix('/').unwrap_or(rule);
            // Braces are plain text to Helm.
            let glob = path.strip_prefix('/').unwrap_or(path);
            let glob = glob.replace('{', "[{]").replace('}', "[}]");
            let glob = GlobBuilder::new(&glob).literal_separator(true).build();
            Some(Pattern {
                glob: glob.ok()?.compile_matcher(),
                is_a_path: path.contains('/'),
                is_for_folders: path != rule,
                is_negated: rule != line,
            })
        };
        Self(lines.filter_map(pattern).collect())
    }

    /// `path` starts from the chart's folder. A negated pattern leaves out all that it does not match.
    pub(super) fn leaves_out(&self, path: &Path, is_folder: bool) -> bool {
        let name = path.file_name().map_or(path, Path::new);
        self.0.iter().any(|pattern| {
            let subject = if pattern.is_a_path { path } else { name };
            let matches = (is_folder || !pattern.is_for_folders) && pattern.glob.is_match(subject);
            matches != pattern.is_negated
        })
    }
}

#[test]
fn patterns_are_for_names_paths_or_folders() {
    let rules = HelmIgnore::parse("# a\r\n*.tmp\r\n\r\n.venv/\n/top\ndocs/*.md\n{a,b}\n");
    for (path, is_folder, is_left_out) in [
        ("deep/x.tmp", false, true),
        ("deep/.venv", true, true),
        (".venv", false, false),
        ("top", false, true),
        ("deep/top", false, false),
        ("docs/a.md", false, true),
        ("docs/deep/a.md", false, false),
        ("a", false, false),
    ] {
        let found = rules.leaves_out(Path::new(path), is_folder);
        assert_eq!(found, is_left_out, "{path}");
    }
}
