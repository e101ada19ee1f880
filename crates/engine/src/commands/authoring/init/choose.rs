//! Which of the candidates become stages.

use std::path::Path;

use serde::Serialize;

use crate::kinds::{self, starter::Candidate};
use crate::system::paths::relative;

/// Folders whose contents are there to be shown or tested, and not deployed.
const SAMPLES: [&str; 7] = [
    "example", "examples", "test", "tests", "testdata", "fixtures", "samples",
];

/// Something that might have been a stage.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    pub path: String,
    pub reason: String,
}

/// The stages among `found`, sorted by kind. A doubtful one counts only if there is nothing better.
pub(super) fn stages(
    mut found: Vec<Candidate>,
    root: &Path,
    leave: &mut dyn FnMut(&Path, &str),
) -> Vec<Candidate> {
    let mut drop_where = |found: &mut Vec<Candidate>,
                          reason: &dyn Fn(&Candidate) -> Option<String>| {
        found.retain(|it| reason(it).map(|why| leave(&it.path, &why)).is_none());
    };
    let is_sample = |it: &Candidate| it.lies_under(root, &SAMPLES);
    if found.iter().any(|it| it.unfit.is_none() && !is_sample(it)) {
        let reason = "it looks like an example or a test";
        drop_where(&mut found, &|it| is_sample(it).then(|| reason.to_owned()));
    }

    let uses: Vec<_> = (found.iter())
        .flat_map(|user| {
            (user.uses.iter()).map(|used| (used.clone(), user.kind, user.path.clone()))
        })
        .collect();
    let user_of = |it: &Candidate| {
        (uses.iter())
            .find(|(used, kind, user)| *used == it.path && (*kind, user) != (it.kind, &it.path))
    };
    // Child modules and subcharts are too usual to be listed.
    found.retain(|it| user_of(it).is_none_or(|(_, kind, _)| *kind != it.kind));
    drop_where(&mut found, &|it| {
        it.unfit.map(str::to_owned).or_else(|| {
            let (_, kind, user) = user_of(it)?;
            let noun = kinds::traits(*kind).starter?.deploys_others_as?;
            Some(format!("the {noun} in {} deploys it", relative(user, root)))
        })
    });

    let sure = found.iter().filter(|it| it.doubt.is_none());
    let sure: Vec<_> = sure.map(|it| it.kind).collect();
    drop_where(&mut found, &|it| {
        it.doubt
            .filter(|_| sure.contains(&it.kind))
            .map(str::to_owned)
    });
    found.sort_by_key(|it| it.kind);
    found
}
