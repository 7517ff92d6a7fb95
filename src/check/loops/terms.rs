//! Runs a straight path on symbols. Equal terms stand for equal values.
//!
//! A term is a polynomial over atoms, so the order of wrapping sums, differences, products and left shifts does not
//! show. The other associative and commutative operations are flattened and sorted. A right shift is an arithmetic
//! one, which goes inside masks and adds up, and for a logical one a mask besides.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::{Fork, Pair, origin};
use crate::ir::{BinaryOp, Comparison, Function, Inst, InstData, Op, RcOp, Type, Value, ValueData, ValueDef};

/// The most instructions on one path.
const MAX_STEPS: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(usize);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Atom {
    /// A value of the input that exists before the path.
    Value(Value),
    Constant(ValueData),
    /// A parameter of the loop's own, or for `None` the last round's result.
    Unknown(Option<Value>),
    /// Two to the power of a term.
    Power(Term),
    Flat(BinaryOp, Vec<Term>),
    /// The sum of these amounts without wrapping, or the index of the top bit if that is less.
    Amount(Vec<Term>),
    /// An arithmetic right shift of the first term by each of the others.
    Shifted(Vec<Term>),
    /// All ones, after a logical right shift.
    Mask(Term),
    /// The result of any other operation. Where that does not say it all, the instruction does.
    Run(Op, Option<Inst>, Option<Type>, Vec<Term>),
}

/// By sorted product of atoms, its coefficient.
type Polynomial = BTreeMap<Vec<Term>, i64>;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Node {
    Atom(Atom),
    Sum(Polynomial),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Event {
    /// A retain, a release, an `autorelease_rv` or a `claim_rv`, and whether it is precise.
    Count(RcOp, Term, bool),
    /// Any other instruction that has an effect.
    Effect(Term),
}

/// What a path does, and the values that it returns or passes to the header.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Path {
    pub events: Vec<Event>,
    pub loops: bool,
    pub values: Vec<Term>,
}

/// Which function runs, and on what.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    pub fork: &'a Fork,
    pub looped: bool,
    pub known: &'a [(Value, Term)],
    /// A term to read as another.
    pub replace: Option<(Term, Term)>,
}

#[derive(Default)]
pub struct Terms {
    /// Each with whether it involves an unknown.
    nodes: Vec<(Node, bool)>,
    index: HashMap<Node, Term>,
}

impl Terms {
    fn intern(&mut self, node: Node) -> Term {
        let open = |term: &Term| self.nodes[term.0].1;
        let is_open = match &node {
            Node::Sum(sum) => sum.keys().flatten().any(open),
            Node::Atom(
                Atom::Flat(_, terms) | Atom::Amount(terms) | Atom::Shifted(terms) | Atom::Run(.., terms),
            ) => terms.iter().any(open),
            Node::Atom(Atom::Mask(term) | Atom::Power(term)) => open(term),
            Node::Atom(atom) => matches!(atom, Atom::Unknown(_)),
        };
        *self.index.entry(node.clone()).or_insert_with(|| {
            self.nodes.push((node, is_open));
            Term(self.nodes.len() - 1)
        })
    }

    pub fn atom(&mut self, atom: Atom) -> Term {
        self.intern(Node::Atom(atom))
    }

    pub fn as_atom(&self, term: Term) -> Option<&Atom> {
        if let Node::Atom(atom) = &self.nodes[term.0].0 { Some(atom) } else { None }
    }

    pub fn is_open(&self, term: Term) -> bool {
        self.nodes[term.0].1
    }

    pub fn constant(&self, term: Term) -> Option<ValueDef> {
        if let Some(Atom::Constant(data)) = self.as_atom(term) { Some(data.def) } else { None }
    }

    fn polynomial(&self, term: Term) -> Polynomial {
        match (&self.nodes[term.0].0, self.constant(term)) {
            (Node::Sum(sum), _) => sum.clone(),
            (_, Some(ValueDef::Identity(BinaryOp::Add))) => Polynomial::new(),
            (_, Some(ValueDef::Identity(BinaryOp::Mul))) => [(Vec::new(), 1)].into(),
            _ => [(vec![term], 1)].into(),
        }
    }

