use std::path::Path;

use git2::{IndexAddOption, Oid, Repository, Signature};
use stack_hcl_parse::stack::GitSource;
use stack_hcl_parse::syntax::SourceFile;
use tempfile::TempDir;

use super::*;
use crate::system::context::testing::context;
use crate::system::host::Host;

struct Upstream(TempDir, Repository);

impl Upstream {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let repository = Repository::init(dir.path()).unwrap();
        Self(dir, repository)
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    fn commit(&self, path: &str, text: &str) -> Oid {
        self.write(path, text);
        let mut index = self.1.index().unwrap();
        index
            .add_all([path], IndexAddOption::DEFAULT, None)
            .unwrap();
        index.write().unwrap();
        let tree = self.1.find_tree(index.write_tree().unwrap()).unwrap();
        let parent = self
            .1
            .head()
            .ok()
            .map(|head| head.peel_to_commit().unwrap());
        self.1
            .commit(
                Some("HEAD"),
                &author(),
                &author(),
                "change",
                &tree,
                &Vec::from_iter(&parent),
            )
            .unwrap()
    }

    async fn checkout(
        &self,
        context: &ToolContext,
        subdir: &str,
        reference: Option<&str>,
    ) -> Result<Checkout, String> {
        let url = format!("file://{}", self.0.path().display());
        let source = Source::Git(GitSource {
            url,
            subdir: subdir.into(),
            reference: reference.map(Into::into),
        });
        let span = Span::new(&SourceFile::new("stack.hcl", "stack.hcl", ""), 0..0);
        let describe =
            |problem: &Diagnostic| format!("{problem}; {}", problem.help().unwrap_or_default());
        checkout(context, &source, &span)
            .await
            .map_err(|failure| describe(&failure.diagnostics[0]))
    }
}

fn author() -> Signature<'static> {
    Signature::now("test", "test@example.com").unwrap()
}

fn read(dir: &Path, name: &str) -> String {
    std::fs::read_to_string(dir.join(name)).unwrap()
}

#[tokio::test]
async fn branches_tags_and_commits_are_checked_out() {
    let upstream = Upstream::new();
    let first = upstream.commit("modules/app/main.tf", "one");
    upstream
        .1
        .tag(
            "v1.0.0",
            &upstream.1.find_object(first, None).unwrap(),
            &author(),
            "",
            false,
        )
        .unwrap();
    upstream
        .1
        .reference("refs/heads/release/1", first, false, "")
        .unwrap();
    upstream
        .1
        .reference("refs/pull/7/head", first, false, "")
        .unwrap();
    upstream.commit("modules/app/main.tf", "two");
    let (context, _root) = context();
    let id = first.to_string();
    for reference in [
        &id,
        "v1.0.0",
        "release/1",
        &id[..8],
        "refs/tags/v1.0.0",
        "refs/pull/7/head",
    ] {
        let checkout = upstream
            .checkout(&context, "modules/app", Some(reference))
            .await
            .unwrap();
        assert_eq!(
            (read(&checkout.dir, "main.tf").as_str(), checkout.commit),
            ("one", Some(id.clone()))
        );
    }
    let default = upstream.checkout(&context, "", None).await.unwrap();
    assert_eq!(read(&default.dir, "modules/app/main.tf"), "two");

    upstream.commit("modules/app/main.tf", "three");
    assert_eq!(
        upstream.checkout(&context, "", None).await.unwrap().commit,
        default.commit,
        "a run resolves a name once"
    );

    let problem = upstream
        .checkout(&context, "", Some("v1.0.1"))
        .await
        .err()
        .unwrap();
    assert!(
        problem.contains("no branch, tag or commit `v1.0.1`; did you mean `v1.0.0`"),
        "{problem}"
    );
    let problem = upstream
        .checkout(&context, "modules/ap", None)
        .await
        .err()
        .unwrap();
    assert!(problem.contains("did you mean `modules/app`"), "{problem}");
}

#[tokio::test]
async fn stacks_share_a_repository_but_neither_a_branch_nor_a_checkout() {
    let (upstream, machine) = (Upstream::new(), tempfile::tempdir().unwrap());
    let stack = |name: &str| {
        let mut host = context().0.host().clone();
        host.env.insert("HOME".into(), machine.path().into());
        ToolContext::silent(host, &machine.path().join(name), "task.test").unwrap()
    };
    let first = upstream.commit("main.tf", "one").to_string();
    let old = upstream.checkout(&stack("a"), "", None).await.unwrap();
    std::fs::write(old.dir.join("main.tf"), "written by a tool").unwrap();
    upstream.commit("main.tf", "two");
    let new = upstream.checkout(&stack("b"), "", None).await.unwrap();
    assert_eq!(read(&new.dir, "main.tf"), "two");

    std::fs::remove_dir_all(upstream.0.path()).unwrap();
    let offline = upstream.checkout(&stack("c"), "", Some(&first)).await;
    assert_eq!(read(&offline.unwrap().dir, "main.tf"), "one");
    assert!(upstream.checkout(&stack("c"), "", None).await.is_err());
}

