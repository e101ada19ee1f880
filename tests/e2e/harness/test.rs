//! One test's project, environment and network.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use xtask::sandbox::Sandbox;
use xtask::sandbox::network::Network;
use xtask::variant::{self, Engine, Helm};

use super::namespaces::needs_namespaces;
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
    pub(crate) env: Mutex<BTreeMap<String, Option<OsString>>>,
    /// Last, so that the processes have ended when it is removed.
    _folder: Folder,
}

/// Making a test.
impl Test {
    /// A test with a network to itself. Any port is free, and the servers it asks for are its own.
    pub fn isolated() -> Self {
        needs_namespaces("it needs a network of its own");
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
            // Every plan that `stack` reads from its file is then held against `show`.
            env: Mutex::new([("STACK_READ_PLANS".to_owned(), Some("both".into()))].into()),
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

    pub(crate) fn sandbox(&self) -> &Sandbox {
        &self.servers.sandbox
    }
}

/// Where things are, and how they are run.
impl Test {
    pub fn dir(&self) -> &Path {
        &self.project
    }

    pub fn stack_binary(&self) -> PathBuf {
        env::var_os(variant::BINARY_VARIABLE).unwrap().into()
    }

    /// Runs the test's engine itself, in a folder of the project.
    #[track_caller]
    pub fn terraform(&self, dir: impl AsRef<Path>, args: &[&str]) -> Run {
        self.command(self.engine.program(), args).dir(dir).run()
    }

    pub fn command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Invocation {
        if program.as_ref() == "unshare" {
            needs_namespaces("it makes namespaces");
        }
        let command = self.sandbox().command(self.tool(program));
        self.invocation(command, args, self.sandbox().dir())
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

    /// The real Terragrunt, which only the full run installs.
    pub fn terragrunt_program(&self) -> PathBuf {
        (self.sandbox().tools()).path(xtask::tools::Group::Rivals, "terragrunt")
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

    /// Only the full run installs it.
    pub fn conftest_program(&self) -> PathBuf {
        (self.sandbox().tools()).path(xtask::tools::Group::Policies, "conftest")
    }

    /// Only the full run installs it.
    pub fn neovim_program(&self) -> PathBuf {
        (self.sandbox().tools()).path(xtask::tools::Group::Editors, "nvim")
    }

    /// The real Helmfile, which only the full run installs.
    pub fn helmfile_program(&self) -> PathBuf {
        (self.sandbox().tools()).path(xtask::tools::Group::Rivals, "helmfile")
    }

    /// The command lines of the live processes that this test started, directly or not.
    pub fn processes(&self) -> Vec<String> {
        must(self.sandbox().processes())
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

    /// Puts a script on `PATH`, in place of a program that is not pinned.
    #[track_caller]
    pub fn add_program(&self, program: &str, script: &str) {
        self.remove_tool(program);
        self.write(self.sandbox().bin().join(program), script);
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
