//! Unseen code: declared functions, opaque instructions, other threads and the entry's caller.
//!
//! No choice here depends on which objects are alive, or on a count, so an optimized program meets the same
//! behaviour as its original. A call without effects is *quiet*: it is no event, takes no time, and its result
//! depends only on its arguments and the memory behind them.

use std::rc::Rc;

use cranelift_entity::{EntityRef, SecondaryMap};
use fastrand::Rng;

use super::FaultKind;
use super::arithmetic::{mix, wrap};
use super::heap::{Heap, Kind, Moment, Result, Word};
use super::machine::{Completion, Machine, Words};
use crate::ir::{Effects, FuncId, Function, Global, InstData, Ownership, RcOp, Type};
use crate::runtime::{Contract, Passing};

#[derive(Clone, Copy)]
pub enum Callee {
    Function(FuncId),
    Address(Word),
    Opaque,
}

#[derive(Default)]
pub struct Unseen {
    /// References that unseen code holds until it next may release.
    pub stash: Vec<Word>,
    /// References that the entry's caller holds to the end.
    lent: Vec<Word>,
    roles: SecondaryMap<FuncId, Option<Rc<Role>>>,
}

/// What a callee really does, which may be more definite than its contract.
struct Role {
    name: String,
    contract: Contract,
    takes: bool,
    gives: bool,
}

/// Whether a function's name is `word`, or starts with `word_`.
fn is_named(function: &Function, word: &str) -> bool {
    function.name.split('_').next() == Some(word)
}

/// One call in progress.
struct Play<'a> {
    args: &'a [Word],
    passing: Vec<Passing>,
    effects: Effects,
    result: Ownership,
    /// Bit `i`: no copy of argument `i` may be kept.
    uncaptured: u16,
    quiet: bool,
}

impl Play<'_> {
    fn passed(&self, how: Passing) -> impl Iterator<Item = Word> {
        self.args
            .iter()
            .zip(&self.passing)
            .filter(move |(_, passing)| passing.contains(how))
            .map(|(&arg, _)| arg)
    }
}

/// Draws are made as `u32`, which gives the same numbers on every machine.
fn pick(random: &mut Rng, count: usize) -> Option<usize> {
    (count > 0).then(|| random.u32(..count as u32) as usize)
}

