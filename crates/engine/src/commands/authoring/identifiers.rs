//! Valid names for what a written stack file declares, each used once.

use std::collections::HashSet;

/// `01 Core (new)` gives `core_new`.
pub(crate) fn identifier(text: &str) -> String {
    let fits = |c: char| c != '_' && hcl::Identifier::new(format!("a{c}")).is_ok();
    let lower = text.to_lowercase();
    let words: Vec<_> = lower
        .split(|c| !fits(c))
        .filter(|word| !word.is_empty())
        .collect();
    let name = words.join("_");
    let from_letter =
        name.trim_start_matches(|c: char| hcl::Identifier::new(c.to_string()).is_err() || c == '_');
    match from_letter.trim_end_matches(['-', '_']) {
        "" => format!("stage_{name}")
            .trim_end_matches(['-', '_'])
            .to_owned(),
        name => name.to_owned(),
    }
}

/// Two names that differ only in case, or in `-` and `_`, would share one Helm release.
pub(crate) fn folded(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}

#[derive(Clone, Default)]
pub(crate) struct Taken(HashSet<String>);

impl Taken {
    /// `wish`, made valid, and numbered if it is taken.
    pub fn take(&mut self, wish: &str) -> String {
        let wish = match hcl::Identifier::new(wish) {
            Ok(_) => wish.to_owned(),
            Err(_) => identifier(wish),
        };
        let (mut name, mut number) = (wish.clone(), 1);
        while !self.0.insert(folded(&name)) {
            number += 1;
            name = format!("{wish}_{number}");
        }
        name
    }
}
