//! The checks that only `stack validate` makes, since a run may not touch the stages in question.
//!
//! The outputs of Terraform stages get the types that their modules' source shows, and whatever reads
//! one is evaluated again. The evaluator then finds the mistakes, as it would in a run.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use crate::eval::{Budget, Type, Typing, Value};
use crate::stack::address::{BlockAddress, StageKind};
use crate::stack::config::{StageConfig, ToolConfig};
use crate::stack::configure::instances::instances;
use crate::stack::configure::reader::{Mode, Reader};
use crate::stack::configure::sources::{data_config, tunnel_config};
use crate::stack::configure::values::block_value;
use crate::stack::kinds::given::{Given, Subject, VarFiles};
use crate::stack::kinds::jobspec::Jobspecs;
use crate::stack::kinds::terraform::deep::{self as module, Wanted};
use crate::stack::kinds::terraform::local_module::Modules;
use crate::stack::kinds::{self, waits_for_files};
use crate::stack::model::body::literal_key;
use crate::stack::model::context::{Context, Results};
use crate::stack::model::instance::{Instance, Instances};
use crate::stack::model::order;
use crate::stack::model::problems::with_note;
use crate::stack::model::stack::{Block, Reference};
use crate::stack::schema::purpose::Purpose;
use crate::syntax::{Diagnostic, Diagnostics, Expr, ProblemKind};

type Values = BTreeMap<BlockAddress, Value>;

/// What has been read from the disk. It serves every environment.
pub struct Sources {
    pub modules: Modules,
    pub jobspecs: Jobspecs,
    pub var_files: VarFiles,
}

/// A block that the checks before every run have been through.
pub struct Visited<'a> {
    pub block: &'a Block,
    pub readers: Vec<&'a Reference>,
    /// Its instances among all.
    pub stages: Range<usize>,
}

/// What those checks have come to.
pub struct Plain<'a> {
    pub context: &'a Context,
    pub blocks: &'a [Visited<'a>],
    pub values: &'a Values,
    pub stages: &'a [StageConfig],
    pub problems: &'a Diagnostics,
}

/// The further problems, and the Nomad instances whose arguments have gained types.
pub fn check(plain: &Plain<'_>, sources: &mut Sources) -> (Diagnostics, Vec<StageConfig>) {
    let sure = Pass::run(plain, sources, Typing::Sure);
    let (mut found, typed_jobs, live) = (sure.found, sure.typed_jobs, sure.live);
    // A null fits any type, but has no attributes. So only those count where a value may be null.
    if sure.hides_types || (!sure.values.typed.is_empty() && plain.context.stack().mentions("null"))
    {
        let more = Pass::run(plain, sources, Typing::UnlessNull).found;
        found.extend(
            more.into_iter()
                .filter(|(_, it)| it.kind() == ProblemKind::FailedAccess),
        );
    }
    // An unknown value counts as sensitive if any part that it may be taken from is.
    found.retain(|(_, it)| it.kind() != ProblemKind::Sensitivity);
    if found.is_empty() {
        return (Diagnostics::new(), typed_jobs);
    }
    let start = |problem: &Diagnostic| Some(problem.labels().first()?.0.start_key());
    let reported: HashSet<_> = plain.problems.iter().filter_map(start).collect();
    // No run evaluates a local or a data source that nothing needs.
    let needed = order::dependencies_first(plain.context.stack(), live);
    let needed: HashSet<_> = needed.into_iter().map(Block::address).collect();
    let new = found.into_iter().filter(|(_, problem)| {
        problem.labels().len() > 1 || start(problem).is_none_or(|it| !reported.contains(&it))
    });
    let judged = new.map(|(block, problem)| match needed.contains(block) {
        true => problem,
        false => problem.into_warning(),
    });
    (judged.collect(), typed_jobs)
}

struct Typed<'a> {
    typing: Typing,
    plain: &'a Values,
    /// Only the blocks of which more is known than `plain` has.
    typed: Values,
}

