//! One test's project, environment and network.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

use anyhow::Context;
use serde_json::Value;
use walkdir::WalkDir;
use xtask::sandbox::network::Network;
use xtask::sandbox::{Sandbox, enclosure, files};
use xtask::variant::{self, Engine, Helm};
use xtask::workspace_root;

use super::servers::Servers;
use super::shims::Shims;
use super::{Call, Invocation, Run, must};

/// An empty project folder, a clean environment with the pinned tools, and a loopback-only network.
///
/// Making one moves the calling thread into that network, along with the threads and processes
/// that it starts later. Dropping it ends every process that the test started.
pub struct Test {
    pub(crate) servers: Servers,
    pub(crate) is_shared: bool,
    id: String,
    project: PathBuf,
    shims: Shims,
    engine: Engine,
    helm: Helm,
    env: Mutex<BTreeMap<String, Option<OsString>>>,
    /// Last, so that the processes have ended when it is removed.
    _folder: Folder,
}

/// Making a test.
impl Test {
    /// A test with a network to itself. Any port is free, and the servers it asks for are its own.
    pub fn isolated() -> Self {
        let test = Self::create(false);
        must(Network::enter_new());
        test
    }

    /// A test in the network where servers start once and serve every such test.
    ///
    /// Name what you create there with [`Self::unique`], and take ports from [`super::free_port`].
    pub fn shared() -> Self {
        let test = Self::create(true);
        Servers::enter_shared_network();
        test
    }

    fn create(is_shared: bool) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        let id = format!("t{:03}", NEXT.fetch_add(1, Ordering::Relaxed));
        let sandbox = must(Sandbox::new(&id));
        let project = sandbox.dir().join("project");
        must(fs::create_dir(&project));
        println!("project: {}", project.display());

        let engine = env::var(variant::ENGINE_VARIABLE).map(|name| must(name.parse()));
        let helm = env::var(variant::HELM_VARIABLE).map(|name| must(name.parse()));
        Self {
            is_shared,
            id,
            project,
            shims: Shims::new(&sandbox),
            engine: Engine::default(),
            helm: Helm::default(),
            env: Mutex::default(),
            _folder: Folder(sandbox.dir().to_owned()),
            servers: Servers::new(sandbox),
        }
        .with_engine(engine.unwrap_or_default())
        .with_helm(helm.unwrap_or_default())
    }

    /// Overrides the run's engine. For OpenTofu, `terraform` leaves `PATH`, so that `stack` picks
    /// `tofu` unasked; otherwise both are there.
    pub fn with_engine(mut self, engine: Engine) -> Self {
        self.engine = engine;
        match engine {
            Engine::Tofu => self.remove_tool("terraform"),
            _ => self.shims.install("terraform", &self.tool("terraform")),
        }
        self
    }

    /// Overrides the run's Helm.
    pub fn with_helm(mut self, helm: Helm) -> Self {
        self.helm = helm;
        self.shims.install("helm", &self.tool("helm"));
        self
    }

    pub fn engine(&self) -> Engine {
        self.engine
    }

    pub fn helm_version(&self) -> Helm {
        self.helm
    }

    /// `name` with a suffix that no other test has.
    pub fn unique(&self, name: &str) -> String {
        format!("{name}-{}", self.id)
    }

    /// Says loudly that this machine cannot run the test, which should then return.
    #[track_caller]
    pub fn skip(&self, reason: &str) {
        assert!(
            env::var_os(variant::STRICT_VARIABLE).is_none(),
            "this test cannot run here, and no skip is allowed: {reason}"
        );
        let line = format!(
            "{}: {reason}\n",
            thread::current().name().unwrap_or("a test")
        );
        // Not eprintln!, whose output is hidden for a test that passes.
        must(io::stderr().write_all(format!("SKIPPED {line}").as_bytes()));
        let list = must(enclosure::current_dir()).join(variant::SKIP_LIST);
        let mut list = must(fs::File::options().create(true).append(true).open(list));
        must(list.write_all(line.as_bytes()));
    }

    pub(crate) fn sandbox(&self) -> &Sandbox {
        &self.servers.sandbox
    }
}

/// Files. Paths are relative to the project.
impl Test {
    pub fn dir(&self) -> &Path {
        &self.project
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project.join(path)
    }

    /// Writes a file, and the folders above it. One that starts with `#!` is made executable.
    #[track_caller]
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        must(fs::create_dir_all(path.parent().unwrap()));
        must(fs::write(&path, &content));
        if content.as_ref().starts_with(b"#!") {
            must(fs::set_permissions(
                &path,
                fs::Permissions::from_mode(0o755),
            ));
        }
        self
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        must(fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display())))
    }

    /// Replaces text that the file must hold.
    #[track_caller]
    pub fn edit(&self, path: impl AsRef<Path>, from: &str, to: &str) -> &Self {
        let text = self.read(&path);
        assert!(text.contains(from), "no {from:?} in:\n{text}");
        self.write(path, text.replace(from, to))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).exists()
    }

    /// Copies the contents of a folder of `tests/e2e`, such as `fixtures/charts/web`, into `to`.
    #[track_caller]
    pub fn copy(&self, from: &str, to: impl AsRef<Path>) -> &Self {
        let from = workspace_root().join("tests/e2e").join(from);
        must(files::copy_sources(&from, &self.path(to)));
        self
    }

    /// Makes the project a copy of one of `stacks/examples`.
    #[track_caller]
    pub fn copy_example(&self, name: &str) -> &Self {
        let from = workspace_root().join("stacks/examples").join(name);
        must(files::copy_sources(&from, &self.project));
        self
    }

    /// The files under `dir` that hold `text`: for proving that a secret was not stored.
    #[track_caller]
    pub fn files_containing(&self, dir: impl AsRef<Path>, text: &str) -> Vec<PathBuf> {
        let holds_text = |path: &PathBuf| {
            let is_file = path.is_file() && !path.is_symlink();
            is_file && String::from_utf8_lossy(&must(fs::read(path))).contains(text)
        };
        let entries = WalkDir::new(self.path(dir)).into_iter();
        let paths = entries.map(|entry| must(entry).path().to_owned());
        paths.filter(holds_text).collect()
    }
}

