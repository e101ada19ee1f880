//! Runs templates on shapes instead of values, and takes every branch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gotmpl::parse::{BranchNode, Expr, ListNode, Node, Number, PipeNode};

use super::functions;
use super::memory::Memory;
use super::program::parse;
use super::shape::{BuiltIn, GAP, Shape, Shapes, fits};
use super::state::State;

const MOST_WORK: usize = 3_000_000;
/// Of bodies and pipelines, over all calls. It keeps the walk within a thread's stack.
const DEEPEST: usize = 120;
const MOST_TURNS: usize = 10;
const LONGEST_UNROLLED: usize = 16;

/// The chart may read every value, or is too much to follow.
pub(super) struct GaveUp;

pub(super) struct Walk<'a> {
    pub memory: Memory<'a>,
    /// All that `tpl` is given as its `$`.
    pub tpl_contexts: Shapes,
    /// The texts in the chart that may reach `tpl`.
    pub texts: BTreeSet<Arc<str>>,
    /// What each template prints for each argument.
    called: BTreeMap<(&'a str, Shapes), Shapes>,
    calling: Vec<&'a str>,
    /// The states at the `break`s and `continue`s of the loops that are under way.
    exits: Vec<State>,
    depth: usize,
    lacks_templates: bool,
}

impl<'a> Walk<'a> {
    pub(super) fn new(memory: Memory<'a>, tpl_contexts: Shapes) -> Self {
        Self {
            lacks_templates: memory.program.is_incomplete,
            memory,
            tpl_contexts,
            texts: BTreeSet::new(),
            called: BTreeMap::new(),
            calling: Vec::new(),
            exits: Vec::new(),
            depth: 0,
        }
    }

    /// Starts another walk, with all that this one has learnt.
    pub(super) fn restart(&mut self) {
        self.called.clear();
        self.memory.is_repeat |= std::mem::take(&mut self.memory.is_stale);
    }

    /// Runs `text` as `tpl` would, with each context that it is ever given.
    pub(super) fn tpl(&mut self, text: &str, parsed: &mut Parsed) -> Result<(), GaveUp> {
        let contexts = self.tpl_contexts.clone();
        // The chart may put in the delimiters, as with `replace "[[" "{{"`.
        if text.contains(".Values.") && !text.contains("{{") {
            self.memory.escape(&contexts);
        }
        let parsed = parsed.entry(text.into()).or_insert_with(|| parse(text));
        let Some((body, defines)) = parsed else {
            // It may be a piece of a template, or one for another program.
            if text.contains("Values") || text.contains("include \"") {
                self.memory.escape(&contexts);
            }
            return Ok(());
        };
        // A chart may wrap the text in a `with` on an entry of the context.
        let entries = contexts.iter().flat_map(Shape::parts);
        let dot = Shapes::any_of(entries.chain([&contexts]));
        self.lacks_templates |= !defines.is_empty();
        self.template(body, &dot)?;
        self.lacks_templates = self.memory.program.is_incomplete;
        self.memory.is_stale |= self.tpl_contexts != contexts;
        Ok(())
    }

    /// Runs one of the files that Helm renders.
    pub(super) fn render(&mut self, name: &'a str, root: &Shapes) -> Result<(), GaveUp> {
        let bodies = self.memory.program.named.get(name).ok_or(GaveUp)?;
        self.call(name, bodies, root).map(drop)
    }

    /// What the templates that may have this name print.
    fn include(&mut self, name: &Shapes, argument: &Shapes) -> Result<Shapes, GaveUp> {
        let (program, mut printed) = (self.memory.program, Shapes::default());
        for pattern in name.patterns() {
            let found = match pattern.contains(GAP) {
                _ if pattern == GAP => Vec::new(),
                true => (program.named.iter().filter(|it| fits(pattern, it.0))).collect(),
                false => Vec::from_iter(program.named.get_key_value(pattern)),
            };
            let is_sure = !found.is_empty() && !pattern.contains(GAP);
            if pattern == GAP || (self.lacks_templates && !is_sure) {
                self.memory.escape(argument);
                printed = Shapes::other();
            }
            for (name, bodies) in found {
                printed = printed.or(&self.call(name, bodies, argument)?);
            }
        }
        Ok(if printed.is_empty() {
            Shapes::other()
        } else {
            printed
        })
    }

    fn call(
        &mut self,
        name: &'a str,
        bodies: &[ListNode],
        argument: &Shapes,
    ) -> Result<Shapes, GaveUp> {
        let argument = match self.calling.contains(&name) {
            true => self.memory.blur(argument, true),
            false => argument.clone(),
        };
        let key = (name, argument);
        if let Some(printed) = self.called.get(&key) {
            return Ok(printed.clone());
        }
        // What a call of itself gets.
        self.called.insert(key.clone(), Shapes::other());
        self.calling.push(name);
        let mut printed = Shapes::default();
        for body in bodies {
            printed = printed.or(&self.template(body, &key.1)?);
        }
        self.calling.pop();
        self.called.insert(key, printed.clone());
        Ok(printed)
    }