impl Machine<'_> {
    fn role(&mut self, callee: Callee) -> Rc<Role> {
        let plain =
            |name: &str, contract| Rc::new(Role { name: name.into(), contract, takes: false, gives: false });
        let id = match callee {
            Callee::Function(id) => id,
            Callee::Address(_) => return plain("call", self.runtime.contract(None)),
            Callee::Opaque => {
                let rest = Passing::USED | Passing::LENT;
                return plain(
                    "opaque",
                    Contract { rest, result: Ownership::Borrowed, ..self.runtime.contract(None) },
                );
            }
        };
        let role = self.unseen.roles[id].get_or_insert_with(|| {
            let function = &self.module.functions[id];
            let mut contract = self.runtime.contract(Some(function));
            if contract.result == Ownership::Unknown && is_named(function, "new") {
                contract.result = Ownership::Owned;
            }
            let (takes, gives) = (is_named(function, "take"), is_named(function, "give"));
            Rc::new(Role { name: format!("@{}", function.name), contract, takes, gives })
        });
        role.clone()
    }

    /// Plays the callee of `inst`, whose result has the type `ty`.
    pub(super) fn play(
        &mut self,
        callee: Callee,
        inst: &InstData,
        args: &[Word],
        ty: Option<Type>,
    ) -> Result<Completion> {
        let (role, call) = (self.role(callee), inst.call().copied().unwrap_or_default());
        let passing = (0..args.len()).map(|index| {
            let mut passing = role.contract.passing(index, call.sret);
            if role.takes && passing.contains(Passing::MAY_TAKE) {
                passing |= Passing::TAKES;
            }
            passing.set(Passing::MAY_GIVE, role.gives && passing.contains(Passing::MAY_GIVE));
            passing
        });
        let (effects, result) = (inst.effects & role.contract.effects, role.contract.result);
        let quiet = (Effects::READS | Effects::OBSERVES).contains(effects) && result != Ownership::Owned;
        let uncaptured = call.uncaptured | call.by_value;
        let play = Play { args, passing: passing.collect(), effects, result, uncaptured, quiet };
        // An opaque instruction that accesses nothing only computes with its operands.
        if !(matches!(callee, Callee::Opaque) && effects.is_empty()) {
            args.iter().try_for_each(|&arg| self.use_argument(arg, effects))?;
        }
        if !quiet {
            self.record(&role.name, args);
            self.heap.now.time += 1;
        }
        let completion = self.act(&play, ty)?;
        if let Callee::Address(closure) = callee {
            self.use_argument(closure, effects)?;
        }
        self.heap.now.time += u64::from(!quiet);
        Ok(completion)
    }

    /// Touches an argument and, if it is the address of a stack slot, the objects in that.
    fn use_argument(&self, arg: Word, effects: Effects) -> Result {
        self.heap.touch(arg)?;
        if self.heap.kind(arg) == Some(Kind::Stack) && effects.contains(Effects::READS) {
            self.heap.cells_from(arg)?.iter().try_for_each(|cell| self.heap.touch(cell.1))?;
        }
        Ok(())
    }

    fn act(&mut self, play: &Play, ty: Option<Type>) -> Result<Completion> {
        let salt = if play.quiet { 0 } else { self.heap.now.time };
        let hash = |seed| play.args.iter().fold(mix(seed, salt), |hash, &arg| mix(hash, self.heap.hash(arg)));
        let mut random = self.options.seed.map(|seed| Rng::with_seed(hash(seed)));
        if play.effects.contains(Effects::OBSERVES) {
            play.args.iter().try_for_each(|&arg| self.is_unique(arg).map(drop))?;
        }
        // The callee's own references: those it consumes, and those that protect arguments which are not lent.
        let mut own: Words = play.passed(Passing::TAKES).collect();
        let releases = play.effects.intersects(Effects::RELEASES | Effects::SYNCS);
        for (&arg, passing) in play.args.iter().zip(&play.passing) {
            if releases && !passing.intersects(Passing::TAKES | Passing::LENT) {
                self.heap.retain(arg)?;
                own.push(arg);
            }
        }
        if let Some(random) = &mut random {
            self.stir(play.effects, random)?;
            if !play.quiet {
                play.args.iter().try_for_each(|&arg| self.use_argument(arg, play.effects))?;
            }
            self.capture(play, random)?;
        }
        let may_unwind = play.effects.contains(Effects::UNWINDS) && self.handler().is_some();
        let unwinds = may_unwind && random.as_mut().is_some_and(|random| random.u8(..4) == 0);
        let result = match (ty, &mut random) {
            _ if unwinds => None,
            (Some(Type::Ptr), Some(random)) => Some(self.hostile_result(play, random)?),
            (Some(Type::Ptr), None) => Some(self.gentle_result(play)),
            (Some(ty), Some(random)) => Some(Word::Int(wrap(random.i64(0..12), ty))),
            _ => Some(Word::Int(0)),
        };
        if !unwinds {
            play.passed(Passing::MAY_GIVE).try_for_each(|arg| self.heap.retain(arg))?;
        }
        if releases {
            own.into_iter().try_for_each(|arg| self.heap.release(arg))?;
        } else {
            self.unseen.stash.extend(own);
        }
        Ok(result.map(|word| Words::from_elem(word, 1)))
    }

    /// Overwrites fields and globals, and releases what unseen code holds.
    fn stir(&mut self, effects: Effects, random: &mut Rng) -> Result {
        if effects.intersects(Effects::WRITES | Effects::SYNCS) {
            let mask = [u8::MAX, u8::MAX, random.u8(..), 0][usize::from(random.u8(..4))];
            self.unseen.stash.extend(self.heap.overwrite(mask));
        }
        if effects.intersects(Effects::RELEASES | Effects::SYNCS) && random.u8(..8) != 0 {
            self.unseen.stash.drain(..).try_for_each(|object| self.heap.release(object))?;
        }
        Ok(())
    }

    pub(super) fn let_other_threads_run(&mut self) -> Result {
        let Some(seed) = self.options.seed else { return Ok(()) };
        self.heap.now.time += 1;
        self.stir(Effects::SYNCS, &mut Rng::with_seed(mix(seed, self.heap.now.time)))?;
        self.heap.now.time += 1;
        Ok(())
    }

    fn has_pools(&self, play: &Play) -> bool {
        play.effects.contains(Effects::AUTORELEASES) && self.runtime.operation(RcOp::Autorelease).is_some()
    }

    /// A mutable global that is not known to hold anything but an object, if the draw finds one.
    fn some_global(&self, random: &mut Rng) -> Result<Option<Word>> {
        let Some(index) = pick(random, self.module.globals.len()) else { return Ok(None) };
        let address = Heap::global(Global::new(index));
        Ok(self.heap.is_strong(address)?.then_some(address))
    }

    /// Keeps a reference to an argument: in a global, in the pool, or out of sight.
    fn capture(&mut self, play: &Play, random: &mut Rng) -> Result {
        let Some(index) = pick(random, play.args.len()) else { return Ok(()) };
        let (arg, way, global) = (play.args[index], random.u8(..8), self.some_global(random)?);
        let forbidden = index < 16 && play.uncaptured >> index & 1 == 1;
        if forbidden || way > 2 || !play.effects.contains(Effects::WRITES) || self.heap.counted(arg).is_none()
        {
            return Ok(());
        }
        self.heap.retain(arg)?;
        match (way, global) {
            (0, Some(global)) => {
                self.unseen.stash.extend(self.heap.stored(global)?);
                self.heap.write(global, arg)?;
            }
            (1, _) if self.has_pools(play) => self.autorelease(arg, false, false)?,
            _ => self.unseen.stash.push(arg),
        }
        Ok(())
    }

    fn gentle_result(&mut self, play: &Play) -> Word {
        if play.quiet {
            return play.args.iter().copied().find(|&arg| matches!(arg, Word::Ptr(..))).unwrap_or(Word::Null);
        }
        let object = self.heap.allocate();
        self.unseen.lent.extend((play.result != Ownership::Owned).then_some(object));
        object
    }

    /// Null, an argument, a field of one, the value of a global, or a new object.
    fn hostile_result(&mut self, play: &Play, random: &mut Rng) -> Result<Word> {
        let (reads, way) = (play.effects.contains(Effects::READS), random.u8(..10));
        let arg = pick(random, play.args.len()).map(|index| play.args[index]);
        let existing = match arg.and_then(|arg| self.heap.counted(arg)) {
            _ if !play.quiet && !reads => None,
            _ if way == 0 && self.heap.nulls => Some(Word::Null),
            Some(id) if reads && (2..4).contains(&way) && self.heap.is_strong(Word::Ptr(id, 8))? => {
                Some(self.heap.read(Word::Ptr(id, 8), Type::Ptr)?)
            }
            Some(id) if way == 1 || play.quiet => Some(Word::Ptr(id, 0)),
            _ if reads && (way == 4 || play.quiet) => {
                self.some_global(random)?.map(|global| self.heap.read(global, Type::Ptr)).transpose()?
            }
            _ => None,
        };
        if play.quiet {
            return Ok(existing.unwrap_or_else(|| self.gentle_result(play)));
        }
        let object = match existing {
            Some(object) => self.heap.retain(object).map(|()| object)?,
            None => self.heap.allocate(),
        };
        match play.result {
            Ownership::Owned => {}
            _ if self.has_pools(play) && random.bool() => self.autorelease(object, true, false)?,
            _ => self.unseen.stash.push(object),
        }
        Ok(object)
    }

    pub(super) fn entry_arguments(&mut self, entry: FuncId) -> Words {
        let function = &self.module.functions[entry];
        let contract = self.runtime.contract(Some(function));
        let mut numbers = self.options.arguments.iter().copied();
        let arguments = function.params.iter().enumerate().map(|(index, param)| {
            if param.ty != Type::Ptr {
                let drawn = self.options.seed.map_or(0, |seed| mix(seed, index as u64) % 12);
                return Word::Int(wrap(numbers.next().unwrap_or(drawn as i64), param.ty));
            }
            let (object, passing) = (self.heap.allocate(), contract.passing(index, false));
            if passing.contains(Passing::LENT) {
                self.unseen.lent.push(object);
            } else if !passing.contains(Passing::TAKES) {
                self.unseen.stash.push(object);
            }
            object
        });
        arguments.collect()
    }

    /// Uses the entry's results, releases all that outlives it, and looks for leaks.
    pub(super) fn end_program(&mut self, entry: FuncId, results: &[Word]) -> Result {
        results.iter().try_for_each(|&result| self.heap.touch(result))?;
        self.withdraw_offer();
        self.heap.now = Moment { time: self.heap.now.time + 1, function: entry, inst: None };
        let owned = self.role(Callee::Function(entry)).contract.result == Ownership::Owned;
        let mut references: Vec<_> = results.first().filter(|_| owned).into_iter().copied().collect();
        for held in [&mut self.pools.references, &mut self.unseen.stash, &mut self.unseen.lent] {
            references.append(held);
        }
        // Hostile code may have closed a cycle by returning an alias, so it opens them all.
        if self.options.seed.is_some() {
            references.extend(self.heap.overwrite(u8::MAX));
        }
        let globals = self.heap.objects.values().take(self.module.globals.len());
        references.extend(globals.flat_map(|global| &global.cells).map(|cell| cell.1));
        references.into_iter().try_for_each(|object| self.heap.release(object))?;
        let alive = || self.heap.objects.iter().filter(|(_, it)| it.kind == Kind::Heap && it.died.is_none());
        // Blame an object that no other leaked one holds.
        let Some((id, first)) = alive().min_by_key(|(_, it)| it.count <= it.in_fields) else {
            return Ok(());
        };
        self.heap.now = first.born;
        Err(FaultKind::Leak { first: self.heap.datum(Word::Ptr(id, 0)), objects: alive().count() })
    }
}
