//! The terms of the e-graph, and what each e-class knows.
//!
//! A *state* is a point in the program together with the counts there. An operation or a site takes a state
//! and gives the next. A state's class holds one *level*: its count less the input's at the last site.

use egg::{Analysis, DidMerge, EGraph, Id, Language};

use super::shape::{Site, ValueFacts};
use crate::ir::RcOp;
use crate::runtime::Runtime;

/// Something that an edge of a shape does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Action {
    /// An operation of the runtime. If it yields a value, that is its first operand.
    Rc(RcOp),
    /// `(p, x)`: a plain store.
    Store,
    /// `(v, x)`: no code; `v` is another name for `x`.
    Same,
    /// `(v)`: no code; `v` is the earlier value that the guard `known` found.
    Reuse,
    /// `(x)`: runs the operation on each input of the phi `x`, on that input's own edge.
    OnInputs(RcOp),
}

/// The kinds of term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Value,
    Int,
    Site,
    State,
}

impl Action {
    pub const RETAIN: Self = Self::Rc(RcOp::Retain);
    pub const RELEASE: Self = Self::Rc(RcOp::Release);

    const OWN: [(Self, &str); 6] = [
        (Self::Store, "store"),
        (Self::Same, "same"),
        (Self::Reuse, "reuse"),
        (Self::OnInputs(RcOp::Retain), "retain_inputs"),
        (Self::OnInputs(RcOp::Release), "release_inputs"),
        (Self::OnInputs(RcOp::Autorelease), "autorelease_inputs"),
    ];

    /// Every action, with its name in rule files.
    pub fn all(runtime: &Runtime) -> impl Iterator<Item = (Self, &str)> {
        runtime.op_names().map(|(op, name)| (Self::Rc(op), name)).chain(Self::OWN)
    }