    fn binary(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        use BinaryOp::*;
        let b = if op == Shl { self.atom(Atom::Power(b)) } else { b };
        let (left, right, mut sum) = (self.polynomial(a), self.polynomial(b), Polynomial::new());
        let mut add = |product: Vec<Term>, times: i64| *sum.entry(product).or_default() += times;
        match op {
            Ashr => return Some(self.shift(a, b)),
            Lshr => {
                let parts = [self.shift(a, b), self.atom(Atom::Mask(b))];
                return Some(self.flatten(And, parts));
            }
            Add | Sub => {
                left.into_iter().for_each(|(product, times)| add(product, times));
                right
                    .into_iter()
                    .for_each(|(product, times)| add(product, if op == Sub { -times } else { times }));
            }
            Mul | Shl => {
                for ((x, m), (y, n)) in left.iter().flat_map(|x| right.iter().map(move |y| (x, y))) {
                    let mut product = [&x[..], y].concat();
                    product.sort_unstable();
                    add(product, m.checked_mul(*n)?);
                }
            }
            _ => return Some(self.flatten(op, [a, b])),
        }
        sum.retain(|_, times| *times != 0);
        Some(match sum.first_key_value() {
            Some((product, 1)) if sum.len() == 1 && product.len() == 1 => product[0],
            _ => self.intern(Node::Sum(sum)),
        })
    }

    fn flatten(&mut self, op: BinaryOp, operands: [Term; 2]) -> Term {
        let mut all = Vec::new();
        for term in operands.into_iter().filter(|&term| self.constant(term) != Some(ValueDef::Identity(op))) {
            match self.as_atom(term) {
                Some(Atom::Flat(inner, terms)) if *inner == op => all.extend(terms),
                _ => all.push(term),
            }
        }
        all.sort_unstable();
        if let [only] = all[..] { only } else { self.atom(Atom::Flat(op, all)) }
    }

    /// The amounts that a shift by this term adds up.
    fn amounts(&self, term: Term) -> Vec<Term> {
        match self.as_atom(term) {
            Some(Atom::Amount(amounts)) => amounts.clone(),
            _ if self.constant(term) == Some(ValueDef::Identity(BinaryOp::Add)) => Vec::new(),
            _ => vec![term],
        }
    }

    /// The lesser of a term and the index of the top bit. A sum of two such terms has not wrapped.
    fn clamp(&mut self, term: Term) -> Term {
        let is_clamped = |term: &Term| matches!(self.as_atom(*term), Some(Atom::Amount(_)));
        let sum = self.polynomial(term);
        let is_small = sum.values().sum::<i64>() == 2
            && sum
                .iter()
                .all(|(product, &times)| times > 0 && matches!(&product[..], [only] if is_clamped(only)));
        let parts =
            sum.iter().flat_map(|(product, &times)| (0..times).flat_map(|_| self.amounts(product[0])));
        let mut amounts = if is_small { parts.collect() } else { self.amounts(term) };
        amounts.sort_unstable();
        self.atom(Atom::Amount(amounts))
    }

    fn shift(&mut self, term: Term, amount: Term) -> Term {
        let mut terms = match self.as_atom(term).cloned() {
            Some(Atom::Flat(BinaryOp::And, parts)) => {
                let parts: Vec<_> = parts.into_iter().map(|part| self.shift(part, amount)).collect();
                return parts.into_iter().reduce(|a, b| self.flatten(BinaryOp::And, [a, b])).unwrap_or(term);
            }
            Some(Atom::Constant(ValueData { def: ValueDef::Identity(BinaryOp::And), .. })) => return term,
            Some(Atom::Shifted(terms)) => terms,
            _ => vec![term],
        };
        terms.extend(self.amounts(amount));
        terms[1..].sort_unstable();
        if let [only] = terms[..] { only } else { self.atom(Atom::Shifted(terms)) }
    }

    /// The term for a value that exists before the path.
    pub fn of(&mut self, pair: &Pair, looped: bool, value: Value) -> Term {
        let (function, value) = if looped {
            (pair.after, pair.old_name(value))
        } else {
            (pair.before, origin(pair.before, value))
        };
        self.atom(match function.values[value].def {
            ValueDef::Param(_) | ValueDef::Result(_) => Atom::Value(value),
            _ => Atom::Constant(function.values[value]),
        })
    }

