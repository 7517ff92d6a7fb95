//! What a pointer leans on while it has no reference of its own.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::memory::Address;
use super::trace::{Access, Facts, Role};
use crate::ir::{Block, Op, RcOp, Value};

/// A root to look at, and why.
#[derive(Clone, Copy)]
pub struct Lead {
    pub root: Value,
    pub access: Access,
    /// It counts only if it has been stored by now.
    pub if_parked: bool,
    /// What it depends on is of no concern.
    is_last: bool,
}

impl Lead {
    pub fn new(root: Value, access: Access) -> Self {
        Self { root, access, if_parked: false, is_last: false }
    }
}

/// By phi: each parent, and whether it is a phi beside it. Such a one stands for an input on one edge, whose own
/// parents are in the list too. What it depends on along other edges does not count.
type PhiParents = HashMap<Value, SmallVec<[(Value, bool); 2]>>;

/// A search through the roots that one depends on.
#[derive(Default)]
pub struct Walk {
    work: Vec<Lead>,
    /// For each value, the number of the last search that saw it, for each kind of lead.
    seen: Vec<[[u32; 2]; 3]>,
    number: u32,
    /// The parents of phis. Found when first needed.
    phis: Option<PhiParents>,
}

impl Walk {
    pub fn start(&mut self, facts: Facts, lead: Lead) {
        self.seen.resize(facts.aligned.pair.before.values.len(), [[0; 2]; 3]);
        self.number += 1;
        self.work.clear();
        self.work.push(lead);
    }

    /// The next root that `is_parked` does not rule out. Whatever is stored behind it comes later.
    pub fn next(&mut self, facts: Facts, is_parked: impl Fn(Value) -> bool) -> Option<Lead> {
        loop {
            let lead = self.work.pop()?;
            let seen = &mut self.seen[lead.root.index()][lead.access as usize][usize::from(lead.is_last)];
            if (!lead.if_parked || is_parked(lead.root))
                && std::mem::replace(seen, self.number) != self.number
            {
                self.work.extend(stored(facts, lead));
                return Some(lead);
            }
        }
    }

    /// Goes on to the parents of a root.
    pub fn climb(&mut self, facts: Facts, lead: Lead) {
        if lead.is_last {
            return;
        }
        if facts.aligned.pair.before.is_phi(lead.root) {
            let phis = self.phis.get_or_insert_with(|| phi_parents(facts));
            let parents = phis.get(&lead.root).into_iter().flatten();
            // A phi may stand for a slot, at any offset.
            self.work
                .extend(parents.map(|&(parent, is_last)| Lead { is_last, ..Lead::new(parent, lead.access) }));
        } else {
            parents(facts, lead, |parent| self.work.push(parent));
        }
    }
}

/// The roots that may be parked where an access looks.
fn stored(facts: Facts, lead: Lead) -> impl Iterator<Item = Lead> {
    let parked = if lead.access == Access::Object { &[][..] } else { &facts.trace.parked[..] };
    let is_stack = !parked.is_empty() && facts.roots.address(lead.root).is_stack(facts.aligned.pair.before);
    let at = if is_stack { facts.roots.address(lead.root) } else { facts.roots.exact_address(lead.root) };
    let first = if is_stack { Address { offset: None, ..at } } else { at };
    let run = parked[parked.partition_point(|entry| entry.0 < first)..].iter();
    run.take_while(move |entry| entry.0 == at || is_stack && entry.0.base == at.base)
        .filter(move |entry| {
            lead.access == Access::Pass || entry.0.offset.zip(at.offset).is_none_or(|(a, b)| a == b)
        })
        .map(|entry| Lead { if_parked: true, ..Lead::new(entry.1, Access::Pass) })
}

