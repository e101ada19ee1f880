//! Runs `helmfile build` where it can reach no cluster, chart, secret or other program.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use fs_err as fs;
use serde_json::Value as Json;
use stack_hcl_parse::syntax::Diagnostic;

use super::mirror::Mirror;
use crate::commands::import::helmfile::files::Files;
use crate::kinds::helm::yaml;
use crate::system::host::find_program;

/// These say what Helmfile makes of its files.
const SETTINGS: [&str; 5] = [
    "HELMFILE_EXPERIMENTAL",
    "HELMFILE_GO_YAML_V3",
    "HELMFILE_KUBE_CONTEXT",
    "HELMFILE_NAMESPACE",
    RENDER_YAML,
];
const RENDER_YAML: &str = "HELMFILE_RENDER_YAML";

/// One helmfile, as it is rendered.
pub(super) struct State {
    pub file: PathBuf,
    pub body: Json,
}

pub(super) struct Program {
    path: PathBuf,
    dir: PathBuf,
    arguments: Vec<OsString>,
    /// What the variables of the templates are added to, and what is set over them.
    inherited: BTreeMap<String, String>,
    own: BTreeMap<&'static str, OsString>,
    /// Renders every helmfile as a template, as versions before 1.0 did.
    pub renders_yaml: bool,
}

impl Program {
    pub fn new(
        files: &Files,
        mirror: &Mirror,
        host: &BTreeMap<String, String>,
        allows_exec: bool,
    ) -> Result<Self, Diagnostic> {
        let search = host.get("PATH").map_or("/usr/bin:/bin", String::as_str);
        let env = BTreeMap::from([("PATH".into(), search.into())]);
        let path = find_program(&env, OsStr::new("helmfile")).ok_or_else(|| {
            Diagnostic::error("`helmfile` was not found on the PATH").with_help(
                "the import has Helmfile render its own files, so install the version that you use",
            )
        })?;
        let cannot_run = |error| Diagnostic::error(format!("cannot run helmfile: {error}"));
        write_stand_ins(mirror).map_err(cannot_run)?;
        let (dir, at) = (mirror.path(&files.root), |name| {
            mirror.dir.join(name).into()
        });
        fs::create_dir_all(&dir).map_err(cannot_run)?;
        let mut program = Self {
            path,
            // With another chart for all releases, Helmfile fetches none. It still prints their own.
            arguments: vec![
                "--chart".into(),
                at("chart"),
                "--helm-binary".into(),
                at("bin/helm"),
                "--file".into(),
                mirror.path(&files.entry).into(),
                "--allow-no-matching-release".into(),
            ],
            inherited: host.clone(),
            own: BTreeMap::from([
                ("PWD", dir.clone().into()),
                ("TMPDIR", at("tmp")),
                ("HELM_PLUGINS", at("plugins")),
                ("HELMFILE_DISABLE_HOOKS", "true".into()),
                ("HELMFILE_UPGRADE_NOTICE_DISABLED", "true".into()),
                ("STACK_IMPORT_DIR", mirror.dir.clone().into()),
                (
                    "STACK_IMPORT_PATH",
                    format!("{search}:/usr/bin:/bin").into(),
                ),
            ]),
            dir,
            renders_yaml: false,
        };
        let is_setting = |name: &str| SETTINGS.contains(&name);
        program.inherited.retain(|name, _| match allows_exec {
            true => is_setting(name) || !name.starts_with("HELMFILE_"),
            false => is_setting(name) || name == "HOME",
        });
        if !allows_exec {
            // No folder can be made below a file, so no remote file is fetched. It could have hooks.
            program
                .own
                .insert("HELMFILE_CACHE_HOME", at("bin/helm/cache"));
            program.own.insert("PATH", at("bin"));
        }
        let help = |it: &Self| it.run(&["build", "--help"], &BTreeMap::new());
        let help = help(&program).or_else(|_| {
            // It is a version manager's shim, which needs the real PATH.
            program.own.insert("PATH", search.into());
            help(&program)
        });
        let help = help.map_err(|it| Diagnostic::error("cannot run helmfile").with_detail(it))?;
        let in_order = "--sequential-helmfiles";
        program
            .arguments
            .extend(help.contains(in_order).then(|| in_order.into()));
        Ok(program)
    }

    /// An error is what Helmfile printed.
    pub fn build(
        &self,
        mirror: &Mirror,
        environment: &str,
        embeds_values: bool,
        variables: &BTreeMap<String, String>,
    ) -> Result<Vec<State>, String> {
        let environment = format!("--environment={environment}");
        let arguments = ["--quiet", &environment, "build", "--embed-values"];
        let output = self.run(&arguments[..3 + usize::from(embeds_values)], variables);
        let output = output.map_err(|error| mirror.with_real_paths(&error))?;
        let output = format!("\n{}", mirror.with_real_paths(&output));
        let state = |text: &str| {
            let (file, text) = text.split_once('\n')?;
            let mut body = yaml::documents(text).ok()?.into_iter().next()?;
            mirror.read_texts(body.get_mut("releases").unwrap_or(&mut Json::Null));
            let file = PathBuf::from(file);
            Some(State { file, body })
        };
        let states = output.split("\n---\n#  Source: ").skip(1).map(state);
        let states: Option<_> = states.collect();
        states.ok_or_else(|| "`helmfile build` printed something that is not YAML".to_owned())
    }

    fn run(
        &self,
        arguments: &[&str],
        variables: &BTreeMap<String, String>,
    ) -> Result<String, String> {
        let output = Command::new(&self.path)
            .args(&self.arguments)
            .args(arguments)
            .current_dir(&self.dir)
            .env_clear()
            .envs(&self.inherited)
            .envs(variables)
            .envs(&self.own)
            .envs(self.renders_yaml.then_some((RENDER_YAML, "true")))
            .stdin(Stdio::null())
            .output()
            .map_err(|error| error.to_string())?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        }
    }
}

fn write_stand_ins(mirror: &Mirror) -> io::Result<()> {
    let files = [
        ("bin/helm", include_str!("helm.sh")),
        (
            "chart/Chart.yaml",
            "apiVersion: v2\nname: none\nversion: 0.0.0\n",
        ),
        (
            "plugins/secrets/plugin.yaml",
            "name: secrets\nversion: 4.0.0\n",
        ),
    ];
    for (name, text) in files {
        let path = mirror.dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        fs::write(path, text)?;
    }
    fs::create_dir(mirror.dir.join("tmp"))?;
    fs::set_permissions(
        mirror.dir.join("bin/helm"),
        PermissionsExt::from_mode(0o700),
    )
}