    /// Follows a path to a return or to the header. A branch must be decided, or only skip the counting of null.
    pub fn run(&mut self, pair: &Pair, start: Start) -> Option<Path> {
        let (function, side) =
            (if start.looped { pair.after } else { pair.before }, usize::from(start.looped));
        let (mut block, mut rest) = (start.fork.blocks[side], &start.fork.rests[side][..]);
        let (mut path, mut known): (_, HashMap<_, _>) =
            (Path::default(), start.known.iter().copied().collect());
        for _ in 0..MAX_STEPS {
            let (inst, data) = (*rest.first()?, &function.insts[rest[0]]);
            rest = &rest[1..];
            let mut read = |values: &[Value]| -> Vec<Term> {
                let term = |&value: &Value| {
                    let found = [function.resolve(value), origin(function, value)].map(|it| known.get(&it));
                    found[0].or(found[1]).copied().unwrap_or_else(|| {
                        let term = self.of(pair, start.looped, value);
                        start.replace.filter(|it| it.0 == term).map_or(term, |it| it.1)
                    })
                };
                values.iter().map(term).collect()
            };
            let args = if data.op == Op::Nop { Vec::new() } else { read(&data.args) };
            let edges = &function.blocks[block].edges;
            let passed: Vec<_> =
                edges.iter().filter(|_| rest.is_empty()).map(|edge| read(&edge.args)).collect();
            let taken = match data.op {
                Op::Return => return Some(Path { values: args, ..path }),
                Op::Jump => 0,
                Op::Branch => match self.constant(args[0]) {
                    Some(ValueDef::Int(truth)) => usize::from(truth == 0),
                    _ => skips_null(function, data, edges).then_some(0)?,
                },
                _ if rest.is_empty() => return None,
                _ => {
                    let is_call = !start.looped && inst == start.fork.rests[0][0] && pair.is_self_call(data);
                    let term = match is_call {
                        true => self.atom(Atom::Unknown(None)),
                        false => self.step(pair, function, inst, args, &mut path.events)?,
                    };
                    known.extend(data.result.map(|result| (result, term)));
                    continue;
                }
            };
            block = edges[taken].to;
            if start.looped && block == pair.header {
                return Some(Path { loops: true, values: passed[taken].clone(), ..path });
            }
            known.extend(function.blocks[block].params.iter().copied().zip(passed[taken].iter().copied()));
            rest = &function.blocks[block].insts;
        }
        None
    }

    fn step(
        &mut self,
        pair: &Pair,
        function: &Function,
        inst: Inst,
        args: Vec<Term>,
        events: &mut Vec<Event>,
    ) -> Option<Term> {
        use RcOp::*;
        let data = &function.insts[inst];
        match (data.op, &args[..]) {
            (Op::Copy, &[value]) => return Some(value),
            (Op::Rc(op), &[object, ..]) if op.forwards() => {
                let parts: &[RcOp] = match op {
                    _ if self.constant(object).is_some_and(|def| pair.is_inert(def)) => &[],
                    Retain | RetainRv => &[Retain],
                    RetainAutoreleaseRv => &[Retain, AutoreleaseRv],
                    Release | AutoreleaseRv | ClaimRv => &[op],
                    _ => return None,
                };
                events.extend(parts.iter().map(|&op| Event::Count(op, object, data.precise)));
                return Some(object);
            }
            (Op::Rc(_) | Op::Keep, _) => return None,
            (Op::Select, &[condition, a, b]) if let Some(ValueDef::Int(truth)) = self.constant(condition) => {
                return Some(if truth == 0 { b } else { a });
            }
            (Op::Binary(BinaryOp::Umin), &[a, _]) if clamps_a_shift(function, data) => {
                return Some(self.clamp(a));
            }
            (Op::Binary(op @ (BinaryOp::Lshr | BinaryOp::Ashr)), &[a, b]) => return self.binary(op, a, b),
            (Op::Binary(op), &[a, b]) if self.is_open(a) || self.is_open(b) => return self.binary(op, a, b),
            _ => {}
        }
        let host = (!matches!(data.op, Op::Load { .. } | Op::Store)).then(|| data.origin.unwrap_or(inst));
        let term = self.atom(Atom::Run(data.op, host, data.result.map(|it| function.values[it].ty), args));
        events.extend((!pair.effects(data).is_empty()).then_some(Event::Effect(term)));
        Some(term)
    }
}

/// Whether a minimum is with the index of the top bit. Only one that was made for a shift is read that way.
fn clamps_a_shift(function: &Function, minimum: &InstData) -> bool {
    let made_for = minimum.origin.map(|origin| function.insts[origin].op);
    let ValueData { def, ty } = function.values[minimum.args[1]];
    matches!(made_for, Some(Op::Binary(BinaryOp::Lshr | BinaryOp::Ashr)))
        && matches!(ty, Type::Int(bits @ 2..) if def == ValueDef::Int(i64::from(bits) - 1))
}

/// Whether a branch tests a value for null, and its first edge only counts that value before it joins the second.
fn skips_null(function: &Function, branch: &InstData, edges: &[crate::ir::Edge]) -> bool {
    let Some(test) = function.producer(branch.args[0]) else { return false };
    let (guarded, skip) = (&function.blocks[edges[0].to], &edges[1]);
    let counts = |inst: &InstData| inst.rc().is_some_and(RcOp::forwards) && inst.args[0] == test.args[0];
    test.op == Op::Compare(Comparison::Ne)
        && function.values[test.args[1]].def == ValueDef::Null
        && matches!(guarded.insts[..], [inst, _] if counts(&function.insts[inst]))
        && matches!(&guarded.edges[..], [onward] if onward.to == skip.to && onward.args.is_empty())
}