impl Results for Typed<'_> {
    fn value(&self, block: &BlockAddress) -> Value {
        (self.typed.get(block).cloned()).unwrap_or_else(|| self.plain.value(block))
    }

    fn typing(&self) -> Typing {
        self.typing
    }
}

struct Pass<'a> {
    plain: &'a Plain<'a>,
    values: Typed<'a>,
    budget: Budget,
    found: Vec<(&'a BlockAddress, Diagnostic)>,
    typed_jobs: Vec<StageConfig>,
    /// The outputs, and the stages that are known to have an instance.
    live: Vec<&'a BlockAddress>,
    /// Some output lost a type because it may be null.
    hides_types: bool,
}

impl<'a> Pass<'a> {
    fn run(plain: &'a Plain<'a>, sources: &mut Sources, typing: Typing) -> Self {
        let mut pass = Self {
            plain,
            values: Typed {
                typing,
                plain: plain.values,
                typed: Values::new(),
            },
            budget: Budget::default(),
            found: Vec::new(),
            typed_jobs: Vec::new(),
            live: Vec::new(),
            hides_types: false,
        };
        for visited in plain.blocks {
            let (address, mut problems) = (&visited.block.address, Diagnostics::new());
            let value = pass.block(visited, sources, &mut problems);
            (pass.values.typed).extend(value.map(|value| (address.clone(), value)));
            (pass.found).extend(problems.into_iter().map(|problem| (address, problem)));
        }
        pass
    }

