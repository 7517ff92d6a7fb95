//! Reads rule files.
//!
//! ```text
//! phase place
//!
//! ; Why it is sound.
//! rule NAME:
//!   PATTERN => RESULT
//!   if GUARD(?a, ?b), GUARD(?a)
//! ```

use std::sync::Arc;

use egg::{ENodeOrVar, Id, PatternAst, Var};

use super::guards::Guard;
use super::language::{Action, Kind, Node, Sort};
use super::rule::{Argument, Condition, Phase, Rule, Sides};
use crate::ParseError;
use crate::runtime::Runtime;

/// How deep a pattern may nest. The longest built-in one has 5 levels.
const MAX_DEPTH: usize = 32;

/// Adds the rules of a file to `rules`.
pub fn load(
    text: &str,
    runtime: &Runtime,
    guards: &[Guard],
    rules: &mut Vec<Arc<Rule>>,
) -> Result<(), ParseError> {
    let at = text.len() - text.trim_start_matches('\u{feff}').len();
    let mut parser = Parser { text, at, comment: String::new(), runtime, guards, variables: Vec::new() };
    let mut phase = None;
    loop {
        let (at, word) = parser.next();
        match word {
            "" => return Ok(()),
            "phase" => {
                let (at, name) = parser.next();
                let found = Phase::ALL.into_iter().find(|phase| phase.name() == name);
                phase = Some(found.ok_or_else(|| parser.expected(at, "`tidy`, `place` or `fuse`", name))?);
            }
            "rule" => {
                let phase = phase
                    .ok_or_else(|| parser.error(at, "a `phase` line must come before the first rule"))?;
                let rule = parser.rule(at, phase)?;
                if rules.iter().any(|other| other.name == rule.name) {
                    return Err(parser.error(at, format!("there is already a rule named `{}`", rule.name)));
                }
                rules.push(Arc::new(rule));
            }
            _ => return Err(parser.expected(at, "`rule` or `phase`", word)),
        }
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    /// The comment lines directly above the last token.
    comment: String,
    runtime: &'a Runtime,
    guards: &'a [Guard],
    /// The current rule's variables; each is numbered by its index.
    variables: Vec<(&'a str, Sort)>,
}

impl<'a> Parser<'a> {
    fn error(&self, at: usize, message: impl Into<String>) -> ParseError {
        ParseError::at(self.text, at, message)
    }

    fn expected(&self, at: usize, wanted: &str, found: &str) -> ParseError {
        match found {
            "" => self.error(at, format!("expected {wanted}, but the file ends")),
            _ => self.error(at, format!("expected {wanted}, found `{}`", found.escape_debug())),
        }
    }

    /// The next token and its offset; empty at the end.
    fn next(&mut self) -> (usize, &'a str) {
        self.comment.clear();
        let rest = loop {
            let rest = self.text[self.at..].trim_start();
            let start = self.text.len() - rest.len();
            if self.text[self.at..start].matches('\n').count() > 1 {
                self.comment.clear();
            }
            self.at = start;
            let Some(comment) = rest.strip_prefix(';') else { break rest };
            let line = comment.split('\n').next().unwrap_or_default();
            self.comment.extend([if self.comment.is_empty() { "" } else { " " }, line.trim()]);
            self.at += 1 + line.len();
        };
        let len = match rest.find(|c: char| c.is_whitespace() || "(),:;=".contains(c)) {
            _ if rest.starts_with("=>") => 2,
            Some(len) => len.max(1),
            None => rest.len(),
        };
        self.at += len;
        (self.at - len, &rest[..len])
    }

    fn eat(&mut self, token: &str) -> bool {
        let before = self.at;
        let found = self.next().1 == token;
        if !found {
            self.at = before;
        }
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), ParseError> {
        let (at, found) = self.next();
        if found == token { Ok(()) } else { Err(self.expected(at, &format!("`{token}`"), found)) }
    }

    fn rule(&mut self, start: usize, phase: Phase) -> Result<Rule, ParseError> {
        let reason = std::mem::take(&mut self.comment);
        let (at, name) = self.next();
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
            return Err(self.expected(at, "the rule's name", name));
        }
        self.expect(":")?;
        self.variables.clear();
        // A thread has one root, so its name is bound even where the pattern has only sites.
        self.variables.extend((phase == Phase::Place).then_some(("?x", Sort::Value)));
        let body = self.at;
        let (mut pattern, mut result) = (PatternAst::default(), PatternAst::default());
        self.term(&mut pattern, Sort::State, true, 0)?;
        self.expect("=>")?;
        self.term(&mut result, Sort::State, false, 0)?;
        let mut conditions = Vec::new();
        while self.eat(if conditions.is_empty() { "if" } else { "," }) {
            conditions.push(self.condition()?);
        }
        let code = self.text[body..self.at].lines().flat_map(|line| line.split(';').next());
        let text = code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
        let sides = Sides { pattern, result, conditions };
        let refused = |why| self.error(start, format!("rule `{name}`: {why}"));
        sides.validate(phase, self.runtime, &self.variables).map_err(refused)?;
        Ok(Rule::new(name, phase, reason, text, sides, self.runtime))
    }

    fn variable(&mut self, at: usize, name: &'a str, sort: Sort, binds: bool) -> Result<Var, ParseError> {
        let index = match self.variables.iter().position(|&(other, _)| other == name) {
            Some(index) => index,
            None if binds => {
                self.variables.push((name, sort));
                self.variables.len() - 1
            }
            None => return Err(self.error(at, format!("unbound variable: the pattern has no `{name}`"))),
        };
        match self.variables[index].1 {
            bound if bound == sort => Ok(Var::from_u32(index as u32)),
            bound => {
                Err(self.error(at, format!("`{name}` is {}, but {} is needed here", noun(bound), noun(sort))))
            }
        }
    }

    fn term(
        &mut self,
        ast: &mut PatternAst<Node>,
        sort: Sort,
        binds: bool,
        depth: usize,
    ) -> Result<Id, ParseError> {
        let (at, token) = self.next();
        if token.starts_with('?') {
            return Ok(ast.add(ENodeOrVar::Var(self.variable(at, token, sort, binds)?)));
        }
        if let (Sort::Int, Ok(number)) = (sort, token.parse()) {
            return Ok(ast.add(ENodeOrVar::ENode(Node::new(Kind::Int(number), []))));
        }
        if token != "(" || matches!(sort, Sort::Value | Sort::Site) {
            return Err(self.expected(at, noun(sort), token));
        }
        if depth == MAX_DEPTH {
            return Err(self.error(at, format!("a pattern may nest at most {MAX_DEPTH} deep")));
        }
        let (at, name) = self.next();
        let (kind, operands, states): (_, &[Sort], _) = match (sort, name) {
            (Sort::Int, "+") if !binds => (Kind::Plus, &[Sort::Int; 2], 0),
            (Sort::Int, _) => return Err(self.error(at, "only a result can compute, and only with `+`")),
            (_, "step") => (Kind::Step, &[Sort::Site], 1),
            (_, "join") => (Kind::Join, &[Sort::Site], 2),
            _ => match Action::all(self.runtime).find(|&(_, other)| other == name) {
                Some((action, _)) => (Kind::Do(action), action.sorts(self.runtime), 1),
                None => return Err(self.error(at, format!("unknown operator `{}`", name.escape_debug()))),
            },
        };
        let sorts = operands.iter().copied().chain(std::iter::repeat_n(Sort::State, states));
        let children: Vec<Id> =
            sorts.map(|sort| self.term(ast, sort, binds, depth + 1)).collect::<Result<_, _>>()?;
        self.expect(")")?;
        Ok(ast.add(ENodeOrVar::ENode(Node::new(kind, children))))
    }

    fn condition(&mut self) -> Result<Condition, ParseError> {
        let (at, name) = self.next();
        let Some(test) = self.guards.iter().find(|guard| guard.name == name).map(|guard| guard.test) else {
            return Err(self.error(at, format!("unknown guard `{}`", name.escape_debug())));
        };
        let mut args = Vec::new();
        for &sort in test.sorts() {
            self.expect(if args.is_empty() { "(" } else { "," })?;
            let (at, token) = self.next();
            args.push(match token.parse() {
                Ok(number) if sort == Sort::Int => Argument::Int(number),
                _ if token.starts_with('?') => Argument::Var(self.variable(at, token, sort, false)?),
                _ => return Err(self.expected(at, noun(sort), token)),
            });
        }
        self.expect(")")?;
        Ok(Condition { test, args })
    }
}

fn noun(sort: Sort) -> &'static str {
    match sort {
        Sort::Value => "a value",
        Sort::Int => "a number",
        Sort::Site => "a site",
        Sort::State => "a state",
    }
}
