mod address;
mod files;
mod graph;
mod providers;
mod scratch;
mod unknowns;
mod values;

use tempfile::TempDir;

use super::*;
use crate::terraform::Engine;

struct Sample {
    dir: TempDir,
    tree: ModuleTree,
}

fn sample(files: &[(&str, &str)]) -> Sample {
    sample_for(Engine::Terraform, files)
}

/// In `files`, a semicolon stands for a line end.
fn sample_for(engine: Engine, files: &[(&str, &str)]) -> Sample {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text.replace(';', "\n")).unwrap();
    }
    let data = dir.path().join(".terraform");
    Sample {
        tree: ModuleTree::read(dir.path(), engine, Some(&data), dir.path()),
        dir,
    }
}

impl Sample {
    fn id(&self, label: &str) -> NodeId {
        let mut ids = self.tree.nodes().map(|(id, _)| id);
        ids.find(|id| self.tree.label(*id) == label).expect(label)
    }

    fn labels(&self, ids: impl IntoIterator<Item = NodeId>) -> Vec<String> {
        let mut labels: Vec<_> = ids.into_iter().map(|id| self.tree.label(id)).collect();
        labels.sort();
        labels
    }

    /// The managed and opaque nodes that `label` depends on.
    fn needs(&self, label: &str) -> Vec<String> {
        let id = self.id(label);
        let upstream = self.tree.upstream([id]).into_iter();
        self.labels(upstream.filter(|other| *other != id && self.tree.node(*other).is_applied()))
    }

    fn providers(&self, label: &str) -> Vec<String> {
        self.labels(self.tree.node(self.id(label)).providers())
    }
}

const NONE: [&str; 0] = [];
