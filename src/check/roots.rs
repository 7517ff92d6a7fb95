//! Which values of the input are the same object. One of each class, its root, stands for the others.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;

use super::align::{Aligned, is_constant};
use super::fault::{FaultKind, Flaw, Proof, Site};
use super::graph::components;
use super::memory::{self, Address, Slot};
use super::summary::Summaries;
use super::tactic::{Reloads, Tactic};
use super::trace::Role;
use crate::ir::{Args, Block, Inst, Op, Ownership, RcOp, Type, Value, ValueDef};

/// Facts about the values of the input.
pub struct Roots {
    roots: Vec<Value>,
    addresses: Vec<Address>,
    slots: Vec<Slot>,
    /// The block of the result that defines each value. Constants are at the entry.
    homes: Vec<Block>,
    /// For a block parameter, its position.
    positions: Vec<u32>,
    /// What a private slot holds just before an access.
    pub contents: HashMap<Inst, Value>,
    /// How the input counts under each plain value's own name.
    pub names: Vec<Role>,
    /// The pointers that reachable code defines, each after its operands, but for those of phis in loops.
    order: Vec<Value>,
    /// Whether a loop's header has a phi of pointers.
    pub has_cycles: bool,
}

/// What makes two values equal.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Load(u32, Address),
    Phi(Block, Args),
}

fn names(aligned: &Aligned) -> Vec<Role> {
    let mut names = vec![Role::empty(); aligned.pair.before.values.len()];
    for (_, data) in aligned.pair.before.placed() {
        let role = match data.op {
            Op::Rc(RcOp::Release) if data.precise => Role::RELEASED | Role::ENDED,
            Op::Rc(RcOp::Release | RcOp::Autorelease | RcOp::AutoreleaseRv) => Role::RELEASED,
            Op::Rc(RcOp::Retain | RcOp::RetainRv | RcOp::Fused(_)) => Role::RETAINED,
            _ => continue,
        };
        names[aligned.plain[0][data.args[0].index()].index()] |= role;
    }
    names
}

