//! A unit's module.

use std::path::{Path, PathBuf};

use stack_hcl_parse::syntax::SourceFile;

use crate::commands::import::terragrunt::config::{Block, Reader};
use crate::commands::import::terragrunt::term::{Problem, Term};
use crate::system::paths::normalize;

/// How the sources start that a stage can fetch.
const FETCHED: [&str; 5] = ["git::", "git@", "github.com/", "bitbucket.org/", "tfr://"];

pub(super) struct Source {
    pub term: Term,
    /// `None` if it is fetched.
    pub dir: Option<PathBuf>,
}

impl Source {
    /// `None` if the unit names no source and has no Terraform files.
    pub fn of(reader: &mut Reader, config: &Block, unit: &Path) -> Result<Option<Self>, Problem> {
        let written = config.all("terraform").find_map(|it| it.find("source"));
        let Some(written) = written.filter(|it| !it.term.value().is_null()) else {
            return Ok((!code_in(unit).is_empty()).then(|| Self::local(unit.to_owned())));
        };
        let at = &written.span;
        let term = reader.branch(&written.term, at)?;
        if let Some(problem) = term.problem() {
            return Err(problem.clone());
        }
        let today = reader.today.value(&term).ok().map(Term::known);
        let start = today
            .and_then(|it| it.as_text())
            .unwrap_or_else(|| term.start());
        if FETCHED.iter().any(|it| start.starts_with(it)) {
            return Ok(Some(Self { term, dir: None }));
        }
        let start = start.trim_start_matches("file://");
        if start.contains("::") || start.contains("://") {
            let message =
                "a stage's module comes from a folder, git or a registry, and this is none of them";
            return Err(Problem::new(at, message));
        }
        let text = reader.decide_text(&term, at)?;
        let dir = normalize(&unit.join(text.trim_start_matches("file://")));
        match dir.is_dir() {
            true => Ok(Some(Self::local(dir))),
            false => Err(Problem::new(
                at,
                format!("there is no module in {}", reader.name_of(&dir)),
            )),
        }
    }

    fn local(dir: PathBuf) -> Self {
        Self {
            term: Term::path(&dir),
            dir: Some(dir),
        }
    }

    /// `None` if that cannot be told.
    pub fn has_file(&self, name: &str) -> Option<bool> {
        Some(self.dir.as_ref()?.join(name).exists())
    }
}

pub(super) fn is_code(name: &str) -> bool {
    let name = name.strip_suffix(".json").unwrap_or(name);
    (name.ends_with(".tf") || name.ends_with(".tofu")) && !name.starts_with('.')
}

/// The name and the text of each Terraform file in `dir`.
pub(super) fn code_in(dir: &Path) -> Vec<(String, String)> {
    let names = dir.read_dir().into_iter().flatten().flatten();
    let mut names = Vec::from_iter(names.filter_map(|it| it.file_name().into_string().ok()));
    names.sort();
    let read = |name: String| {
        let file = SourceFile::read(&dir.join(&name), "").ok()?;
        Some((name, file.text().to_owned()))
    };
    names
        .into_iter()
        .filter(|it| is_code(it))
        .filter_map(read)
        .collect()
}
