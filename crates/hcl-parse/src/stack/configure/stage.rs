//! What every stage takes, and the `terraform`, `nomad` and `task` blocks.

use std::time::Duration;

use super::arguments::Arguments;
use super::{Instance, Reader, literal, shape};
use crate::eval::Value;
use crate::stack::{
    BackendConfig, Block, Entries, GateConfig, Jobspec, NomadConfig, Probe, Ready, Retry,
    StageConfig, StageKind, TaskConfig, TerraformConfig, ToolConfig,
};

const READY_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const RETRY_ATTEMPTS: u32 = 3;
const RETRY_DELAY: Duration = Duration::from_secs(5);

impl Reader<'_> {
    pub fn stage(&self, block: &Block, instance: &Instance) -> StageConfig {
        let stack = self.context.stack();
        let mut arguments = self.arguments(&block.body);
        if let Some(passthrough) = stack
            .passthrough
            .as_ref()
            .filter(|it| it.stage == block.address)
        {
            let inputs =
                passthrough.inputs(stack, arguments.get("inputs"), &self.context.variables);
            arguments.set("inputs", inputs);
        }
        let tool = match instance.address.kind {
            StageKind::Terraform => {
                let own_backend = arguments.nested("backend").next().is_some();
                if let Some(backend) = stack.backend.as_ref().filter(|_| !own_backend) {
                    arguments.add_nested(self.arguments(backend));
                }
                ToolConfig::Terraform(Box::new(arguments.terraform(block, own_backend)))
            }
            StageKind::Helm => ToolConfig::Helm(Box::new(arguments.helm(instance))),
            StageKind::Nomad => ToolConfig::Nomad(Box::new(arguments.nomad())),
            StageKind::Task => ToolConfig::Task(Box::new(arguments.task())),
        };
        StageConfig {
            address: instance.address.clone(),
            span: block.span().clone(),
            env: arguments.env(),
            timeout: arguments.timeout(),
            prevent_destroy: arguments.flag("prevent_destroy", false),
            retry: arguments.nested("retry").next().map(Arguments::retry),
            ready: arguments.nested("ready").map(Arguments::ready).collect(),
            tool,
            arguments: arguments.to_value(),
        }
    }
}

impl Arguments<'_> {
    fn retry(&self) -> Retry {
        let patterns = self.setting("on", |value| {
            let patterns = shape::as_texts(value)
                .into_iter()
                .zip(1..)
                .map(|(pattern, number)| {
                    regex::Regex::new(&pattern).map_err(|error| {
                        // The lines before the last quote the pattern.
                        let text = error.to_string();
                        let cause = text
                            .lines()
                            .last()
                            .unwrap_or_default()
                            .trim_start_matches("error: ");
                        format!("item {number} is no regular expression: {cause}")
                    })
                });
            patterns.collect()
        });
        Retry {
            attempts: self
                .integer("attempts", 1..=1000)
                .and_then(|s| s.into_known())
                .unwrap_or(RETRY_ATTEMPTS),
            delay: self
                .parsed("delay", literal::duration)
                .and_then(|s| s.into_known())
                .unwrap_or(RETRY_DELAY),
            on: patterns.and_then(|s| s.into_known()).unwrap_or_default(),
        }
    }

    fn ready(&self) -> Ready {
        let probe = if let Some(url) = self.parsed("http", literal::http_url) {
            Probe::Http {
                url,
                status: self.integers("status", 100..=599).unwrap_or_default(),
            }
        } else if let Some(address) = self.parsed("tcp", literal::host_and_port) {
            Probe::Tcp(address)
        } else {
            Probe::Command {
                command: self.or_unknown(self.command("command")),
                dir: self.dir().to_path_buf(),
            }
        };
        Ready {
            probe,
            timeout: self.timeout().unwrap_or(READY_TIMEOUT),
            span: self.body.header.clone(),
        }
    }

    fn terraform(&self, block: &Block, own_backend: bool) -> TerraformConfig {
        self.refuse_sensitive(&["workspace"]);
        let gates = self
            .nested("gate")
            .zip(&block.gates)
            .map(|(gate, declaration)| GateConfig {
                declaration: declaration.clone(),
                env: gate.env(),
                ready: gate.nested("ready").map(Arguments::ready).collect(),
            });
        TerraformConfig {
            source: self.or_unknown(self.parsed("source", |text| self.source(text))),
            inputs: self.entries("inputs"),
            var_files: self.paths("var_files"),
            workspace: self.parsed("workspace", literal::workspace),
            engine: self.engine(),
            cluster: self.cluster(),
            backend: self
                .nested("backend")
                .next()
                .map(|backend| backend.backend(own_backend)),
            gates: gates.collect(),
        }
    }

    pub(super) fn engine(&self) -> Option<crate::terraform::Engine> {
        self.parsed("engine", literal::engine)
            .and_then(|s| s.into_known())
            .or(self.reader.context.stack().engine)
    }

    fn backend(&self, in_stage: bool) -> BackendConfig {
        if self.body.name() == "local" {
            self.refuse_sensitive(&["path", "workspace_dir"]);
        }
        let span = self.body.header.clone();
        let arguments = self
            .body
            .arguments
            .iter()
            .map(|argument| (argument.name.clone(), argument.name_span.clone()));
        let blocks = self
            .body
            .blocks
            .iter()
            .map(|block| (block.keyword.clone(), block.header.clone()));
        BackendConfig {
            kind: self.body.name().to_owned(),
            arguments: Entries {
                value: self.to_value(),
                span: span.clone(),
                entry_spans: arguments.chain(blocks).collect(),
            },
            in_stage,
            span,
        }
    }

    fn nomad(&self) -> NomadConfig {
        self.refuse_sensitive(&["namespace", "region"]);
        let file = self.parsed("file", |text| Ok(Jobspec::File(self.path(text))));
        let text = || {
            self.parsed("jobspec", |text| {
                Ok(Jobspec::Text {
                    text: text.to_owned(),
                    dir: self.dir().to_path_buf(),
                })
            })
        };
        NomadConfig {
            jobspec: self.or_unknown(file.or_else(text)),
            inputs: self.entries("inputs"),
            var_files: self.paths("var_files"),
            address: self.text("address"),
            token: self.text("token"),
            namespace: self.text("namespace"),
            region: self.text("region"),
            preserve_counts: self.flag("preserve_counts", false),
            promote: self.flag("promote", false),
            wait: self.flag("wait", true),
        }
    }

    fn task(&self) -> TaskConfig {
        TaskConfig {
            command: self.or_unknown(self.command("command")),
            dir: self.working_dir(),
            cluster: self.cluster(),
            destroy: self.command("destroy"),
            before_destroy: self.flag("before_destroy", false),
            unless: self.command("unless"),
            run_on: self.integers("run_on", 1..=255).unwrap_or_else(|| vec![1]),
            triggers: self.get("triggers").cloned().unwrap_or_else(Value::null),
        }
    }
}
