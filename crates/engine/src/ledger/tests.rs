use std::time::Duration;

use object_store::memory::InMemory;
use stack_hcl_parse::syntax::SourceFile;

use super::format::Document;
use super::store::bucket::Object;
use super::*;
use crate::event::{Answer, Event, Question};

const LEDGER: &str = include_str!("samples/ledger-1.json");
const LOCK: &str = include_str!("samples/lock-1.json");

struct Silent;

impl Frontend for Silent {
    fn event(&self, _: Event) {}

    fn ask(&self, _: &Question) -> Answer {
        Answer::Nobody
    }
}

fn span() -> Span {
    Span::new(&SourceFile::new("stack.hcl", "stack.hcl", ""), 0..0)
}

async fn local(root: &Path) -> Result<Ledger, Failure> {
    Ledger::open(None, root, "shop", "dev", &Host::default()).await
}

fn object(store: &Arc<InMemory>, name: &str) -> Object {
    Object {
        store: store.clone(),
        bucket: "s3://test".into(),
        path: name.into(),
        span: span(),
        secrets: Default::default(),
    }
}

fn in_bucket(store: &Arc<InMemory>) -> Ledger {
    Ledger::at(
        Store::Bucket {
            ledger: object(store, "json"),
            lock: object(store, "lock"),
        },
        Path::new("/a"),
        Interrupts::default(),
    )
}

async fn lock(ledger: &Ledger, seconds: u64) -> Result<RunLock, Failure> {
    lock_for(ledger, LockScope::Everything, seconds).await
}

async fn lock_for(ledger: &Ledger, scope: LockScope, seconds: u64) -> Result<RunLock, Failure> {
    let timeout = Duration::from_secs(seconds);
    (ledger.lock("apply", scope, timeout, &Host::default(), &Silent)).await
}

fn scope(changes: &str, reads: &str) -> LockScope {
    let set = |names: &str| names.split_whitespace().map(str::to_owned).collect();
    LockScope::Stages {
        changes: set(changes),
        reads: set(reads),
    }
}

async fn unlock(ledger: &Ledger) -> Result<Vec<String>, Failure> {
    Ok(ledger.force_unlock(&LockScope::Everything).await?.cleared)
}

/// The sample, as if its holder had just been heard.
fn live_lock() -> Vec<u8> {
    let now = jiff::Timestamp::now().to_string();
    LOCK.replace("2026-01-02T03:04:35Z", &now).into()
}

async fn add(ledger: &Ledger, stage: &str) -> Result<(), Failure> {
    ledger
        .change(&stage.parse().unwrap(), |record| {
            *record = Some(Record::default())
        })
        .await
}

fn stages(ledger: &Ledger) -> Vec<String> {
    ledger.records().keys().map(ToString::to_string).collect()
}

fn problem<T>(result: Result<T, Failure>) -> String {
    let failure = result.err().unwrap();
    format!(
        "{}; {}",
        failure.diagnostics[0],
        failure.diagnostics[0].help().unwrap_or_default()
    )
}

#[test]
fn format_1_is_read_and_written_as_it_was() {
    let document = Document::parse(LEDGER.as_bytes(), "sample").unwrap();
    assert!(document.stages[&"terraform.infra".parse().unwrap()].prevent_destroy);
    assert_eq!(document.to_bytes().unwrap(), LEDGER.as_bytes());
}

#[tokio::test]
async fn a_lock_of_format_1_names_its_holder_and_is_cleared_when_long_dead() {
    let store = Arc::new(InMemory::new());
    let ledger = in_bucket(&store);
    let old = LOCK.replace("2026-01-02T03:04:35Z", "2020-01-02T03:04:35Z");
    object(&store, "lock")
        .write(old.into(), None)
        .await
        .unwrap();
    assert!(problem(lock(&ledger, 0).await).contains("probably dead"));
    let beside = scope("helm.other", "terraform.infra");
    let beside = lock_for(&ledger, beside, 0).await.unwrap();
    let unlocked = ledger.force_unlock(&LockScope::Everything).await.unwrap();
    assert_eq!(
        unlocked.cleared,
        [
            "`stack apply` of helm.app by deploy on runner-7 (pid 4242, since 2026-01-02 03:04:05 UTC)"
        ]
    );
    assert!(unlocked.rival.unwrap().contains("of helm.other"));
    beside.release().await.unwrap();
}