impl Roots {
    /// Finds the roots, and proves that the two sides' operands have the same.
    pub fn new<'a>(aligned: &Aligned<'a>, summaries: Summaries<'a>, tactic: Tactic) -> Proof<Self> {
        let (function, reloads) = (aligned.pair.before, tactic.reloads);
        let mut roots = Self {
            roots: aligned.plain[0].clone(),
            addresses: aligned.plain[0].iter().map(|&value| Address::of(value)).collect(),
            slots: Vec::new(),
            homes: vec![function.entry(); function.values.len()],
            positions: vec![0; function.values.len()],
            contents: HashMap::new(),
            names: names(aligned),
            order: Vec::new(),
            has_cycles: false,
        };
        let mut order = Vec::with_capacity(function.values.len());
        for &block in aligned.cfg.order() {
            let params = aligned.params(block);
            (0..).zip(params).for_each(|(index, param)| roots.positions[param.index()] = index);
            let results = aligned.rows(block).iter().filter_map(|row| function.insts[row.before?].result);
            for value in params.iter().copied().chain(results) {
                roots.homes[value.index()] = block;
                order.extend(Some(value).filter(|&value| function.values[value].ty == Type::Ptr));
            }
        }
        roots.place(aligned, &order);
        if function.insts.values().any(|data| data.op == Op::Alloca) {
            roots.slots = memory::slots(aligned, &roots.addresses);
            roots.contents = memory::contents(aligned, &roots.addresses, &roots.slots, tactic);
        }
        roots.follow_removed(aligned, reloads)?;
        let mut epochs = memory::epochs(aligned, summaries, &roots.addresses, |value| {
            roots.slot(aligned, value).is_some_and(|slot| !slot.escapes)
        });
        if reloads == Reloads::Near {
            let mut numbers = HashMap::new();
            for (epoch, &home) in epochs.iter_mut().zip(&roots.homes).filter(|(epoch, _)| **epoch != 0) {
                let next = numbers.len() as u32 + 1;
                *epoch = *numbers.entry((*epoch, home)).or_insert(next);
            }
        } else if reloads != Reloads::All {
            let all = std::mem::replace(&mut epochs, vec![0; function.values.len()]);
            let counts = function
                .placed()
                .filter(|(_, data)| reloads == Reloads::Counted && data.rc().is_some_and(RcOp::forwards));
            for counted in counts.map(|(_, data)| aligned.plain[0][data.args[0].index()].index()) {
                epochs[counted] = all[counted];
            }
        }
        roots.unite(aligned, &order, &epochs);
        roots.order = order;
        aligned.operands(|old, new, block, inst| {
            let same = roots.of_result(aligned, new) == Some(roots.of(old));
            if same { Ok(()) } else { Err(Flaw::new(FaultKind::Mismatch, block, Site::After(inst))) }
        })?;
        Ok(roots)
    }

    pub fn of(&self, mut value: Value) -> Value {
        while self.roots[value.index()] != value {
            value = self.roots[value.index()];
        }
        value
    }

    /// The roots that reachable code defines, in an order of dominance.
    pub fn pointers(&self) -> impl Iterator<Item = Value> {
        self.order.iter().copied().filter(|value| self.roots[value.index()] == *value)
    }

    /// Whether a value is a phi or a select.
    pub fn is_choice(&self, aligned: &Aligned, value: Value) -> bool {
        self.choices(aligned, value).next().is_some()
    }

    /// The slot that a pointer names, in a form that equal pointers share.
    pub fn exact_address(&self, value: Value) -> Address {
        Some(self.address(self.of(value)))
            .filter(|at| at.offset.is_some())
            .unwrap_or(Address::of(self.of(value)))
    }

    /// The root of a value of the result.
    pub fn of_result(&self, aligned: &Aligned, value: Value) -> Option<Value> {
        aligned.twin(value).map(|twin| self.of(twin))
    }

    pub fn address(&self, value: Value) -> Address {
        self.addresses[value.index()]
    }

    /// The stack slot that an address is in.
    pub fn slot(&self, aligned: &Aligned, value: Value) -> Option<Slot> {
        let address = self.address(value);
        self.slots.get(address.base.index()).copied().filter(|_| address.is_stack(aligned.pair.before))
    }

    /// Whether an object's destructor cannot be running, so that a weak store yields it.
    pub fn is_not_dying(&self, aligned: &Aligned, root: Value) -> bool {
        let pair = aligned.pair;
        match pair.before.producer(root).map(|data| data.op) {
            Some(Op::Call(call)) => {
                pair.link.contract(call.callee).result == Ownership::Owned
                    || self.names[root.index()].is_inherited()
            }
            Some(Op::Rc(op)) => op != RcOp::RetainBlock,
            _ => is_constant(pair.before.values[root].def),
        }
    }

    /// A parameter's position among its block's.
    pub fn position(&self, param: Value) -> usize {
        self.positions[param.index()] as usize
    }

    pub fn home(&self, value: Value) -> Block {
        self.homes[value.index()]
    }

    /// Whether a value is defined before every entry of a block, so the block's parameters outlast no run of it.
    pub fn precedes(&self, aligned: &Aligned, value: Value, block: Block) -> bool {
        self.home(value) != block && aligned.cfg.dominates(self.home(value), block)
    }

    /// The roots that a phi or select chooses from.
    pub fn choices<'a>(&'a self, aligned: &'a Aligned, value: Value) -> impl Iterator<Item = Value> + 'a {
        let function = aligned.pair.before;
        let (preds, arms) = match function.values[value].def {
            ValueDef::Param(_) => (aligned.cfg.preds(self.home(value)), &[][..]),
            ValueDef::Result(inst) if function.insts[inst].op == Op::Select => {
                (&[][..], &function.insts[inst].args[1..])
            }
            _ => Default::default(),
        };
        let passed = preds.iter().map(move |&pred| aligned.edge(pred).args[self.position(value)]);
        passed.chain(arms.iter().copied()).map(|arg| self.of(arg))
    }

    /// Shortens the chains of roots and finds addresses, for values that come after their operands.
    fn place(&mut self, aligned: &Aligned, order: &[Value]) {
        let function = aligned.pair.before;
        for &value in order {
            let root = self.of(value);
            self.roots[value.index()] = root;
            self.addresses[value.index()] = self.find_address(aligned, value);
        }
        for (value, data) in function.values.iter() {
            if matches!(data.def, ValueDef::Alias(_)) {
                self.addresses[value.index()] = self.address(aligned.plain[0][value.index()]);
            }
        }
    }

    fn find_address(&self, aligned: &Aligned, value: Value) -> Address {
        let root = self.of(value);
        match aligned.pair.before.producer(value).map(|data| (data.op, &data.args)) {
            _ if root != value => self.address(root),
            Some((Op::Offset(distance), args)) => self.address(self.of(args[0])).plus(distance),
            _ => Address::of(value),
        }
    }

    /// Gives the result of a removed operation of the runtime the root that the result uses in its place.
    /// That this is what the operation would have yielded is proven with the other facts about slots.
    fn follow_removed(&mut self, aligned: &Aligned, reloads: Reloads) -> Proof {
        let (before, after) = (aligned.pair.before, aligned.pair.after);
        let mut removed = HashMap::new();
        for row in aligned.cfg.order().iter().flat_map(|&block| aligned.rows(block)) {
            let Some(data) = row.before.map(|inst| &before.insts[inst]) else { continue };
            let (Some(op), Some(result)) = (data.rc(), data.result) else { continue };
            match (op, row.after.map(|inst| after.insts[inst].op)) {
                (RcOp::InitWeak, Some(Op::Store)) => self.roots[result.index()] = data.args[1],
                (RcOp::InitWeak | RcOp::StoreWeak, Some(_))
                    if reloads == Reloads::All && self.is_not_dying(aligned, self.of(data.args[1])) =>
                {
                    self.roots[result.index()] = data.args[1];
                }
                (RcOp::RetainBlock, None) => self.roots[result.index()] = data.args[0],
                (RcOp::InitWeak | RcOp::StoreWeak | RcOp::LoadWeak | RcOp::LoadWeakRetained, None) => {
                    let is_alias =
                        after.values.get(result).is_some_and(|new| matches!(new.def, ValueDef::Alias(_)));
                    removed.insert(result, aligned.pair.foreign().is_none() && is_alias);
                }
                _ => {}
            }
        }
        if removed.is_empty() {
            return Ok(());
        }
        let mut follow = |old: Value, new: Value| {
            let twin = self.of_result(aligned, new);
            if self.of(old) == old
                && twin.is_some_and(|twin| aligned.cfg.dominates(self.home(twin), self.home(old)))
            {
                self.roots[old.index()] = twin.unwrap_or(old);
            }
        };
        removed.iter().filter(|(_, is_alias)| **is_alias).for_each(|(&result, _)| follow(result, result));
        aligned.operands(|old, new, _, _| {
            let old = aligned.plain[0][old.index()];
            if removed.contains_key(&old) {
                follow(old, new);
            }
            Ok(())
        })
    }

    /// Unites values until no more can be. Each round finds the equalities that the last one made true.
    fn unite(&mut self, aligned: &Aligned, order: &[Value], epochs: &[u32]) {
        let mut seen = HashMap::new();
        let in_loop =
            |value: &&Value| aligned.pair.before.is_phi(**value) && aligned.is_header(self.home(**value));
        let heads: Vec<Value> = order.iter().filter(in_loop).copied().collect();
        self.has_cycles = !heads.is_empty();
        loop {
            let mut changed = false;
            seen.clear();
            for &value in order {
                let root = self.of(value);
                let equal = if root == value { self.equal(aligned, value, epochs, &mut seen) } else { None };
                self.roots[value.index()] = equal.unwrap_or(root);
                self.addresses[value.index()] = self.find_address(aligned, value);
                changed |= equal.is_some();
            }
            if heads.is_empty() || !(self.unite_cycles(aligned, &heads) | changed) {
                break self.place(aligned, order);
            }
        }
    }

    /// An earlier root that `value` equals.
    fn equal(
        &self,
        aligned: &Aligned,
        value: Value,
        epochs: &[u32],
        seen: &mut HashMap<Key, Value>,
    ) -> Option<Value> {
        let function = aligned.pair.before;
        let mut others = self.choices(aligned, value).filter(|&other| other != value);
        let first = others.next();
        if first.is_some() && others.all(|other| Some(other) == first) {
            return first;
        }
        let key = match function.values[value].def {
            ValueDef::Result(inst) if matches!(function.insts[inst].op, Op::Load { .. }) => {
                if let Some(&stored) = self.contents.get(&inst) {
                    return Some(self.of(stored)).filter(|&stored| stored != value);
                }
                let epoch = Some(epochs[value.index()]).filter(|&epoch| epoch != 0)?;
                Key::Load(epoch, self.exact_address(function.insts[inst].args[0]))
            }
            ValueDef::Param(_) if first.is_some() && aligned.params(self.home(value)).len() > 1 => {
                Key::Phi(self.home(value), self.choices(aligned, value).collect())
            }
            _ => return None,
        };
        let earlier = seen.entry(key).or_insert(value);
        if !aligned.cfg.dominates(self.home(*earlier), self.home(value)) {
            *earlier = value;
        }
        Some(*earlier).filter(|&earlier| earlier != value)
    }

    /// Unites each cycle of phis and selects that only one root enters.
    fn unite_cycles(&mut self, aligned: &Aligned, heads: &[Value]) -> bool {
        let mut united = Vec::new();
        let mut inside = vec![false; self.roots.len()];
        let choices = |index: usize| self.choices(aligned, Value::new(index)).map(Value::index);
        components(inside.len(), heads.iter().map(|&head| self.of(head).index()), choices, |members| {
            members.iter().for_each(|&member| inside[member] = true);
            let mut entering =
                members.iter().flat_map(|&member| choices(member)).filter(|&other| !inside[other]);
            if let Some(first) = entering.next().filter(|&first| entering.all(|other| other == first)) {
                united.extend(members.iter().map(|&member| (member, Value::new(first))));
            }
            members.iter().for_each(|&member| inside[member] = false);
        });
        united.iter().for_each(|&(member, root)| self.roots[member] = root);
        !united.is_empty()
    }
}
