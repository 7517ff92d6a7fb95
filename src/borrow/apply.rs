//! Makes the planned versions, with what compensates for each changed convention.
//!
//! | Change | The callee adds | Each call adds |
//! |---|---|---|
//! | parameter becomes owned | a release | a retain before |
//! | owned parameter becomes borrowed | a retain on entry | a release after |
//! | offered result becomes owned | the caller's half of the handshake | the callee's half |
//! | result becomes borrowed | that, and a release of the spare reference | a retain, and that |

use super::plan::{Plan, Version};
use super::survey::{Site, Survey};
use crate::edit::{self, Edit, Target};
use crate::ir::{FuncId, Function, Inst, InstData, Module, Op, Ownership, RcOp, Value};

pub fn apply(module: &mut Module, plan: &Plan) -> Vec<FuncId> {
    let mut names = module.names();
    // The first version that is live takes the function's own place.
    let mut ids: Vec<Vec<FuncId>> = Vec::new();
    for (survey, versions) in plan.surveys.iter().zip(&plan.all) {
        let first = versions.iter().position(|version| version.live);
        let id = |(index, version): (usize, &Version)| match version.live && Some(index) != first {
            true => module.add_copy(survey.id, module.functions[survey.id].clone(), &mut names),
            false => survey.id,
        };
        ids.push(versions.iter().enumerate().map(id).collect());
    }

    let mut changed = Vec::new();
    for ((survey, versions), own_ids) in plan.surveys.iter().zip(&plan.all).zip(&ids) {
        for (index, (version, &id)) in versions.iter().zip(own_ids).enumerate().filter(|(_, (it, _))| it.live)
        {
            if index == 0 && version.targets.iter().all(|&target| target == 0) {
                continue;
            }
            let mut out = Compensation { function: &mut module.functions[id], edits: Vec::new() };
            out.on_entry(survey, version);
            for (site, &target) in survey.sites.iter().zip(&version.targets) {
                let callee = plan.index(site.callee);
                out.call(site, ids[callee][target], &plan.surveys[callee], &plan.all[callee][target]);
            }
            out.on_exit(survey, version);
            edit::apply(out.function, out.edits);
            changed.push(id);
        }
    }
    changed
}

struct Compensation<'a> {
    function: &'a mut Function,
    edits: Vec<Edit>,
}

impl Compensation<'_> {
    fn add(&mut self, target: Target, op: RcOp, value: Value, source: Inst) {
        let data = InstData::new(Op::Rc(op), &[value]);
        self.edits.push(Edit::Insert { target, early: op == RcOp::Retain, data, times: None, source });
    }

    fn on_entry(&mut self, survey: &Survey, version: &Version) {
        let entry = self.function.entry();
        for (index, &convention) in version.signature.params.iter().enumerate() {
            let (param, source) =
                (self.function.blocks[entry].params[index], self.function.blocks[entry].insts[0]);
            let Some(convention) = convention else { continue };
            self.function.params[index].ownership = convention;
            if convention == Ownership::Owned {
                survey.params[index]
                    .give_back
                    .iter()
                    .for_each(|&target| self.add(target, RcOp::Release, param, source));
            } else if survey.params[index].stated == Ownership::Owned {
                self.add(Target::Before(entry, 0), RcOp::Retain, param, source);
            }
        }
    }

    fn on_exit(&mut self, survey: &Survey, version: &Version) {
        let (Some(convention), Some(result)) = (version.signature.result, &mut self.function.result) else {
            return;
        };
        result.ownership = convention;
        for &(target, exit) in &survey.returns {
            let value = self.function.insts[exit].args[0];
            if survey.stated_result == Ownership::Unknown {
                self.add(target, RcOp::RetainRv, value, exit);
            }
            if convention == Ownership::Borrowed {
                self.add(target, RcOp::Release, value, exit);
            }
        }
    }

    fn call(&mut self, site: &Site, id: FuncId, callee: &Survey, version: &Version) {
        let inst = &mut self.function.insts[site.inst];
        if let Op::Call(call) = &mut inst.op {
            call.callee = Some(id);
        }
        let (args, result) = (inst.args.clone(), inst.result);
        if let (Some(convention), Some(target), Some(result)) =
            (version.signature.result, site.on_return, result)
        {
            if convention == Ownership::Borrowed {
                self.add(target, RcOp::Retain, result, site.inst);
            }
            if callee.stated_result == Ownership::Unknown {
                self.add(target, RcOp::AutoreleaseRv, result, site.inst);
            }
        }
        for ((&convention, param), arg) in version.signature.params.iter().zip(&callee.params).zip(args) {
            match convention {
                Some(Ownership::Owned) => self.add(site.before, RcOp::Retain, arg, site.inst),
                Some(_) if param.stated == Ownership::Owned => {
                    site.afterwards
                        .iter()
                        .for_each(|&target| self.add(target, RcOp::Release, arg, site.inst));
                }
                _ => {}
            }
        }
    }
}