/// The operands that the result of an instruction depends on.
fn parents(facts: Facts, lead: Lead, mut each: impl FnMut(Lead)) {
    let pair = facts.aligned.pair;
    let Some(data) = pair.before.producer(lead.root) else { return };
    let is_pointer = |arg: &&Value| pair.before.values[**arg].ty.holds_pointer();
    let mut all = |args: &[Value], access: Access, pointers_only: bool| {
        let args = args.iter().filter(|arg| !pointers_only || is_pointer(arg));
        args.for_each(|&arg| each(Lead::new(facts.roots.of(arg), access)));
    };
    let holds_pointer = is_pointer(&&lead.root);
    match data.op {
        Op::Offset(_) => all(&[facts.roots.address(lead.root).base], Access::Object, true),
        Op::Select => all(&data.args[1..], lead.access, false),
        Op::Opaque | Op::Binary(_) => all(&data.args, Access::Pass, false),
        Op::Load { .. } if holds_pointer => all(&data.args, Access::Read, true),
        Op::Call(_) if holds_pointer && !facts.trace.roles[lead.root.index()].contains(Role::OWNED) => {
            all(data.arguments(), Access::Object, true);
        }
        Op::Rc(RcOp::InitWeak | RcOp::StoreWeak) => all(&data.args[1..], Access::Object, true),
        _ => {}
    }
}

/// For each phi: the roots that its inputs depend on and that outlast it, and the phis beside it that take
/// over from those that do not.
fn phi_parents(facts: Facts) -> PhiParents {
    let (aligned, roots) = (facts.aligned, facts.roots);
    let mut known: PhiParents = HashMap::new();
    let (mut seen, mut number) = (vec![0; aligned.pair.before.values.len()], 0);
    let (mut work, mut passed) = (Vec::new(), Vec::new());
    let blocks =
        || aligned.cfg.order()[1..].iter().copied().filter(|&block| !aligned.params(block).is_empty());
    // The second round sees through the phis that a back edge brings.
    let rounds = std::iter::repeat_with(blocks).take(1 + usize::from(roots.has_cycles));
    for block in rounds.flatten() {
        let mut found: Vec<(Value, (Value, bool))> = Vec::new();
        for &edge in aligned.cfg.preds(block) {
            passed.clear();
            let pairs = aligned.params(block).iter().zip(&aligned.edge(edge).args);
            let pairs = pairs.filter(|(param, _)| is_phi_root(facts, block, **param));
            passed.extend(pairs.map(|(&param, &arg)| (roots.of(arg), param)));
            passed.sort_unstable();
            for &(arg, phi) in &passed {
                number += 1;
                work.push(arg);
                while let Some(value) = work.pop() {
                    if std::mem::replace(&mut seen[value.index()], number) == number {
                        continue;
                    }
                    let base = roots.address(value).base;
                    let beside = passed[passed.partition_point(|pair| pair.0 < base)..].iter();
                    let beside =
                        beside.take_while(|pair| pair.0 == base).filter(|_| facts.trace.cell(base).is_some());
                    found.extend(beside.filter(|pair| pair.1 != phi).map(|pair| (phi, (pair.1, true))));
                    if roots.precedes(aligned, value, block) {
                        found.push((phi, (value, false)));
                    } else if let Some(parents) = known.get(&value).filter(|_| roots.home(value) != block) {
                        work.extend(parents.iter().map(|parent| parent.0));
                    } else if roots.home(value) == block && aligned.pair.before.producer(value).is_none() {
                        // What the last trip's phi depended on, this one does too.
                        found.push((phi, (value, false)));
                    } else if facts.trace.roles[value.index()] & (Role::RECEIVED | Role::LET_GO)
                        != Role::RECEIVED
                    {
                        work.extend(roots.choices(aligned, value));
                        parents(facts, Lead::new(value, Access::Object), |parent| work.push(parent.root));
                    }
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        for run in found.chunk_by(|a, b| a.0 == b.0) {
            known.insert(run[0].0, run.iter().map(|pair| pair.1).collect());
        }
    }
    known
}

fn is_phi_root(facts: Facts, block: Block, param: Value) -> bool {
    facts.roots.of(param) == param
        && facts.roots.home(param) == block
        && facts.aligned.pair.before.values[param].ty.holds_pointer()
}
