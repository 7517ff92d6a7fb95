//! What all functions of a generated module share: symbols, conventions and the layout of objects.

use super::Dice;
use crate::ir::{Effects, FuncId, Global, Linkage, Module, Ownership, Param, RcOp, Type};
use crate::runtime::Runtime;

pub const INT: Type = Type::Int(64);

/// How an argument is really passed. The signature may not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// It need only be alive on entry: the callee retains it at once.
    Protected,
    /// The caller keeps it alive.
    Lent,
    Consumed,
    /// The address of a strong local.
    Slot,
}

/// What a function really returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    Nothing,
    Number,
    Owned,
    /// An object that is valid until the next barrier, and may be on offer through the handshake.
    Unowned,
}

/// How much a function may do. It calls none that may do more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Power {
    Reads,
    Writes,
    CallsUnseen,
}

#[derive(Clone)]
pub struct Shape {
    pub id: FuncId,
    /// A defined function has one more parameter, its fuel, which is one less in each call.
    pub params: Vec<Pass>,
    pub gives: Gives,
    pub power: Power,
    /// Every call of it must have a handler.
    pub throws: bool,
    /// A call needs fuel left unless it leads to a lower rank. Declarations have none.
    pub rank: Option<usize>,
}

pub struct World<'a> {
    pub runtime: &'a Runtime,
    pub nulls: bool,
    pub pools: bool,
    pub handshake: bool,
    pub weak: bool,
    /// Some releases are imprecise.
    pub imprecise: bool,
    /// Offsets of the mutable strong fields, of an immutable one and of a number.
    pub fields: [i32; 2],
    pub immutable: Option<i32>,
    pub tag: i32,
    pub globals: [Global; 2],
    pub constant: Global,
    pub inert: Global,
    pub flag: Global,
    pub closure: Option<Global>,
    /// Declarations that may do anything.
    pub unseen: Vec<Shape>,
    pub stir: Shape,
    /// Leaves its caller another reference to its argument.
    pub give: Option<FuncId>,
    /// Declarations that release nothing.
    pub alloc: FuncId,
    pub roll: FuncId,
    pub show: FuncId,
    pub touch: FuncId,
    pub peek: FuncId,
    pub functions: Vec<Shape>,
    pub main: Shape,
}

impl<'a> World<'a> {
    pub fn new(module: &mut Module, runtime: &'a Runtime, count: usize, dice: &mut Dice) -> Self {
        use RcOp::*;
        let has = |ops: &[RcOp]| ops.iter().all(|&op| runtime.operation(op).is_some());
        let pools = has(&[Autorelease, PoolPush, PoolPop]);
        let nulls = runtime.operations.iter().all(|(op, it)| it.accepts_null || !op.forwards());
        let [tag, left, right, spare] = std::array::from_fn(|index| {
            (0..)
                .step_by(8)
                .filter(|offset| !runtime.immutable_fields.contains(offset))
                .nth(index)
                .unwrap_or_default()
        });
        let [first, second, constant, inert, flag] =
            ["g0", "g1", "constant", "inert", "flag"].map(|name| module.add_global(name));
        module.globals[constant].constant = true;
        module.globals[inert].inert = true;

        // Unstated transfers go one way in a module, as the assumption `no-round-trip` demands.
        let transfers = dice.below(3);
        let mut maker = Maker { module, runtime, pools, takes: transfers == 1 };
        let (object, number) = (pointer(Ownership::Borrowed), Param::new(INT, Ownership::Unknown));
        Self {
            runtime,
            nulls,
            pools,
            handshake: pools && has(&[AutoreleaseRv, RetainRv]),
            weak: nulls && has(&[InitWeak, StoreWeak, LoadWeakRetained, DestroyWeak]),
            imprecise: (runtime.early_death || runtime.imprecise_mark.is_some()) && !dice.one_in(8),
            fields: [left, right],
            immutable: runtime.immutable_fields.first().copied().or(dice.one_in(2).then_some(spare)),
            tag,
            globals: [first, second],
            constant,
            inert,
            flag,
            closure: runtime.stack_closures.first().map(|name| maker.module.add_global(name)),
            unseen: maker.all_unseen(),
            stir: maker.unseen("stir", &[], Gives::Nothing, false),
            give: (transfers == 2).then(|| maker.unseen("give", &[Pass::Lent], Gives::Nothing, false).id),
            alloc: maker.harmless("alloc", &[], Some(pointer(Ownership::Owned)), Effects::TRAPS),
            roll: maker.harmless("roll", &[], Some(number), Effects::TRAPS),
            show: maker.harmless("show", &[number], None, Effects::TRAPS),
            touch: maker.harmless("touch", &[object], None, Effects::READS),
            peek: maker.harmless("peek", &[object], Some(pointer(Ownership::Unknown)), Effects::READS),
            functions: (0..count).map(|index| maker.function(index, dice)).collect(),
            main: Shape { rank: Some(usize::MAX), ..maker.unseen("main", &[], Gives::Nothing, true) },
        }
    }