#[test]
fn torn_and_newer_ledgers_are_refused() {
    for length in 0..LEDGER.trim_end().len() {
        let torn = Document::parse(&LEDGER.as_bytes()[..length], "sample").unwrap_err();
        assert!(torn.message().contains("sample is damaged"));
    }
    let newer = Document::parse(br#"{"version": 2, "stages": []}"#, "sample").unwrap_err();
    assert!(newer.message().contains("has format 2") && newer.help().unwrap().contains("upgrade"));
}

#[tokio::test]
async fn reading_creates_nothing_and_writers_keep_each_others_records() {
    let root = tempfile::tempdir().unwrap();
    let (a, b) = (
        local(root.path()).await.unwrap(),
        local(root.path()).await.unwrap(),
    );
    assert!(!a.existed() && !root.path().join(".stack").exists());
    add(&a, "task.a").await.unwrap();
    add(&b, "task.b").await.unwrap();
    add(&a, "task.c").await.unwrap();
    b.change_all(|records| drop(records.remove(&"task.a".parse().unwrap())))
        .await
        .unwrap();
    let reread = local(root.path()).await.unwrap();
    assert_eq!(stages(&reread), ["task.b", "task.c"]);
    assert!(reread.existed() && reread.salt() == a.salt() && a.salt() == b.salt());
}

#[tokio::test]
async fn the_lock_has_one_holder_and_the_next_sees_its_work() {
    let (root, store) = (tempfile::tempdir().unwrap(), Arc::new(InMemory::new()));
    let folders = (
        local(root.path()).await.unwrap(),
        local(root.path()).await.unwrap(),
    );
    for (a, b) in [folders, (in_bucket(&store), in_bucket(&store))] {
        let held = lock(&a, 0).await.unwrap();
        assert!(problem(lock(&b, 0).await).contains("locked by `stack apply`"));
        assert!(problem(unlock(&b).await).contains("holder is alive"));
        let finish = async {
            add(&a, "task.a").await.unwrap();
            held.release().await.unwrap();
        };
        let (next, ()) = tokio::join!(lock(&b, 600), finish);
        assert_eq!(stages(&b), ["task.a"]);
        next.unwrap().release().await.unwrap();
        assert!(unlock(&b).await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn another_machines_lock_is_kept_while_its_heart_beats() {
    let store = Arc::new(InMemory::new());
    let (ledger, object) = (in_bucket(&store), object(&store, "lock"));
    let version = object.write(live_lock(), None).await.unwrap();
    assert!(problem(lock(&ledger, 0).await).contains("on runner-7"));
    let beat = async {
        tokio::time::sleep(Duration::from_millis(10)).await;
        object.write(live_lock(), version).await.unwrap();
    };
    let (cleared, ()) = tokio::join!(biased; unlock(&ledger), beat);
    assert!(problem(cleared).contains("holder is alive"));
}

#[tokio::test]
async fn a_run_whose_lock_was_taken_leaves_the_new_lock_alone() {
    let store = Arc::new(InMemory::new());
    let (ledger, object) = (in_bucket(&store), object(&store, "lock"));
    let held = lock(&ledger, 0).await.unwrap();
    let version = object.read().await.unwrap().map(|stored| stored.version);
    object.write(LOCK.into(), version).await.unwrap();
    assert!(problem(held.release().await).contains("lock was cleared"));
    assert_eq!(object.read().await.unwrap().unwrap().bytes, LOCK.as_bytes());
    assert!(add(&ledger, "task.a").await.is_err());
    assert_eq!(stages(&ledger), ["task.a"]);
}

#[tokio::test]
async fn bad_urls_say_what_is_wrong() {
    for (url, expected) in [
        ("bucket/prefix", "is not a URL"),
        ("ftp://bucket", "cannot be kept in ftp://"),
        ("s3:///prefix", "no valid bucket"),
        ("s3://id:key@bucket", "takes no credentials"),
        ("s3://bucket?regoin=x", "did you mean `region`"),
        ("s3://bucket/a//b", "invalid prefix"),
        ("file://", "names no folder"),
    ] {
        let message = problem(Store::open(
            Some((url, &span())),
            Path::new("/a"),
            "shop",
            "dev",
            &Host::default(),
        ));
        assert!(message.contains(expected), "{url}: {message}");
    }
}

#[tokio::test]
async fn fingerprints_depend_on_the_salt_and_are_slow_for_secrets() {
    let store = Arc::new(InMemory::new());
    let (a, b) = (in_bucket(&store), in_bucket(&store));
    assert_ne!(
        a.fingerprint("x".into(), false).await.unwrap(),
        b.fingerprint("x".into(), false).await.unwrap()
    );
    a.copy.snapshot().document.salt = "salt".into();
    // From Python's hashlib.pbkdf2_hmac.
    assert_eq!(
        a.fingerprint("secret".into(), true).await.unwrap(),
        "pbkdf2:4e8f09556c41f135a4981e66811a2c8dca6acb5f53f70a4d39678e6304dcc9e2"
    );
}

#[tokio::test]
async fn runs_go_together_unless_one_changes_what_the_other_uses() {
    let (root, store) = (tempfile::tempdir().unwrap(), Arc::new(InMemory::new()));
    for ledger in [local(root.path()).await.unwrap(), in_bucket(&store)] {
        let held = lock_for(&ledger, scope("b", "a"), 0).await.unwrap();
        for (other, may) in [
            (scope("c", "a"), true),
            (scope("c", ""), true),
            (scope("b c", ""), false),
            (scope("a", ""), false),
            (scope("c", "b"), false),
            (LockScope::Everything, false),
        ] {
            let taken = lock_for(&ledger, other.clone(), 0).await;
            assert_eq!(taken.is_ok(), may, "{other:?}");
            if let Ok(taken) = taken {
                taken.release().await.unwrap();
            }
        }
        held.release().await.unwrap();
        let whole = lock(&ledger, 0).await.unwrap();
        assert!(lock_for(&ledger, scope("c", ""), 0).await.is_err());
        whole.release().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn many_runs_at_once_lose_no_record() {
    let (root, store) = (tempfile::tempdir().unwrap(), Arc::new(InMemory::new()));
    for in_folder in [true, false] {
        let open = async || match in_folder {
            true => local(root.path()).await.unwrap(),
            false => in_bucket(&store),
        };
        let all_hold = Arc::new(tokio::sync::Barrier::new(24));
        let mut runs = tokio::task::JoinSet::new();
        for number in 0..24 {
            let (ledger, all_hold) = (open().await, Arc::clone(&all_hold));
            runs.spawn(async move {
                let stage = format!("task.t{number}");
                let held = lock_for(&ledger, scope(&stage, ""), 0).await;
                all_hold.wait().await;
                add(&ledger, &stage).await.unwrap();
                held.unwrap().release().await.unwrap();
            });
        }
        runs.join_all().await;
        let ledger = open().await;
        lock(&ledger, 0).await.unwrap().release().await.unwrap();
        assert_eq!(stages(&ledger).len(), 24);
    }
}

#[tokio::test]
async fn format_2_is_read_with_its_journal_and_closed_to_format_1() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join(".stack/ledger");
    let file = folder.join("dev.json");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(&file, include_str!("samples/ledger-2.json")).unwrap();
    // Its run died in the middle of a write.
    let journal = format!(
        "{}{{\"task.torn\":{{",
        include_str!("samples/ledger-2.journal")
    );
    std::fs::write(
        folder.join("dev.journal@7c1e4b0a9d2f4e6b8a3c5d7e9f1a2b3c"),
        journal,
    )
    .unwrap();

    let ledger = local(root.path()).await.unwrap();
    assert_eq!(stages(&ledger), ["task.kept", "task.new"]);
    lock(&ledger, 0).await.unwrap().release().await.unwrap();
    let stored: serde_json::Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(
        (
            &stored["version"],
            &stored["stages"]["task.new"]["in_flight"]
        ),
        (&1.into(), &true.into())
    );
}

#[tokio::test]
async fn a_large_ledger_is_seldom_written_whole_and_a_reader_misses_nothing() {
    let store = Arc::new(InMemory::new());
    let ledger = in_bucket(&store);
    let held = lock(&ledger, 0).await.unwrap();
    let mut whole_writes = Vec::new();
    for batch in 0..3 {
        for number in 0..1000 {
            add(&ledger, &format!("task.a[\"{batch}-{number}\"]"))
                .await
                .unwrap();
        }
        whole_writes.push(ledger.copy.snapshot().document.serial);
    }
    assert!(whole_writes[2] - whole_writes[0] < 5, "{whole_writes:?}");

    let reader = in_bucket(&store);
    reader.copy.reload().await.unwrap();
    assert_eq!(reader.records().len(), 3000);
    held.release().await.unwrap();
    reader.copy.reload().await.unwrap();
    assert!(reader.copy.snapshot().document.journals.is_empty() && reader.records().len() == 3000);
}

#[test]
fn what_only_a_later_release_knows_is_written_back() {
    let mut later: serde_json::Value = serde_json::from_str(LEDGER).unwrap();
    later["audit"] = "on".into();
    later["stages"]["pulumi.db"] = serde_json::json!({"place": 7});
    later["stages"]["terraform.infra"]["cost"] = 12.into();
    later["stages"]["terraform.infra"]["id"] = u128::MAX.to_string().parse().unwrap();
    later["stages"]["terraform.infra"]["identity"] = serde_json::json!({"marks": [], "account": 1});
    later["stages"]["terraform.infra"]["depends_on"] = serde_json::json!(["task.a", "pulumi.db"]);
    let document = Document::parse(later.to_string().as_bytes(), "sample").unwrap();
    let written: serde_json::Value = serde_json::from_slice(&document.to_bytes().unwrap()).unwrap();
    assert_eq!(written, later);
}