#[tokio::test]
async fn a_shared_repository_with_a_cut_pack_is_fetched_again() {
    let (upstream, machine) = (Upstream::new(), tempfile::tempdir().unwrap());
    let stack = |name: &str| {
        let mut host = context().0.host().clone();
        host.env.insert("HOME".into(), machine.path().into());
        ToolContext::silent(host, &machine.path().join(name), "task.test").unwrap()
    };
    upstream.commit("main.tf", "one");
    upstream.checkout(&stack("a"), "", None).await.unwrap();
    let files = walkdir::WalkDir::new(machine.path().join(".cache"));
    let mut files = files.into_iter().flatten().map(|it| it.into_path());
    let pack = files.find(|file| file.extension().is_some_and(|it| it == "pack"));
    let pack = pack.unwrap();
    let whole = std::fs::read(&pack).unwrap();
    std::fs::remove_file(&pack).unwrap();
    std::fs::write(&pack, &whole[..40]).unwrap();

    let again = upstream.checkout(&stack("b"), "", None).await.unwrap();
    assert_eq!(read(&again.dir, "main.tf"), "one");
}

#[tokio::test]
async fn a_machine_without_git_fetches_too() {
    let (upstream, root) = (Upstream::new(), tempfile::tempdir().unwrap());
    upstream.commit("main.tf", "one");
    let mut host = Host::default();
    host.env.insert("PATH".into(), root.path().into());
    let context = ToolContext::silent(host, root.path(), "task.test").unwrap();
    let checkout = upstream.checkout(&context, "", None).await.unwrap();
    assert_eq!(read(&checkout.dir, "main.tf"), "one");
}

#[tokio::test]
async fn submodules_are_checked_out() {
    let (outer, inner) = (Upstream::new(), Upstream::new());
    let id = inner.commit("inner.tf", "inner");
    let (time, path) = (git2::IndexTime::new(0, 0), b"vendor".to_vec());
    let link = git2::IndexEntry {
        ctime: time,
        mtime: time,
        dev: 0,
        ino: 0,
        mode: 0o160_000,
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path,
    };
    outer.1.index().unwrap().add(&link).unwrap();
    let name = inner.0.path().file_name().unwrap().display();
    outer.commit(
        ".gitmodules",
        &format!("[submodule \"v\"]\npath = vendor\nurl = ../{name}\n"),
    );
    let (context, _root) = context();
    assert_eq!(
        read(
            &outer.checkout(&context, "vendor", None).await.unwrap().dir,
            "inner.tf"
        ),
        "inner"
    );
}

#[test]
fn changes_since_a_commit_include_the_uncommitted() {
    let repo = Upstream::new();
    for path in ["same", "edited", "gone/file"] {
        repo.commit(path, "old");
    }
    let base = repo.commit(".gitignore", "ignored\n").to_string();
    let head = repo.commit("committed", "new").to_string();
    for path in ["edited", "new/untracked", "ignored"] {
        repo.write(path, "newer");
    }
    let top = repo.0.path().canonicalize().unwrap();
    std::fs::remove_dir_all(top.join("gone")).unwrap();

    let expected = ["committed", "edited", "gone/file", "new/untracked"].map(|path| top.join(path));
    assert_eq!(changed_since(&top.join("new"), &base).unwrap(), expected);
    assert_eq!(head_commit(&top.join("new")), Some(head));
    for (path, text) in [
        ("edited", Some("old")),
        ("gone/file", Some("old")),
        ("committed", None),
    ] {
        assert_eq!(file_at(&top.join(path), "HEAD~1").unwrap().as_deref(), text);
    }
    assert!(
        changed_since(&top, "nope")
            .unwrap_err()
            .message()
            .contains("`nope`")
    );
}

#[test]
fn credentials_are_left_out_of_urls() {
    assert_eq!(
        without_credentials("https://me:secret@host/a.git"),
        "https://host/a.git"
    );
    assert_eq!(
        without_credentials("ssh://git@host/a.git"),
        "ssh://git@host/a.git"
    );
}