    pub fn has(&self, op: RcOp) -> bool {
        self.runtime.operation(op).is_some()
    }
}

fn pointer(ownership: Ownership) -> Param {
    Param::new(Type::Ptr, ownership)
}

struct Maker<'a> {
    module: &'a mut Module,
    runtime: &'a Runtime,
    pools: bool,
    /// A function may consume an argument without saying so.
    takes: bool,
}

impl Maker<'_> {
    fn harmless(&mut self, name: &str, params: &[Param], result: Option<Param>, effects: Effects) -> FuncId {
        let id = self.module.declare(name, params, result);
        self.module.functions[id].never = Effects::UNKNOWN - effects;
        id
    }

    /// How an argument with no stated convention is passed.
    fn plain(&self) -> Pass {
        if self.runtime.callees_protect_arguments { Pass::Protected } else { Pass::Lent }
    }

    fn unseen(&mut self, name: &str, params: &[Pass], gives: Gives, stated: bool) -> Shape {
        let said = |ownership| pointer(if stated { ownership } else { Ownership::Unknown });
        let param = |pass: &Pass| match pass {
            Pass::Protected | Pass::Slot => pointer(Ownership::Unknown),
            Pass::Lent => said(Ownership::Borrowed),
            Pass::Consumed => said(Ownership::Owned),
        };
        let result = match gives {
            Gives::Nothing => None,
            Gives::Number => Some(Param::new(INT, Ownership::Unknown)),
            Gives::Owned => Some(said(Ownership::Owned)),
            Gives::Unowned => Some(pointer(Ownership::Unknown)),
        };
        let id = self.module.declare(name, &params.iter().map(param).collect::<Vec<_>>(), result);
        Shape { id, params: params.into(), gives, power: Power::CallsUnseen, throws: false, rank: None }
    }

    fn all_unseen(&mut self) -> Vec<Shape> {
        let plain = self.plain();
        let mut all = vec![
            self.unseen("use", &[plain], Gives::Nothing, false),
            self.unseen("get", &[plain], Gives::Unowned, false),
            self.unseen("make", &[], Gives::Unowned, false),
            self.unseen("new", &[], Gives::Owned, false),
            self.unseen("inspect", &[Pass::Slot], Gives::Number, false),
            self.unseen("lend", &[Pass::Lent], Gives::Nothing, true),
            self.unseen("combine", &[Pass::Consumed, Pass::Lent], Gives::Owned, true),
        ];
        if self.takes {
            all.push(self.unseen("take", &[Pass::Consumed], Gives::Nothing, false));
        }
        let sends = self.runtime.functions.iter().find(|known| {
            known.method
                && known.params.is_empty()
                && known.result == Ownership::Unknown
                && known.effects.is_none()
        });
        if let Some(name) = sends.and_then(|known| known.names.first()) {
            all.push(self.unseen(name.trim_end_matches('*'), &[Pass::Lent, plain], Gives::Unowned, false));
        }
        all
    }

    fn function(&mut self, index: usize, dice: &mut Dice) -> Shape {
        let stated = dice.one_in(if self.runtime.callees_protect_arguments { 4 } else { 1 });
        let power = dice.pick(&[
            Power::Reads,
            Power::Writes,
            Power::CallsUnseen,
            Power::CallsUnseen,
            Power::CallsUnseen,
        ]);
        let passes = [
            (self.plain(), true),
            (self.plain(), true),
            (Pass::Lent, true),
            (Pass::Consumed, stated || self.takes),
            (Pass::Consumed, stated),
            (Pass::Slot, dice.one_in(2)),
        ];
        let params: Vec<_> = (0..1 + dice.below(3)).map(|_| dice.among(&passes)).collect();
        let gives = dice.among(&[
            (Gives::Nothing, true),
            (Gives::Number, true),
            (Gives::Owned, true),
            (Gives::Unowned, self.pools),
        ]);
        let shape = self.unseen(&format!("f{index}"), &params, gives, stated);
        let function = &mut self.module.functions[shape.id];
        function.params.push(Param::new(INT, Ownership::Unknown));
        function.linkage =
            dice.pick(&[Linkage::Internal, Linkage::Internal, Linkage::Exported, Linkage::Equivalent]);
        Shape { power, throws: power == Power::CallsUnseen && dice.one_in(4), rank: Some(index % 3), ..shape }
    }
}
