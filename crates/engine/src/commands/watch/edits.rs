//! Notices edits to the local files, and says which stages they touch.
//!
//! A file's stamp (inode, size and change time) is cheap to poll, and says when to read the files.
//! Only their contents say what was edited, so the states and locks that a run writes beside the
//! source start no cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::terraform::LOCK_FILE;

use super::observer::Ending;
use super::settings::Watch;
use crate::commands::since::{self, Texts};
use crate::event::Question;
use crate::graph::NodeId;
use crate::graph::analysis::Analysis;
use crate::sources;
use crate::sources::Use;
use crate::system::git::WorkTree;
use crate::system::paths::relative;

pub(super) struct Edit {
    pub files: Vec<String>,
    /// The blocks to plan; `None` for all.
    pub blocks: Option<BTreeSet<String>>,
}

type Stamps = BTreeMap<PathBuf, Option<[i64; 4]>>;

pub(super) struct Edits<'a> {
    watch: &'a Watch,
    source: Snapshot,
    /// These were taken before `source` was read, so that no write is missed between the two.
    stamps: Stamps,
    /// An editor or a checkout has finished once two polls in a row give the same stamps.
    last_polled: Option<Stamps>,
    /// The stages whose last plan failed or was not applied; `None` if that is not known.
    pending: Option<BTreeSet<String>>,
}

/// The stack's files at one time.
#[derive(Default)]
struct Snapshot {
    root: PathBuf,
    digests: BTreeMap<PathBuf, Option<u64>>,
    /// Where a new file would matter.
    folders: BTreeSet<PathBuf>,
    /// A module names these, perhaps only to write them.
    outputs: BTreeSet<PathBuf>,
    /// `None` if the stack has errors.
    stack: Option<(Analysis, Texts)>,
}

impl<'a> Edits<'a> {
    pub(super) fn new(watch: &'a Watch) -> Self {
        let nothing = Snapshot {
            root: watch.dir.clone(),
            ..Snapshot::default()
        };
        Self {
            watch,
            source: Snapshot::read(watch, &nothing),
            stamps: Stamps::new(),
            last_polled: None,
            pending: None,
        }
    }

    pub(super) fn poll(&mut self) -> Option<Edit> {
        let stamps = self.source.stamps();
        if stamps == self.stamps
            || self.last_polled.replace(stamps.clone()).as_ref() != Some(&stamps)
        {
            return None;
        }
        self.compare(stamps, false)
    }

    /// What was edited while a cycle over the blocks `within` ran.
    pub(super) fn after_cycle(
        &mut self,
        ending: &Ending,
        within: Option<&BTreeSet<String>>,
    ) -> Option<Edit> {
        let untouched = match within {
            Some(within) => self.pending.as_ref().map(|before| before - within),
            None => Some(BTreeSet::new()),
        };
        self.pending = (untouched.filter(|_| ending.error.is_none()))
            .map(|untouched| &untouched | &pending_after(ending));
        let stamps = self.source.stamps();
        (stamps != self.stamps).then(|| self.compare(stamps, true))?
    }

    fn compare(&mut self, stamps: Stamps, has_run: bool) -> Option<Edit> {
        let now = Snapshot::read(self.watch, &self.source);
        // A write during the read may have mixed two versions. A later poll reads again.
        if self.source.stamps() != stamps {
            return None;
        }
        let then = std::mem::replace(&mut self.source, now);
        let now = &self.source;
        self.stamps = stamps;
        let is_written =
            |file: &PathBuf| has_run && (now.outputs.contains(file) || then.outputs.contains(file));
        // When a stack breaks or is mended, its list of files changes though they were not edited.
        let differs = |file: &PathBuf| match (then.digests.get(file), now.digests.get(file)) {
            (Some(old), Some(new)) => old != new,
            (Some(old), None) => old.is_some() && !file.exists(),
            (None, _) => then.stack.is_some() == now.stack.is_some(),
        };
        let changed: BTreeSet<PathBuf> = (then.digests.keys().chain(now.digests.keys()))
            .filter(|file| differs(file) && !is_written(file))
            .cloned()
            .collect();
        if changed.is_empty() && then.stack.is_some() == now.stack.is_some() {
            return None;
        }
        let files = (changed.iter().map(|file| relative(file, &now.root))).collect();
        let (Some((_, old)), Some((analysis, new)), Some(pending)) =
            (&then.stack, &now.stack, &self.pending)
        else {
            return Some(Edit {
                files,
                blocks: None,
            });
        };

        let var_files = &self.watch.assignments.var_files;
        let touched = since::touched(analysis, changed, old, new, var_files);
        let address = |node: &NodeId| analysis.graph.address(*node);
        if touched
            .iter()
            .all(|node| analysis.graph.stage(*node).is_none())
        {
            return (old != new).then_some(Edit {
                files,
                blocks: None,
            });
        }
        // Pending stages upstream are planned too, so that a stage sees what they will become.
        let before = analysis.graph.upstream(touched.clone()).into_iter();
        let before = before.filter(|node| pending.contains(&address(node).to_string()));
        let blocks = before.chain(touched).map(|node| address(&node).to_string());
        Some(Edit {
            files,
            blocks: Some(blocks.collect()),
        })
    }
}

