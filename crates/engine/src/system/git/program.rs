//! Calls the `git` program, which has all of the user's logins and settings.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;

use stack_hcl_parse::syntax::Diagnostic;

use super::remote::Remote;
use crate::failure::Failure;
use crate::system::context::ToolContext;
use crate::system::process::{Command, Output};
use crate::system::shell::shell_word;

/// A hook inherits these, and they would lead git to the repository that ran the hook.
const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

/// Hands git the URL's login from the environment, so that it is on no command line.
const HELPER: &str = r#"!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$STACK_GIT_USER" "$STACK_GIT_PASSWORD"; }; f"#;

/// Fetches into the bare `repository`. `false` if the remote lacks a ref that was asked for by name.
pub(super) async fn fetch(
    context: &ToolContext,
    repository: &Path,
    remote: &Remote,
    refspecs: &[String],
) -> Result<bool, Failure> {
    let key = remote.ssh_key.as_ref();
    let key = key.map(|key| context.private_file("", key.as_bytes()));
    let key = key.transpose()?;
    let git = || {
        let git = Command::new(context, "git").signal_group();
        let git = (REPOSITORY_VARIABLES.iter().fold(git, Command::env_remove))
            .envs([("GIT_TERMINAL_PROMPT", "0"), ("LANGUAGE", "en")])
            .arg("--git-dir")
            .arg(repository);
        let ssh = context.host().var("GIT_SSH_COMMAND").unwrap_or("ssh");
        let ssh =
            (key.as_ref()).map(|it| format!("{ssh} -i {}", shell_word(&it.to_string_lossy())));
        git.envs(ssh.map(|ssh| ("GIT_SSH_COMMAND", ssh)))
    };
    let mut first_refusal = None;
    for (git, url) in attempts(context, remote, &git).await? {
        // One pack arrives whole or not at all, and nothing is to go on in the background.
        let settings = ["fetch.unpackLimit=1", "gc.auto=0", "maintenance.auto=false"];
        // As in a clone, an `includeIf "hasconfig:remote.*.url:…"` applies.
        let origin = format!("remote.origin.url={url}");
        let settings = settings.into_iter().chain([origin.as_str()]);
        let git = git.args(settings.flat_map(|it| ["-c", it])).arg("fetch");
        let git = git.args(["--prune", "--no-tags", "--no-recurse-submodules", "--quiet"]);
        let output = git.args(["--", &url]).args(refspecs).run().await?;
        if output.success() || output.stderr.contains("couldn't find remote ref") {
            return Ok(output.success());
        }
        first_refusal.get_or_insert_with(|| cannot_fetch(&url, &output));
    }
    first_refusal.map_or(Ok(false), Err)
}

/// The commands to try in turn, each with its URL.
async fn attempts(
    context: &ToolContext,
    remote: &Remote,
    git: &(dyn Fn() -> Command + Sync),
) -> Result<Vec<(Command, String)>, Failure> {
    let url = remote.shown();
    if let Some(long) = remote.as_ssh_url() {
        // An `insteadOf` may be written for either spelling.
        let asked = git().args(["ls-remote", "--get-url", "--", &long]);
        let used = asked.secret_stdout().run().await?.stdout;
        return Ok(match used.trim_ascii() == long.as_bytes() {
            true => vec![(git(), url), (git(), long)],
            false => vec![(git(), long), (git(), url)],
        });
    }
    let (Some((user, password)), Ok(parsed)) = (remote.login(), url::Url::parse(&url)) else {
        return Ok(vec![(git(), url)]);
    };
    // The login goes to its own server only, and the user's helpers get no chance to store it.
    let scope = format!("credential.{}", parsed.origin().ascii_serialization());
    let given = git()
        .args(["-c", "credential.helper=", "-c"])
        .arg(format!("{scope}.helper={HELPER}"))
        .env("STACK_GIT_USER", &user)
        .env(
            "STACK_GIT_PASSWORD",
            password.as_deref().unwrap_or_default(),
        );
    let mut attempts = vec![(given, url.clone())];
    if password.is_none() {
        // If it was no token, it is a name whose password the user's helpers know.
        let count = context.host().var("GIT_CONFIG_COUNT");
        let count: u64 = count
            .and_then(|it| it.parse::<u32>().ok())
            .map_or(0, u64::from);
        let named = git()
            .env("GIT_CONFIG_COUNT", (count + 1).to_string())
            .env(format!("GIT_CONFIG_KEY_{count}"), scope + ".username")
            .env(format!("GIT_CONFIG_VALUE_{count}"), user);
        attempts.push((named, url));
    }
    Ok(attempts)
}

fn cannot_fetch(url: &str, output: &Output) -> Failure {
    let help = if url.starts_with("http") && output.stderr.contains("' not found") {
        "the server answered 404: check the URL, and that your login may read the repository"
    } else {
        "`git ls-remote URL` must work without a prompt"
    };
    output.failure_from(Diagnostic::error(format!("cannot fetch {url}")).with_help(help))
}

/// What git prints for a question about the work tree around `dir`, or else its complaint.
/// `None` if git is not installed. Like libgit2, it reads the settings of this process's user.
pub(super) fn ask(
    dir: &Path,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Option<Result<Vec<u8>, String>> {
    let mut git = std::process::Command::new("git");
    for name in REPOSITORY_VARIABLES {
        git.env_remove(name);
    }
    git.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")]);
    git.env("LANGUAGE", "en").stdin(Stdio::null());
    let output = git.arg("-C").arg(dir).args(arguments).output().ok()?;
    Some(match output.status.success() {
        true => Ok(output.stdout),
        false => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
    })
}