    /// The sorts of its operands, without the state.
    pub fn sorts(self, runtime: &Runtime) -> &'static [Sort] {
        use RcOp::*;
        let values = match self {
            Self::Rc(Fused(index)) if runtime.fused[usize::from(index)].repeats => {
                return &[Sort::Value, Sort::Int];
            }
            Self::Rc(InitWeak | StoreWeak) => 3,
            Self::Rc(
                RetainBlock | StoreStrong | LoadWeakRetained | LoadWeak | CopyWeak | MoveWeak | IsUnique,
            ) => 2,
            Self::Store | Self::Same => 2,
            _ => 1,
        };
        &[Sort::Value; 3][..values]
    }

    pub fn arity(self, runtime: &Runtime) -> usize {
        self.sorts(runtime).len()
    }

    /// The operation of the runtime that it needs.
    pub fn op(self) -> Option<RcOp> {
        match self {
            Self::Rc(op) | Self::OnInputs(op) => Some(op),
            Self::Store | Self::Same | Self::Reuse => None,
        }
    }

    /// Its member in a set of actions. Fused operations may share one.
    pub fn bit(self) -> u64 {
        1 << match self {
            Self::Rc(RcOp::Fused(index)) => 32 + index % 32,
            Self::Rc(op) => op.index() as u8,
            Self::Store => 27,
            Self::Same => 28,
            Self::Reuse => 29,
            Self::OnInputs(_) => 30,
        }
    }

    /// How one run changes the count of its first operand.
    pub fn net(self, runtime: &Runtime) -> i32 {
        match self.op() {
            Some(RcOp::RetainBlock | RcOp::LoadWeakRetained) => 1,
            op => op.map_or(0, |op| runtime.net(op)),
        }
    }

    /// What it costs to run on a first operand with these facts. A half of the return handshake saves a
    /// little where it can succeed, and costs a little more than its fallback where it cannot.
    pub fn cost(self, runtime: &Runtime, facts: ValueFacts) -> f64 {
        let of = |op| runtime.operation(op).map_or(0.0, |operation| f64::from(operation.cost));
        match self {
            Self::Rc(RcOp::RetainRv) if facts.contains(ValueFacts::DETACHED) => of(RcOp::Retain) + 0.5,
            Self::Rc(RcOp::RetainRv) => of(RcOp::RetainRv) * 0.95,
            Self::Rc(RcOp::AutoreleaseRv) if facts.contains(ValueFacts::UNRETURNED) => {
                of(RcOp::Autorelease) + 0.5
            }
            Self::Rc(op) => of(op),
            Self::OnInputs(op) => of(op) * 0.9,
            Self::Store => 1.0,
            Self::Same | Self::Reuse => 0.0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// `(operand... state)`
    Do(Action),
    /// `(site state)`
    Step,
    /// `(site state state)`
    Join,
    /// `(int int)`
    Plus,
    Site(u32),
    Value(u8),
    Int(i32),
    /// The state at the boundary where this edge starts.
    Entry(u32),
    /// The state after this site, named before its node exists: how a loop closes.
    After(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    pub kind: Kind,
    len: u8,
    children: [Id; 4],
}

impl Node {
    pub fn new(kind: Kind, given: impl IntoIterator<Item = Id>) -> Self {
        let mut node = Self { kind, len: 0, children: [Id::from(0); 4] };
        for child in given {
            node.children[usize::from(node.len)] = child;
            node.len += 1;
        }
        node
    }
}

impl Language for Node {
    type Discriminant = Kind;

    fn discriminant(&self) -> Kind {
        self.kind
    }

    fn matches(&self, other: &Self) -> bool {
        self.kind == other.kind
    }

    fn children(&self) -> &[Id] {
        &self.children[..usize::from(self.len)]
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children[..usize::from(self.len)]
    }
}

/// What an e-class knows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    Value(u8, ValueFacts),
    Int(i32),
    /// A site, and the level at which the input reaches it along its first edge.
    Site(u32, Site, i32),
    State(i32),
}

/// The e-graph's analysis.
#[derive(Clone, Debug, Default)]
pub struct Knowledge {
    pub values: Vec<ValueFacts>,
    pub sites: Vec<(Site, i32)>,
    /// What each action does to the count. Empty in a window, where several roots meet and all levels are 0.
    pub nets: Vec<(Action, i32)>,
    /// A rule equated states of different counts.
    pub unbalanced: bool,
}

pub type Graph = EGraph<Node, Knowledge>;

impl Analysis<Node> for Knowledge {
    type Data = Fact;

    fn make(graph: &mut Graph, node: &Node, _: Id) -> Fact {
        let number = |id: Id| match graph[id].data {
            Fact::Int(number) | Fact::State(number) | Fact::Site(_, _, number) => number,
            Fact::Value(..) => 0,
        };
        let known = &graph.analysis;
        match (node.kind, node.children()) {
            (Kind::Value(index), _) => Fact::Value(index, known.values[usize::from(index)]),
            (Kind::Site(index), _) => {
                Fact::Site(index, known.sites[index as usize].0, known.sites[index as usize].1)
            }
            (Kind::Int(number), _) => Fact::Int(number),
            (Kind::Plus, &[a, b]) => Fact::Int(number(a).saturating_add(number(b))),
            _ if known.nets.is_empty() => Fact::State(0),
            (Kind::Step | Kind::Join, &[site, state, ..]) => {
                Fact::State(number(state).saturating_sub(number(site)))
            }
            (Kind::Do(action), &[_, ref times @ .., state]) => {
                let net = known.nets.iter().find(|&&(other, _)| other == action).map_or(0, |&(_, net)| net);
                let times = times.first().map_or(1, |&times| number(times));
                Fact::State(number(state).saturating_add(net.saturating_mul(times)))
            }
            _ => Fact::State(0),
        }
    }

    fn merge(&mut self, a: &mut Fact, b: Fact) -> DidMerge {
        self.unbalanced |= *a != b;
        DidMerge(false, false)
    }

    fn modify(graph: &mut Graph, id: Id) {
        if let Fact::Int(number) = graph[id].data {
            let literal = graph.add(Node::new(Kind::Int(number), []));
            graph.union(id, literal);
        }
    }
}
