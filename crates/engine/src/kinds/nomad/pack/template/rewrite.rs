//! Rewrites a parsed template, so that it does what `gotmpl` alone does not: says where it is,
//! carries unknown values through, and lets `set` and `merge` change a variable.

use gotmpl::parse::{ActionNode, BranchNode, CommandNode, Expr, ListNode, Node, PipeNode, Pos};

// The functions that a rewritten template calls. No template can spell their names.
/// Takes the name of the template, and the offset of the action that follows.
pub(super) const AT: &str = " at";
/// Takes a value and the names of fields.
pub(super) const FIELD: &str = " field";
/// Takes a function's name and arguments. Gives the unknown value if the result is that, and else nil.
pub(super) const GUARD: &str = " guard";
/// Takes a condition.
pub(super) const DECIDE: &str = " decide";
/// Takes what `range` goes through.
pub(super) const ITERATE: &str = " iterate";

/// In Sprig they change their first argument.
const MUTATORS: [&str; 6] = [
    "set",
    "unset",
    "merge",
    "mergeOverwrite",
    "mustMerge",
    "mustMergeOverwrite",
];

/// They give a dict that nothing else has a name for.
const COPIERS: [&str; 7] = [
    "dict",
    "deepCopy",
    "mustDeepCopy",
    "fromJson",
    "mustFromJson",
    "omit",
    "pick",
];

/// They give a part of a dict or a list.
const SELECTORS: [&str; 3] = ["index", "get", "dig"];

pub(super) struct Rewriter<'a> {
    pub template: &'a str,
    pub has_function: fn(&str) -> bool,
    /// Each with its offset.
    pub problems: Vec<(usize, String)>,
    pub variables: usize,
    /// The variables that took a merge's result, each with the problem's offset that reading it lifts.
    pub unread: Vec<(String, usize)>,
}

