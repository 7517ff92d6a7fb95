//! Which values may need an object alive, wherever they are used.

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;
use hashbrown::HashSet;

use super::root;
use crate::ir::{Cfg, Effects, Function, Inst, InstData, Op, RcOp, Value, ValueDef};

/// Pairs of roots, sorted.
type Links = Vec<(Value, Value)>;

pub struct Flow {
    size: usize,
    /// From a root to what is computed, loaded or returned from it, and to a stack slot that holds it.
    derives: Links,
    /// From a phi or select to its inputs.
    merges: Links,
    /// The roots that are written to memory that may not count them.
    loose_stores: Vec<(Value, Inst)>,
    /// The roots that are retained.
    retained: Vec<Value>,
}

impl Flow {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let (mut derives, mut merges, mut stores) = (Vec::new(), Vec::new(), Vec::new());
        let (mut retained, mut released) = (Vec::new(), Vec::new());
        let root = |&value: &Value| root(function, value);
        for block in cfg.order().iter().map(|&block| &function.blocks[block]) {
            for (inst, data) in block.insts.iter().map(|&inst| (inst, &function.insts[inst])) {
                if let Some(result) = data.result {
                    derives.extend(sources(function, data).iter().map(|arg| (root(arg), result)));
                }
                match (data.op, &data.args[..]) {
                    (Op::Select, [_, inputs @ ..]) => {
                        merges.extend(inputs.iter().filter_map(|it| Some((data.result?, root(it)))))
                    }
                    (Op::Rc(RcOp::Release), [object]) => released.push(root(object)),
                    (Op::Rc(op), [object, ..]) if op.forwards() => retained.push(root(object)),
                    (Op::Store, [address, value]) => stores.push((Some(*address), root(value), inst)),
                    (Op::Opaque, [_, values @ ..]) if data.effects.contains(Effects::WRITES) => {
                        stores.extend(values.iter().map(|value| (None, root(value), inst)));
                    }
                    _ => {}
                }
            }
            for edge in &block.edges {
                merges
                    .extend(function.blocks[edge.to].params.iter().copied().zip(edge.args.iter().map(root)));
            }
        }
        merges.retain(|link| matches!(function.values[link.1].def, ValueDef::Param(_) | ValueDef::Result(_)));
        derives.extend(merges.iter().map(|&(phi, input)| (input, phi)));
        merges.sort_unstable();

        // A slot whose old value gets released has a reference of its own.
        let size = function.values.len();
        let released = closure(&merges, size, released);
        let loads = released.ones().filter_map(|value| function.producer(Value::new(value)));
        let strong: HashSet<_> = loads
            .filter(|it| matches!(it.op, Op::Load { .. }))
            .map(|it| slot(function, it.args[0]))
            .collect();
        let mut loose_stores = Vec::new();
        for (address, value, inst) in stores {
            match address.map(|address| base(function, address)) {
                Some(base) if function.producer(base).is_some_and(|it| it.op == Op::Alloca) => {
                    derives.push((value, base))
                }
                _ if address.is_some_and(|address| strong.contains(&slot(function, address))) => {}
                _ if function.values[value].ty.holds_pointer() => loose_stores.push((value, inst)),
                _ => {}
            }
        }
        derives.sort_unstable();
        Self { size, derives, merges, loose_stores, retained }
    }

    /// The roots that may lean on one of `objects`. A phi may hold the only reference to any of its inputs.
    pub fn dependents(&self, objects: impl IntoIterator<Item = Value>) -> FixedBitSet {
        let inputs = closure(&self.merges, self.size, objects.into_iter().collect());
        closure(&self.derives, self.size, inputs.ones().map(Value::new).collect())
    }

    /// An instruction that leaves one of these roots in memory, perhaps without a reference.
    pub fn loose_store(&self, roots: &FixedBitSet) -> Option<Inst> {
        self.loose_stores.iter().find(|store| roots.contains(store.0.index())).map(|store| store.1)
    }

    /// Whether the function counts a parameter, or anything that comes from it.
    pub fn is_counted(&self, param: Value) -> bool {
        let dependents = self.dependents([param]);
        self.retained.iter().any(|value| dependents.contains(value.index()))
    }
}

/// The operands on which the result of an instruction may lean. A new name for a root leans on nothing.
pub fn sources<'a>(function: &Function, inst: &'a InstData) -> &'a [Value] {
    let is_pointer = inst.result.is_some_and(|result| function.values[result].ty.holds_pointer());
    match inst.op {
        Op::Offset(_) => &inst.args[..1],
        Op::Select => &inst.args[1..],
        Op::Opaque | Op::Binary(_) => &inst.args,
        Op::Load { .. } | Op::Call(_) if is_pointer => &inst.args,
        Op::Rc(RcOp::InitWeak | RcOp::StoreWeak) => &inst.args[1..],
        _ => &[],
    }
}

/// The object or slot that an address is inside of.
pub fn base(function: &Function, address: Value) -> Value {
    let mut address = root(function, address);
    while let Some(offset) = function.producer(address).filter(|it| matches!(it.op, Op::Offset(_))) {
        address = root(function, offset.args[0]);
    }
    address
}

/// An address as a root and a constant distance. A global may have several values, so it goes by its definition.
fn slot(function: &Function, address: Value) -> (ValueDef, Option<Value>, i32) {
    let (mut address, mut distance) = (root(function, address), 0_i32);
    while let Some(InstData { op: Op::Offset(Some(bytes)), args, .. }) = function.producer(address) {
        (address, distance) = (root(function, args[0]), distance.wrapping_add(*bytes));
    }
    let def = function.values[address].def;
    (def, matches!(def, ValueDef::Param(_)).then_some(address), distance)
}

fn closure(links: &Links, size: usize, mut work: Vec<Value>) -> FixedBitSet {
    let mut found = FixedBitSet::with_capacity(size);
    while let Some(value) = work.pop() {
        if !found.put(value.index()) {
            let own = &links[links.partition_point(|link| link.0 < value)..];
            work.extend(own.iter().take_while(|link| link.0 == value).map(|link| link.1));
        }
    }
    found
}
