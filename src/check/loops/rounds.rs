//! The induction: the first state, and each round against each way out.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::terms::{Atom, Event, Path, Start, Term, Terms};
use super::{Doubt, Fork, Pair, Proof, demand, lives, memory};
use crate::ir::{Inst, Op, Ownership, RcOp, Tail, Type, Value, ValueData, ValueDef};

/// The most flags of a loop. Each doubles the cases.
const MAX_FLAGS: usize = 3;

/// Terms for the loop's own parameters.
type State = Vec<(Value, Term)>;

/// A way out of the loop.
struct Exit<'a> {
    fork: &'a Fork,
    /// What the input returns there.
    returned: Option<Term>,
    /// How the input's own code there changes the count of that value, and how often it offers it.
    own: (i32, i32),
}

struct Induction<'a> {
    pair: &'a Pair<'a>,
    terms: Terms,
    /// The last round's result.
    result: Term,
}

pub fn prove(pair: &Pair, sites: &[Fork], exits: &[Fork]) -> Proof {
    let mut terms = Terms::default();
    let mut proof = Induction { pair, result: terms.atom(Atom::Unknown(None)), terms };
    let (first, states) = proof.states()?;
    // Most ways out differ only in the value that they return.
    let (mut distinct, mut seen) = (Vec::new(), HashSet::new());
    for fork in exits {
        let exit = proof.first_exit(fork, &first)?;
        let paths: Proof<Vec<_>> =
            states.iter().map(|state| proof.leave(&exit, state, proof.result)).collect();
        if seen.insert((proof.is_inert(exit.returned), exit.own, paths?)) {
            distinct.push(exit);
        }
    }
    let mut rounds = Vec::new();
    for fork in sites {
        memory::check_frame(pair, fork)?;
        let old = proof.run(fork, false, &[], None)?;
        for state in &states {
            let new = proof.run(fork, true, state, None)?;
            let next = proof.next_state(fork, &new)?;
            proof.check_effects(fork, &old, &new)?;
            rounds.push(proof.check_counts(fork, &old, &new, state, &next)?);
            distinct
                .iter()
                .try_for_each(|exit| proof.check_step(exit, fork.rests[0][0], &old, state, &next))?;
        }
    }
    rounds.dedup();
    lives::check(pair, &rounds)
}

/// How a path changes the count of a term, and how often it offers it.
fn tally(path: &Path, object: Term) -> (i32, i32) {
    let times = |op| {
        path.events
            .iter()
            .filter(|it| matches!(**it, Event::Count(a, b, _) if (a, b) == (op, object)))
            .count() as i32
    };
    (times(RcOp::Retain) - times(RcOp::Release) - times(RcOp::AutoreleaseRv), times(RcOp::AutoreleaseRv))
}

fn held(state: &State, holder: Value) -> Term {
    state.iter().find(|entry| entry.0 == holder).expect("a holder is part of the state").1
}