fn pending_after(ending: &Ending) -> BTreeSet<String> {
    let held = ending.held.iter().flat_map(|question| match question {
        Question::Plan(plan) => plan.stages.as_slice(),
        Question::Unapproved { plan, .. } => std::slice::from_ref(plan),
    });
    let held = held.filter(|stage| stage.action.is_pending());
    let failed = ending.failures.iter().filter_map(|it| it.stage.as_ref());
    (held.map(|stage| &stage.address).chain(failed))
        .map(|stage: &StageAddress| stage.block().to_string())
        .collect()
}

impl Snapshot {
    fn read(watch: &Watch, earlier: &Self) -> Self {
        let project = watch.load().ok();
        let root = project
            .as_ref()
            .map_or(earlier.root.as_path(), |it| it.root());
        let stack = project.as_ref().and_then(|project| {
            let analysis = project.analysis().ok()?;
            let texts = since::texts_of(&analysis).ok()?;
            Some((analysis, texts))
        });
        let mut source = Self {
            root: root.to_owned(),
            ..Self::default()
        };
        let mut files: BTreeSet<PathBuf> = (watch.assignments.var_files.iter())
            .map(|file| sources::real(file))
            .collect();
        if let Some((analysis, _)) = &stack {
            let all = sources::of_stack(analysis, crate::kinds::add_sources);
            source.folders = all.folders().map(Path::to_owned).collect();
            // A file that is only nearby may be a log, whose every line would start a cycle.
            for (file, usage) in all.files.iter().filter(|(_, usage)| **usage > Use::Nearby) {
                source
                    .outputs
                    .extend((*usage < Use::Read).then(|| file.clone()));
                files.insert(file.clone());
            }
            let repository = all.is_unsure.then(|| WorkTree::around(root)).flatten();
            let tracked = repository.iter().flat_map(WorkTree::tracked);
            files.extend(tracked.filter(|it| !sources::is_working_file(it)));
        } else {
            // There is no telling what a broken stack is made of, or what would mend it.
            files.extend(sources::likely_below(root));
            files.extend(earlier.digests.keys().filter(|file| file.exists()).cloned());
            source.folders.clone_from(&earlier.folders);
        }
        files.retain(|file| !file.ends_with(LOCK_FILE));
        let parents = files.iter().filter_map(|file| file.parent());
        (source.folders).extend(parents.chain([root]).map(Path::to_owned));
        source.digests = (files.into_iter())
            .map(|file| (file.clone(), digest(&file)))
            .collect();
        source.stack = stack;
        source
    }

    fn stamps(&self) -> Stamps {
        let stamp = |path: &PathBuf| {
            let file = path.metadata().ok()?;
            let [inode, size] = [file.ino(), file.size()].map(u64::cast_signed);
            Some([inode, size, file.ctime(), file.ctime_nsec()])
        };
        let paths = self.digests.keys().chain(&self.folders);
        paths.map(|path| (path.clone(), stamp(path))).collect()
    }
}

fn digest(file: &Path) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    // Reading a pipe would never end.
    let content = file.is_file().then(|| std::fs::read(file).ok())??;
    content.hash(&mut hasher);
    Some(hasher.finish())
}
