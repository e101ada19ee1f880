//! Chooses the variables, locals and commands that the file declares, and spells terms with their names.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use stack_hcl_parse::eval::View;

use super::names::shared_folder;
use super::sharing::STATE_NAMES;
use crate::commands::authoring::identifiers::Taken;
use crate::commands::import::terragrunt::config::short_name;
use crate::commands::import::terragrunt::term::{Kind, Term};
use crate::commands::import::writer;

/// A constant up to this long is repeated within a stage, rather than given a name.
const SHORT: usize = 40;

/// A block of the file: the folder of its unit, if it has one, and its terms.
pub(super) type User<'a> = (Option<&'a Path>, Vec<&'a Term>);

struct Use {
    term: Term,
    count: usize,
    users: BTreeSet<usize>,
}

pub(super) struct Declarations<'a> {
    base: &'a Path,
    top: &'a Path,
    /// How the outputs of each unit are written.
    outputs: BTreeMap<PathBuf, String>,
    /// With their names, each after those that it reads.
    pub declared: Vec<(String, Term)>,
    references: HashMap<u64, String>,
}

impl<'a> Declarations<'a> {
    pub fn new(
        users: &[User],
        (base, top): (&'a Path, &'a Path),
        outputs: BTreeMap<PathBuf, String>,
    ) -> Self {
        let mut uses = uses(users);
        uses.retain(is_declared);
        let mut variants: HashMap<_, usize> = HashMap::new();
        for used in &uses {
            *variants.entry(wish(&used.term)).or_default() += 1;
        }
        let mut taken: HashMap<_, Taken> = HashMap::new();
        let (mut declared, mut references) = (Vec::new(), HashMap::new());
        for Use {
            term,
            users: readers,
            ..
        } in uses
        {
            let (prefix, mut name) = wish(&term);
            if variants.get(&wish(&term)) > Some(&1) && prefix != "var" {
                let folders = readers.iter().filter_map(|at| users.get(*at)?.0);
                name = qualified(&name, &term, shared_folder(folders).filter(|it| it != base));
            }
            let name = taken.entry(prefix).or_default().take(&name);
            let suffix = if prefix == "data.command" {
                ".stdout"
            } else {
                ""
            };
            references.insert(term.digest(), format!("{prefix}.{name}{suffix}"));
            declared.push((name, term));
        }
        Self {
            base,
            top,
            outputs,
            declared,
            references,
        }
    }

    /// `term`, with nothing left in it that only the importer knows.
    pub fn spelt(&self, term: &Term) -> Term {
        term.rewritten(&mut |it| {
            if let Some(reference) = self.references.get(&it.digest()) {
                return Some(Term::raw(reference));
            }
            match (it.kind(), it.parts(), it.value().expose()) {
                (Kind::Named(..), [inner], _) => Some(self.spelt(inner)),
                (Kind::Outputs(dir, _), ..) => self.outputs.get(dir).map(Term::raw),
                (Kind::Path(path), ..) => Some(Term::string(writer::path(path, self.base))),
                (Kind::Known, _, View::String(text)) => Some(self.portable(text)),
                _ => it.unpacked().map(|it| self.spelt(&it)),
            }
        })
    }

    /// Text in which each absolute path into the repository is the same in every clone.
    fn portable(&self, mut text: &str) -> Term {
        let (top, mut pieces) = (self.top.to_string_lossy(), Vec::<Term>::new());
        let is_in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        while let Some(at) = text.find(&*top).filter(|_| self.top.parent().is_some()) {
            let (before, path) = text.split_at(at);
            let mut folders = self
                .base
                .ancestors()
                .take_while(|it| it.starts_with(self.top))
                .enumerate();
            let found = folders.find_map(|(up, folder)| {
                let rest = path.strip_prefix(folder.to_str()?)?;
                (!rest.starts_with(is_in_name) && !before.ends_with(is_in_name))
                    .then_some((up, rest))
            });
            let (folder, rest) = match found {
                Some((0, rest)) => (Term::raw("stack.root"), rest),
                Some((up, rest)) => (
                    Term::call("abspath", [Term::string(vec![".."; up].join("/"))]),
                    rest,
                ),
                None => (Term::string(&*top), &path[top.len()..]),
            };
            pieces.extend([Term::string(before), folder]);
            text = rest;
        }
        match &pieces[..] {
            [before, only] if text.is_empty() && *before == Term::string("") => only.clone(),
            _ => Term::text(pieces.into_iter().chain([Term::string(text)])),
        }
    }
}

/// How often each term that could have a name is read, and by which blocks.
fn uses(users: &[User]) -> Vec<Use> {
    fn visit(
        term: &Term,
        user: usize,
        counts: bool,
        all: &mut Vec<Use>,
        places: &mut HashMap<u64, usize>,
    ) {
        if wish(term).0.is_empty() {
            return term
                .parts()
                .iter()
                .for_each(|it| visit(it, user, counts, all, places));
        }
        // What is inside it is written once, however often it is read.
        let known = places.get(&term.digest()).and_then(|at| all.get_mut(*at));
        let is_new = known.is_none();
        let has_new_user = known.is_none_or(|it| {
            it.count += usize::from(counts);
            it.users.insert(user)
        });
        if has_new_user {
            term.parts()
                .iter()
                .for_each(|it| visit(it, user, is_new, all, places));
        }
        if is_new {
            places.insert(term.digest(), all.len());
            all.push(Use {
                term: term.clone(),
                count: 1,
                users: [user].into(),
            });
        }
    }
    let (mut all, mut places) = (Vec::new(), HashMap::new());
    for (user, (_, terms)) in users.iter().enumerate() {
        terms
            .iter()
            .for_each(|it| visit(it, user, true, &mut all, &mut places));
    }
    all
}

/// Where a term would be declared, and under which name. Both are empty if it cannot be.
fn wish(term: &Term) -> (&'static str, String) {
    let (prefix, name) = match term.kind() {
        Kind::Named(name, _) => ("local", name.as_str()),
        Kind::Variable { name, .. } => ("var", name.as_str()),
        Kind::Command { name, .. } => ("data.command", name.as_str()),
        _ => ("", ""),
    };
    (prefix, name.trim_start_matches('_').to_owned())
}

fn is_declared(used: &Use) -> bool {
    let Kind::Named(name, _) = used.term.kind() else {
        return true;
    };
    let mut start = used.term.unnamed();
    while let (Kind::Index, [base, key]) = (start.kind(), start.parts())
        && key.is_constant()
    {
        start = base;
    }
    let is_short = used.term.as_text().is_some_and(|it| it.len() <= SHORT);
    match start.kind() {
        _ if name == STATE_NAMES => true,
        // Wiring is best read where it is used.
        Kind::Outputs(..) => false,
        _ => used.count > 1 && (!is_short || used.users.len() > 1),
    }
}

/// A name that several terms wish for, told apart by the folder that it serves or else by its file.
fn qualified(name: &str, term: &Term, folder: Option<PathBuf>) -> String {
    let owner = match (folder, term.kind()) {
        (Some(folder), _) => folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        (None, Kind::Named(_, file)) => short_name(&file.0),
        _ => String::new(),
    };
    match name.starts_with(&owner) {
        true => name.to_owned(),
        false => format!("{owner}_{name}"),
    }
}