impl Induction<'_> {
    fn run(
        &mut self,
        fork: &Fork,
        looped: bool,
        known: &[(Value, Term)],
        replace: Option<(Term, Term)>,
    ) -> Proof<Path> {
        let path = self.terms.run(self.pair, Start { fork, looped, known, replace });
        path.ok_or(Doubt("the code from here on cannot be followed", fork.rests[0][0]))
    }

    fn is_inert(&self, term: Option<Term>) -> bool {
        term.is_none_or(|term| self.terms.constant(term).is_some_and(|def| self.pair.is_inert(def)))
    }

    /// The first state, and states that together stand for any: unknowns, with each setting of the flags.
    fn states(&mut self) -> Proof<(State, Vec<State>)> {
        let (pair, after) = (self.pair, self.pair.after);
        let start = pair.before.blocks[after.entry()].insts[0];
        let (mut first, mut states) = (State::new(), vec![State::new()]);
        for (&param, &value) in
            after.blocks[pair.header].params.iter().zip(&after.blocks[after.entry()].edges[0].args)
        {
            if pair.stands_for.contains_key(&param) {
                continue;
            }
            first.push((param, self.terms.of(pair, true, value)));
            let flag = |truth| Atom::Constant(ValueData { def: ValueDef::Int(truth), ty: Type::Int(1) });
            let is_flag = Atom::Constant(after.values[value]) == flag(0);
            let cases = if is_flag { vec![flag(0), flag(-1)] } else { vec![Atom::Unknown(Some(param))] };
            let cases: Vec<_> = cases.into_iter().map(|case| (param, self.terms.atom(case))).collect();
            states = states
                .iter()
                .flat_map(|state| cases.iter().map(|&case| [state, &[case][..]].concat()))
                .collect();
            demand(states.len() <= 1 << MAX_FLAGS, "the loop has too many flags", start)?;
        }
        let is_null = |holder| {
            first.iter().any(|it| it.0 == holder && self.terms.constant(it.1) == Some(ValueDef::Null))
        };
        demand(pair.hints.holders.iter().all(|it| is_null(it.1)), "the loop starts with a reference", start)?;
        Ok((first, states))
    }

    /// Checks that leaving in the first round is what the input does.
    fn first_exit<'f>(&mut self, fork: &'f Fork, first: &State) -> Proof<Exit<'f>> {
        let (pair, at) = (self.pair, fork.rests[0][0]);
        let returned = self.run(fork, false, &[], None)?.values.first().copied();
        let replace = returned.map(|returned| (returned, self.result));
        let (old, new) = (self.run(fork, false, &[], replace)?, self.run(fork, true, first, replace)?);
        demand(old == new, "the first round returns differently", at)?;
        let must = |&inst: &Inst| pair.before.insts[inst].call().is_some_and(|call| call.tail == Tail::Must);
        let sealed = pair.before.blocks[fork.blocks[0]].insts.iter().any(must);
        demand(!sealed || first.is_empty(), "code follows a call that must be a tail call", at)?;
        Ok(Exit { fork, returned, own: tally(&old, self.result) })
    }

    /// Leaves with a state, as if the input returned `value`.
    fn leave(&mut self, exit: &Exit, state: &State, value: Term) -> Proof<Path> {
        self.run(exit.fork, true, state, exit.returned.map(|returned| (returned, value)))
    }

    /// Checks that a round passes the call's arguments, and returns the rest of what it passes.
    fn next_state(&mut self, fork: &Fork, new: &Path) -> Proof<State> {
        let (pair, call) = (self.pair, fork.rests[0][0]);
        demand(new.loops, "the call is gone, but no branch stands for it", call)?;
        let passed = pair.after.blocks[pair.header].params.iter().copied().zip(new.values.iter().copied());
        let (args, next): (Vec<_>, State) =
            passed.partition(|(param, _)| pair.stands_for.contains_key(param));
        for ((index, &param), arg) in pair.params().iter().enumerate().zip(self.arguments(call)) {
            let mut phis = args.iter().filter(|(phi, _)| pair.stands_for[phi] == param).peekable();
            let unchanged = pair.before.params[index].by_value || arg == self.terms.of(pair, false, param);
            let right = if phis.peek().is_none() { unchanged } else { phis.all(|it| it.1 == arg) };
            demand(right, "the next round gets another argument", call)?;
        }
        Ok(next)
    }

    fn arguments(&mut self, call: Inst) -> Vec<Term> {
        let args = self.pair.before.insts[call].arguments();
        args.iter().map(|&arg| self.terms.of(self.pair, false, arg)).collect()
    }

    /// Checks that a round does what followed the call, then copies the by-value arguments, and counts last.
    fn check_effects(&mut self, fork: &Fork, old: &Path, new: &Path) -> Proof {
        let (pair, call) = (self.pair, fork.rests[0][0]);
        let is_effect = |event: &&Event| matches!(event, Event::Effect(_));
        let mut expected: Vec<_> = old.events.iter().take_while(is_effect).cloned().collect();
        let early = expected.len() == old.events.iter().filter(is_effect).count();
        let closed =
            expected.iter().all(|it| matches!(*it, Event::Effect(term) if !self.terms.is_open(term)));
        demand(early && closed, "an effect needs the call to have returned", call)?;
        memory::check_hoisting(pair, fork)?;
        let mut stores = Vec::new();
        for ((param, &slot), arg) in pair.before.params.iter().zip(pair.params()).zip(self.arguments(call)) {
            let slot = self.terms.of(pair, false, slot);
            if param.by_value && arg != slot {
                let whole = param.copied_as;
                let load = self.terms.atom(Atom::Run(Op::Load { immutable: false }, None, whole, vec![arg]));
                expected.push(Event::Effect(load));
                stores.push(Event::Effect(self.terms.atom(Atom::Run(
                    Op::Store,
                    None,
                    None,
                    vec![slot, load],
                ))));
            }
        }
        expected.extend(stores);
        let same = new.events.starts_with(&expected)
            && !new.events[expected.len()..].iter().any(|it| is_effect(&it));
        demand(same, "the round's effects differ", call)
    }

    /// Checks that a round's references balance, and that a holder gets only what lived through the call.
    fn check_counts(
        &mut self,
        fork: &Fork,
        old: &Path,
        new: &Path,
        state: &State,
        next: &State,
    ) -> Proof<lives::Round> {
        let (pair, call) = (self.pair, fork.rests[0][0]);
        let args = self.arguments(call);
        let mut owed: BTreeMap<Term, i32> = BTreeMap::new();
        for event in &old.events {
            if let &Event::Count(op, object, precise) = event
                && object != self.result
            {
                demand(!precise, "a precise release would move", call)?;
                demand(matches!(op, RcOp::Retain | RcOp::Release), "an autorelease would move", call)?;
                *owed.entry(object).or_default() += if op == RcOp::Release { 1 } else { -1 };
            }
        }
        let released: Vec<_> = owed.iter().filter(|it| *it.1 > 0).map(|it| *it.0).collect();
        pair.retained.iter().for_each(|&index| *owed.entry(args[index]).or_default() -= 1);
        let mut holds = Vec::new();
        for &(index, holder) in &pair.hints.holders {
            let (last, now) = (held(state, holder), held(next, holder));
            *owed.entry(last).or_default() += 1;
            *owed.entry(now).or_default() -= 1;
            let lived = released.contains(&now) || pair.before.params[index].ownership == Ownership::Borrowed;
            let passed = pair.hints.holders.iter().any(|&(other, holder)| {
                held(state, holder) == now
                    && self.terms.as_atom(args[index]) == Some(&Atom::Value(pair.params()[other]))
            });
            holds.push(match () {
                () if now == args[index] && lived => lives::Hold::Argument,
                () if passed => lives::Hold::PassedOn,
                () if self.is_inert(Some(now)) => lives::Hold::Nothing,
                () => return Err(Doubt("the loop would extend a life", call)),
            });
        }
        let mut releasing = false;
        for event in &new.events {
            if let &Event::Count(op, object, _) = event {
                releasing |= op == RcOp::Release;
                demand(
                    op == if releasing { RcOp::Release } else { RcOp::Retain },
                    "a release comes too early",
                    call,
                )?;
                *owed.entry(object).or_default() += if releasing { -1 } else { 1 };
            }
        }
        demand(owed.iter().all(|(&it, &owed)| owed == 0 || self.is_inert(Some(it))), "a count is off", call)?;
        let name = |&term: &Term| {
            if let Some(&Atom::Value(value)) = self.terms.as_atom(term) { Some(value) } else { None }
        };
        let other = old.values.first().filter(|&&value| value != self.result && !self.is_inert(Some(value)));
        Ok(lives::Round {
            call,
            frees: !released.is_empty(),
            released: released.iter().filter_map(name).collect(),
            holds,
            retains_result: tally(old, self.result).1 > 0,
            remembers_pointer: other.is_some() && pair.before.result.is_some_and(|it| it.ty.holds_pointer()),
        })
    }

    /// Checks that leaving with `next` is running `old` on the result, and then leaving with `state`.
    fn check_step(&mut self, exit: &Exit, call: Inst, old: &Path, state: &State, next: &State) -> Proof {
        let (result, passed) = (self.result, old.values.first().copied());
        let (inner, outer) = (self.leave(exit, next, result)?, self.leave(exit, state, result)?);
        let whole = self.leave(exit, state, passed.unwrap_or(result))?;
        demand(!inner.loops && inner.values == whole.values, "the loop returns another value", call)?;
        self.check_holders(exit, &outer, state)?;
        if self.is_inert(exit.returned) {
            return Ok(());
        }
        let ((net, offers), (own, offered), (rest, rest_offers)) =
            (tally(&inner, result), tally(old, result), tally(&outer, result));
        let (rest, rest_offers) = if passed == Some(result) { (rest, rest_offers) } else { (exit.own.0, 0) };
        let pooled = match inner.values.first() == Some(&result) {
            true => offers == rest_offers.max(offered),
            false => offers <= exit.own.1,
        };
        demand(net == own + rest && pooled, "the count of the result is off", call)
    }

    /// Checks that leaving releases each holder once, while the result has its reference, and does nothing else.
    fn check_holders(&self, exit: &Exit, path: &Path, state: &State) -> Proof {
        let mut events = &path.events[..];
        let counts_result = |event: &Event, ops: &[RcOp]| matches!(event, &Event::Count(op, it, precise) if it == self.result && ops.contains(&op) && precise == (op == RcOp::Release));
        let returned = path.values.first() == Some(&self.result);
        let before: &[RcOp] = if returned { &[RcOp::Retain] } else { &[RcOp::Release, RcOp::AutoreleaseRv] };
        while events.first().is_some_and(|event| counts_result(event, before)) {
            events = &events[1..];
        }
        if events.last().is_some_and(|event| counts_result(event, &[RcOp::AutoreleaseRv])) {
            events = &events[..events.len() - 1];
        }
        let expected =
            self.pair.hints.holders.iter().map(|it| Event::Count(RcOp::Release, held(state, it.1), false));
        demand(
            events.iter().cloned().eq(expected),
            "the loop's references are not released in order",
            exit.fork.rests[0][0],
        )
    }
}