impl Rewriter<'_> {
    pub(super) fn list(&mut self, list: &mut ListNode) {
        for mut node in std::mem::take(&mut list.nodes) {
            let pos = match &mut node {
                Node::Action(action) => Some(self.pipe(&mut action.pipe, None)),
                Node::If(branch) | Node::With(branch) => Some(self.branch(branch, DECIDE)),
                Node::Range(branch) => Some(self.branch(branch, ITERATE)),
                Node::Template(call) => {
                    if let Some(pipe) = &mut call.pipe {
                        self.pipe(pipe, None);
                    }
                    Some(call.pos)
                }
                Node::List(inner) => {
                    self.list(inner);
                    None
                }
                Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => None,
            };
            list.nodes.extend(pos.map(|pos| {
                let place = vec![text(pos, self.template), text(pos, &pos.offset.to_string())];
                let pipe = pipe_of(pos, vec![call(pos, AT, place)]);
                Node::Action(ActionNode { pos, pipe })
            }));
            list.nodes.push(node);
        }
    }

    fn branch(&mut self, branch: &mut BranchNode, through: &str) -> Pos {
        self.list(&mut branch.body);
        if let Some(otherwise) = &mut branch.else_body {
            self.list(otherwise);
        }
        self.pipe(&mut branch.pipe, Some(through))
    }

    /// `a | f b` becomes `f b (a)`.
    fn pipe(&mut self, pipe: &mut PipeNode, through: Option<&str>) -> Pos {
        let pos = pipe.pos;
        let stored = pipe.decl.first().filter(|_| through.is_none());
        let stored = stored.map(ToString::to_string);
        let commands = std::mem::take(&mut pipe.commands).into_iter();
        let whole = commands.fold(None, |piped, command| {
            let mut words = command.args.into_iter();
            let first = words.next()?;
            if let Expr::Identifier(pos, name) = &first {
                self.check_mutation(*pos, name, words.as_slice().first(), stored.as_deref());
            }
            let args = Vec::from_iter(words.map(|word| self.expr(word)).chain(piped));
            Some(match first {
                Expr::Identifier(pos, name) => self.call(pos, &name, args),
                value if args.is_empty() => self.expr(value),
                value => Expr::Pipe(pos, pipe_of(pos, [vec![value], args].concat())),
            })
        });
        let whole = whole.unwrap_or(Expr::Nil(pos));
        let whole = match through {
            Some(function) => call(pos, function, vec![whole]),
            None => whole,
        };
        pipe.commands = vec![CommandNode {
            pos,
            args: vec![whole],
        }];
        pos
    }

    /// Only a variable takes the change, so any other target must not be meant to.
    /// `stored` is the variable that takes the result.
    fn check_mutation(
        &mut self,
        pos: Pos,
        name: &str,
        target: Option<&Expr>,
        stored: Option<&str>,
    ) {
        let is_variable = matches!(target, Some(Expr::Variable(_, _, fields)) if fields.is_empty());
        if !MUTATORS.contains(&name) || is_variable || target.is_some_and(is_new_dict) {
            return;
        }
        let function = target.and_then(called).map(|(function, _)| function);
        // A merge into what `var` gives is usually written for its result.
        if !matches!(name, "set" | "unset") && function.is_some_and(|it| !SELECTORS.contains(&it)) {
            let Some(variable) = stored else { return };
            let variable = variable.trim_start_matches('$').to_owned();
            self.unread.push((variable, pos.offset));
        }
        let problem = format!(
            "`{name}` can change only a variable, as in `{name} $dict …`, or a copy, as in `{name} (deepCopy …) …`"
        );
        self.problems.push((pos.offset, problem));
    }

    fn expr(&mut self, expr: Expr) -> Expr {
        if let Expr::Variable(_, name, _) = &expr {
            for (variable, offset) in &self.unread {
                if variable.as_str() == name.trim_start_matches('$') {
                    self.problems.retain(|(at, _)| at != offset);
                }
            }
        }
        let (pos, base, fields) = match expr {
            Expr::Field(pos, fields) => (pos, Expr::Dot(pos), fields),
            Expr::Variable(pos, name, fields) if !fields.is_empty() => {
                (pos, Expr::Variable(pos, name, Vec::new()), fields)
            }
            Expr::Chain(pos, base, fields) => (pos, self.expr(*base), fields),
            Expr::Identifier(pos, name) => return self.call(pos, &name, Vec::new()),
            Expr::Pipe(pos, mut pipe) => {
                self.pipe(&mut pipe, None);
                return Expr::Pipe(pos, pipe);
            }
            plain => return plain,
        };
        let names = fields.iter().map(|name| text(pos, name));
        call(pos, FIELD, [base].into_iter().chain(names).collect())
    }

    fn call(&mut self, pos: Pos, name: &str, mut args: Vec<Expr>) -> Expr {
        if !(self.has_function)(name) {
            let problem = format!("`stack` has no template function `{name}`");
            self.problems.push((pos.offset, problem));
        }
        if name == "and" {
            let last = args.pop();
            let decided = args.into_iter().map(|arg| call(pos, DECIDE, vec![arg]));
            return call(pos, name, decided.chain(last).collect());
        }
        if matches!(name, "or" | "list" | "tuple" | "dict") {
            return call(pos, name, args);
        }
        let changed = match args.first() {
            Some(Expr::Variable(_, variable, _)) if MUTATORS.contains(&name) => {
                Some(variable.clone())
            }
            _ => None,
        };
        // `f a` becomes `or (GUARD "f" ($1 := a)) (f $1)`, as Go's own functions cannot be wrapped.
        let mut guarded = vec![text(pos, name)];
        for arg in args.iter_mut().filter(|arg| !matches!(arg, Expr::Nil(_))) {
            self.variables += 1;
            let variable = format!("$ {}", self.variables);
            let reference = Expr::Variable(pos, variable.as_str().into(), Vec::new());
            let mut declaration = pipe_of(pos, vec![std::mem::replace(arg, reference)]);
            declaration.decl.push(variable.into());
            guarded.push(Expr::Pipe(pos, declaration));
        }
        let result = call(
            pos,
            "or",
            vec![call(pos, GUARD, guarded), call(pos, name, args)],
        );
        let Some(variable) = changed else {
            return result;
        };
        let mut assignment = pipe_of(pos, vec![result]);
        (assignment.decl, assignment.is_assign) = (vec![variable], true);
        Expr::Pipe(pos, assignment)
    }
}

/// The function whose result `expr` is, and the first argument that is written after it.
fn called(expr: &Expr) -> Option<(&str, Option<&Expr>)> {
    match expr {
        Expr::Identifier(_, name) => Some((&**name, None)),
        Expr::Pipe(_, pipe) => match pipe.commands.last()?.args.as_slice() {
            [Expr::Identifier(_, name), args @ ..] => Some((&**name, args.first())),
            [inner] => called(inner),
            _ => None,
        },
        _ => None,
    }
}

fn is_new_dict(expr: &Expr) -> bool {
    called(expr).is_some_and(|(name, target)| {
        COPIERS.contains(&name) || (MUTATORS.contains(&name) && target.is_some_and(is_new_dict))
    })
}

fn text(pos: Pos, text: &str) -> Expr {
    Expr::String(pos, text.into())
}

fn call(pos: Pos, name: &str, args: Vec<Expr>) -> Expr {
    let words = [Expr::Identifier(pos, name.into())].into_iter().chain(args);
    Expr::Pipe(pos, pipe_of(pos, words.collect()))
}

fn pipe_of(pos: Pos, args: Vec<Expr>) -> PipeNode {
    PipeNode {
        pos,
        decl: Vec::new(),
        commands: vec![CommandNode { pos, args }],
        is_assign: false,
    }
}