/// Running things, in the project and with the test's environment.
impl Test {
    /// Sets a variable for every later command.
    pub fn set_env(&self, name: &str, value: impl AsRef<OsStr>) -> &Self {
        let value = Some(value.as_ref().to_owned());
        self.env.lock().unwrap().insert(name.to_owned(), value);
        self
    }

    pub fn unset_env(&self, name: &str) -> &Self {
        self.env.lock().unwrap().insert(name.to_owned(), None);
        self
    }

    /// Runs `stack` to its end, with no terminal and an empty standard input.
    #[track_caller]
    pub fn stack(&self, args: &[&str]) -> Run {
        self.stack_command(args).run()
    }

    /// `stack`, to be given a folder, variables or input, or to be run in the background.
    pub fn stack_command(&self, args: &[&str]) -> Invocation {
        self.command(self.stack_binary(), args)
    }

    pub fn stack_binary(&self) -> PathBuf {
        env::var_os(variant::BINARY_VARIABLE).unwrap().into()
    }

    /// `stack apply --auto-approve`, which must succeed.
    #[track_caller]
    pub fn apply(&self) -> Run {
        self.stack(&["apply", "--auto-approve"]).success()
    }

    /// `stack destroy --auto-approve`, which must succeed.
    #[track_caller]
    pub fn destroy(&self) -> Run {
        self.stack(&["destroy", "--auto-approve"]).success()
    }

    /// The document of `stack plan --json`, which must succeed.
    #[track_caller]
    pub fn plan(&self) -> Value {
        self.stack(&["plan", "--json"]).success().json()
    }

    /// Runs any program to its end. It is not recorded in [`Self::calls`].
    #[track_caller]
    pub fn run(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Run {
        self.command(program, args).run()
    }

    /// Runs the test's engine itself, in a folder of the project.
    #[track_caller]
    pub fn terraform(&self, dir: impl AsRef<Path>, args: &[&str]) -> Run {
        self.command(self.engine.program(), args).dir(dir).run()
    }

    pub fn command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Invocation {
        let mut command = self.sandbox().command(self.tool(program));
        command.args(args).current_dir(&self.project);
        for (name, value) in &*self.env.lock().unwrap() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Invocation::new(command, self.sandbox().dir())
    }

    /// The real file of a pinned tool, in the version that this test uses.
    pub fn tool(&self, program: impl AsRef<OsStr>) -> PathBuf {
        let tools = self.sandbox().tools();
        match program.as_ref().to_str() {
            Some("terraform") if self.engine != Engine::Tofu => {
                tools.path(self.engine.group(), "terraform")
            }
            Some("helm") => tools.path(self.helm.group(), "helm"),
            _ => self.sandbox().resolve(program),
        }
    }

    /// The reference OCI registry. `None` reports the test as skipped.
    #[track_caller]
    pub fn registry_program(&self) -> Option<PathBuf> {
        let (tools, group) = (self.sandbox().tools(), xtask::tools::Group::Registry);
        if !tools.has(group) {
            self.skip("the OCI registry comes from Debian, and this machine has no apt-get");
            return None;
        }
        Some(tools.path(group, "docker-registry"))
    }

    /// The command lines of the live processes that this test started, directly or not.
    pub fn processes(&self) -> Vec<String> {
        let pids = self.sandbox().processes().into_iter();
        pids.flat_map(|pid| fs::read(format!("/proc/{}/cmdline", pid.as_raw_nonzero())))
            .map(|line| String::from_utf8_lossy(&line).replace('\0', " "))
            .collect()
    }
}

/// The tools as `stack` finds them on `PATH`.
impl Test {
    /// Every run of `terraform`, `tofu`, `helm` and `nomad` through `PATH`, oldest first.
    pub fn calls(&self) -> Vec<Call> {
        self.shims.calls()
    }

    /// The targets of each `apply` among [`Self::calls`], from the `plan` that wrote its plan file.
    /// An untargeted apply has none.
    pub fn applies(&self) -> Vec<Vec<String>> {
        super::shims::applies(&self.calls())
    }

    pub fn forget_calls(&self) {
        self.shims.forget_calls();
    }

    /// Runs shell code before each later call of a recorded tool; `""` stops that. The code has
    /// the call's arguments and `$real`, the tool, and may wait, or `exit` in the tool's place.
    pub fn intercept(&self, program: &str, shell_code: &str) {
        self.shims.intercept(program, shell_code);
    }

    /// Takes a pinned tool off `PATH`.
    pub fn remove_tool(&self, program: &str) {
        self.shims.remove(program);
    }
}

struct Folder(PathBuf);

impl Drop for Folder {
    fn drop(&mut self) {
        if env::var_os(variant::KEEP_VARIABLE).is_none() {
            let _ = fs::remove_dir_all(&self.0);
        }
    }
}