    fn template(&mut self, body: &ListNode, dot: &Shapes) -> Result<Shapes, GaveUp> {
        let mut state = State {
            variables: vec![("$".into(), dot.clone())],
            printed: Shapes::text(""),
        };
        self.body(body, dot, &mut state)?;
        Ok(state.printed)
    }

    fn body(&mut self, body: &ListNode, dot: &Shapes, state: &mut State) -> Result<(), GaveUp> {
        self.depth += 1;
        self.memory.work += body.nodes.len();
        if self.depth > DEEPEST || self.memory.work > MOST_WORK || self.memory.usage.is_whole {
            return Err(GaveUp);
        }
        for node in &body.nodes {
            match node {
                Node::List(list) => self.body(list, dot, state)?,
                Node::Text(text) if state.printed.is_text() => {
                    state.print(&Shapes::text(&text.text))
                }
                Node::Action(action) => {
                    let result = self.pipe(&action.pipe, dot, state)?;
                    if action.pipe.decl.is_empty() {
                        self.memory.escape(&result);
                        state.print(&result);
                    }
                }
                Node::If(branch) => self.branch(branch, false, dot, state)?,
                Node::With(branch) => self.branch(branch, true, dot, state)?,
                Node::Range(branch) => self.range(branch, dot, state)?,
                Node::Template(call) => {
                    let argument = match &call.pipe {
                        Some(pipe) => self.pipe(pipe, dot, state)?,
                        None => Shapes::text(""),
                    };
                    state.print(&self.include(&Shapes::text(&call.name), &argument)?);
                }
                Node::Break(_) | Node::Continue(_) => self.exits.push(state.clone()),
                Node::Text(_) | Node::Define(_) => {}
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn branch(
        &mut self,
        branch: &BranchNode,
        moves_dot: bool,
        dot: &Shapes,
        state: &mut State,
    ) -> Result<(), GaveUp> {
        let outer = state.variables.len();
        let tested = self.pipe(&branch.pipe, dot, state)?;
        self.memory.test(&tested);
        let mut taken = state.clone();
        self.body(
            &branch.body,
            if moves_dot { &tested } else { dot },
            &mut taken,
        )?;
        if let Some(otherwise) = &branch.else_body {
            self.body(otherwise, dot, state)?;
        }
        state.variables.truncate(outer);
        state.join(&taken);
        Ok(())
    }

    fn range(&mut self, range: &BranchNode, dot: &Shapes, state: &mut State) -> Result<(), GaveUp> {
        let over = self.commands(&range.pipe, dot, state)?;
        let (mut ends, mut others, earlier_exits) = (Vec::new(), Vec::new(), self.exits.len());
        // Turn by turn, so that a path that is split at its dots is followed to its end.
        for shape in over.iter() {
            match shape {
                Shape::Tuple(items) if items.len() <= LONGEST_UNROLLED => {
                    let mut turn = state.clone();
                    for item in items.iter() {
                        self.turn(range, item, &mut turn)?;
                    }
                    ends.push(turn);
                }
                _ => others.push(shape.clone()),
            }
        }
        if !others.is_empty() {
            let item = self.memory.entry(&others.into_iter().collect(), None);
            ends.push(self.any_turns(range, &item, state.clone())?);
        }
        if let Some(otherwise) = &range.else_body {
            let mut empty = state.clone();
            (range.pipe.decl.iter()).for_each(|name| empty.bind(&range.pipe, name, &over));
            self.body(otherwise, dot, &mut empty)?;
            empty.variables.truncate(state.variables.len());
            ends.push(empty);
        }
        if let Some(last) = ends.pop() {
            *state = last;
        }
        ends.iter().for_each(|it| state.join(it));
        self.exits.truncate(earlier_exits);
        Ok(())
    }

    /// The state after any number of turns.
    fn any_turns(
        &mut self,
        range: &BranchNode,
        item: &Shapes,
        mut state: State,
    ) -> Result<State, GaveUp> {
        for turns in 0..MOST_TURNS {
            let (mut after, mut next) = (state.clone(), state.clone());
            self.turn(range, item, &mut after)?;
            next.join(&after);
            if next.printed != state.printed {
                next.printed = Shapes::other();
            }
            for ((_, new), (_, old)) in next.variables.iter_mut().zip(&state.variables) {
                if turns > 1 && new != old {
                    *new = old.or(&self.memory.blur(new, true));
                }
            }
            if next == state {
                return Ok(state);
            }
            state = next;
        }
        Err(GaveUp)
    }

    fn turn(&mut self, range: &BranchNode, item: &Shapes, state: &mut State) -> Result<(), GaveUp> {
        let (outer, earlier_exits) = (state.variables.len(), self.exits.len());
        let key = Shapes::other();
        for (name, shapes) in range.pipe.decl.iter().rev().zip([item, &key]) {
            state.bind(&range.pipe, name, shapes);
        }
        let before = state.clone();
        self.body(&range.body, item, state)?;
        state.variables.truncate(outer);
        if self.exits.len() > earlier_exits {
            // After a `break`, the later turns change nothing.
            state.join(&before);
            self.exits[earlier_exits..]
                .iter()
                .for_each(|it| state.join(it));
        }
        Ok(())
    }

    fn pipe(&mut self, pipe: &PipeNode, dot: &Shapes, state: &mut State) -> Result<Shapes, GaveUp> {
        let result = self.commands(pipe, dot, state)?;
        (pipe.decl.iter()).for_each(|name| state.bind(pipe, name, &result));
        Ok(result)
    }

    fn commands(
        &mut self,
        pipe: &PipeNode,
        dot: &Shapes,
        state: &mut State,
    ) -> Result<Shapes, GaveUp> {
        let mut piped = None;
        self.depth += 1;
        for (first, rest) in pipe.commands.iter().filter_map(|it| it.args.split_first()) {
            let mut arguments = Vec::new();
            for argument in rest {
                arguments.push(self.operand(argument, dot, state)?);
            }
            arguments.extend(piped);
            piped = Some(match first {
                Expr::Identifier(..) => self.function(first, &arguments)?,
                _ if arguments.is_empty() => self.operand(first, dot, state)?,
                _ => {
                    let method = self.operand(first, dot, state)?;
                    self.method(&method, &Shapes::any_of(&arguments))
                }
            });
        }
        self.depth -= 1;
        Ok(piped.unwrap_or_else(Shapes::other))
    }

    fn function(&mut self, function: &Expr, arguments: &[Shapes]) -> Result<Shapes, GaveUp> {
        let Expr::Identifier(_, name) = function else {
            return Ok(Shapes::other());
        };
        Ok(match (name.as_str(), arguments) {
            ("include", [name, argument]) => {
                self.memory.escape(name);
                self.include(name, argument)?
            }
            ("tpl", [text, context]) => {
                self.memory.escape(text);
                self.tpl_contexts = self.tpl_contexts.or(context);
                Shapes::other()
            }
            (name, _) => {
                let site = std::ptr::from_ref(function).addr();
                functions::call(&mut self.memory, name, arguments, site)
            }
        })
    }

    fn method(&mut self, method: &Shapes, argument: &Shapes) -> Shapes {
        self.memory.escape(argument);
        for shape in method.iter() {
            let Shape::BuiltIn(chart, BuiltIn::FileReader) = shape else {
                continue;
            };
            for name in argument.patterns() {
                let known = name.split(['*', '?', '[', '{']).next().unwrap_or_default();
                let pattern = if known == name {
                    name.to_owned()
                } else {
                    format!("{known}{GAP}")
                };
                let files = self.memory.program.charts[*chart].files.iter();
                // These are full of examples, and are not what a name from the values means.
                let is_manual = |name: &str| {
                    pattern == GAP && (name.ends_with(".md") || name.starts_with("values."))
                };
                let files = files.filter(|(name, _)| fits(&pattern, name) && !is_manual(name));
                self.texts.extend(files.map(|(_, text)| Arc::clone(text)));
            }
        }
        Shapes::other()
    }

    fn operand(
        &mut self,
        operand: &Expr,
        dot: &Shapes,
        state: &mut State,
    ) -> Result<Shapes, GaveUp> {
        let (of, fields) = match operand {
            Expr::Field(_, fields) => (dot.clone(), fields),
            Expr::Variable(_, name, fields) => (
                state
                    .variable(name)
                    .map_or_else(Shapes::other, |it| it.clone()),
                fields,
            ),
            Expr::Chain(_, inner, fields) => (self.operand(inner, dot, state)?, fields),
            Expr::Dot(_) => return Ok(dot.clone()),
            Expr::Pipe(_, pipe) => return self.pipe(pipe, dot, state),
            Expr::Identifier(..) => return self.function(operand, &[]),
            Expr::String(_, text) => {
                if text.contains("{{") && text.contains("Values") {
                    self.texts.insert(Arc::clone(text));
                }
                return Ok(Shapes::text(text));
            }
            Expr::Nil(_) => return Ok(Shapes::text("")),
            Expr::Number(_, Number::Int(at @ 0..16)) => {
                return Ok(Shape::Position(*at as usize).into());
            }
            Expr::Number(..) | Expr::Bool(..) => return Ok(Shapes::other()),
        };
        Ok((fields.iter()).fold(of, |of, field| self.memory.entry(&of, Some(field.as_str()))))
    }
}

/// Texts for `tpl`, kept so that their calls stay where they are from one walk to the next.
pub(super) type Parsed = BTreeMap<Arc<str>, Option<(ListNode, Vec<gotmpl::parse::DefineNode>)>>;