    fn reader(&self) -> Reader<'_> {
        Reader::new(self.plain.context, &self.values, Mode::Check).limited_by(&self.budget)
    }

    /// `None` if no more is known of the block's value than before.
    fn block(
        &mut self,
        visited: &'a Visited<'a>,
        sources: &mut Sources,
        problems: &mut Diagnostics,
    ) -> Option<Value> {
        let block = visited.block;
        let is_typed = block
            .references
            .iter()
            .any(|it| it.purpose != Purpose::Order && self.values.typed.contains_key(&it.target));
        if let BlockAddress::Output(_) = block.address {
            self.live.push(&block.address);
        }
        match block.address {
            BlockAddress::Stage(kind, _) => self.stage(kind, visited, is_typed, sources, problems),
            // What it names may be gone already.
            BlockAddress::Removed(..) => None,
            _ if !is_typed => None,
            BlockAddress::Local(_) | BlockAddress::Output(_) | BlockAddress::Cluster(_) => Some(
                self.reader()
                    .run_into(problems, |it| block_value(it, block)),
            ),
            BlockAddress::Tunnel(_) => {
                self.reader()
                    .run_into(problems, |it| tunnel_config(it, block));
                None
            }
            BlockAddress::Data(kind, _) => {
                self.reader()
                    .run_into(problems, |it| data_config(it, kind, block));
                None
            }
        }
    }

    fn stage(
        &mut self,
        kind: StageKind,
        visited: &'a Visited<'a>,
        is_typed: bool,
        sources: &mut Sources,
        problems: &mut Diagnostics,
    ) -> Option<Value> {
        let block = visited.block;
        let before = problems.len();
        let instances = self.reader().run_into(problems, |it| instances(it, block));
        let any = matches!(instances, Instances::Unknown).then(|| Instance::any(block, false));
        let (any, is_doubtful) = (any.flatten(), matches!(instances, Instances::Unknown));
        let all = match &instances {
            Instances::Single(instance) => std::slice::from_ref(instance),
            Instances::Keyed(all) => all.as_slice(),
            Instances::Unknown | Instances::Disabled => any.as_slice(),
        };
        if problems.len() > before || !(all.is_empty() || is_doubtful) {
            self.live.push(&block.address);
        }
        let wanted = Wanted::by(&visited.readers).filter(|_| kind == StageKind::Terraform);
        let as_before = self.plain.stages.get(visited.stages.clone());
        let as_before = as_before.filter(|it| !is_typed && it.len() == all.len());
        let mut values = BTreeMap::new();
        for (position, instance) in all.iter().enumerate() {
            let (mut found, mut typed) = (Diagnostics::new(), None);
            let config = match as_before.and_then(|it| it.get(position)) {
                Some(config) => config,
                None => &*typed.insert(
                    (self.reader().within(instance))
                        .run_into(&mut found, |it| kinds::configure(it, block, instance)),
                ),
            };
            let subject = Subject {
                context: self.plain.context,
                config,
                intact_inputs: self.intact_inputs(block, instance, config),
                is_typed,
                files_may_appear: waits_for_files(block),
            };
            let value = self.instance(&subject, wanted.as_ref(), sources, &mut found);
            values.insert(instance.address.key.clone().unwrap_or_default(), value);
            problems.extend(found.into_iter().map(|problem| match instance.address.key {
                _ if is_doubtful => problem.into_warning(),
                Some(_) => with_note(problem, &format!("In {}.", instance.address)),
                None => problem,
            }));
            let is_kept = is_typed && !is_doubtful && kind == StageKind::Nomad;
            self.typed_jobs.extend(typed.filter(|_| is_kept));
        }
        if values.values().all(Option::is_none) {
            return None;
        }
        if let Instances::Keyed(_) = instances {
            let entry =
                |(key, value): (String, Option<Value>)| (key, value.unwrap_or_else(Value::unknown));
            return Some(Value::object(values.into_iter().map(entry).collect()));
        }
        let value = values.into_values().next()??;
        Some(match (is_doubtful, block.is_keyed()) {
            (false, _) => value,
            (true, false) => Value::unknown_of(value.ty()),
            (true, true) => Value::unknown_of(Type::map(value.ty())),
        })
    }

    /// Holds the instance against its module or jobspec, and gives its value if that has types.
    fn instance(
        &mut self,
        subject: &Subject<'_>,
        wanted: Option<&Wanted>,
        sources: &mut Sources,
        problems: &mut Diagnostics,
    ) -> Option<Value> {
        let (is_sure, files) = (self.values.typing == Typing::Sure, &mut sources.var_files);
        let config = match &subject.config.tool {
            ToolConfig::Terraform(config) => config,
            ToolConfig::Nomad(config) if is_sure => {
                problems.extend(sources.jobspecs.check(subject, config, files));
                return None;
            }
            _ => return None,
        };
        let local = sources.modules.of(config, subject.context.stack().root())?;
        let unless_null = || module::value(&local, wanted?, Typing::UnlessNull, BTreeSet::new());
        if !is_sure {
            return unless_null();
        }
        let given = Given::of(subject, &config.inputs, &config.var_files, files);
        let most = unless_null();
        let value = wanted.filter(|_| most.is_some()).and_then(|wanted| {
            let nullable = module::nullable(&local, &given);
            match nullable.is_empty() && !local.outline.as_ref()?.may_make_nulls {
                true => most.clone(),
                false => module::value(&local, wanted, Typing::Sure, nullable),
            }
        });
        self.hides_types |= value != most;
        problems.extend(module::check(subject, config, &local, given));
        value
    }

    /// One mistake makes all of `inputs` unknown. Evaluated one by one, the others can be checked.
    fn intact_inputs(
        &self,
        block: &Block,
        instance: &Instance,
        config: &StageConfig,
    ) -> Option<Value> {
        let written = &block.body.named("inputs")?.expr;
        config.arguments.get("inputs").filter(|it| !it.is_known())?;
        let reader = self.reader().within(instance);
        let entries = written.node().as_object()?.iter().map(|(key, value)| {
            let value = reader.evaluate(&Expr::new(written.file(), value.expr().clone()));
            Some((
                literal_key(key)?.to_owned(),
                value.unwrap_or_else(Value::unknown),
            ))
        });
        entries.collect::<Option<_>>().map(Value::object)
    }
}
