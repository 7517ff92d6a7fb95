//! Cuts one function out of a module.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{FuncId, Function, Module, Op, ValueDef};

impl Module {
    /// One function with all that it needs: the globals and functions that it names, and what those name.
    /// It comes first. The module must be [well formed](super::verify).
    ///
    /// Print the result as [text](crate::text::print) or [JSON](crate::json::print) for a bug report.
    ///
    /// ```
    /// use arcsat::{Runtime, text};
    ///
    /// let runtime = Runtime::objc();
    /// let module = text::parse("declare @a()\ndeclare @b()\nfunction @f() {\ncall @b()\nreturn\n}", &runtime)?;
    /// let part = module.extract(module.function_named("f").unwrap());
    /// assert!(part.function_named("a").is_none() && part.function_named("b").is_some());
    /// # Ok::<(), arcsat::ParseError>(())
    /// ```
    pub fn extract(&self, id: FuncId) -> Module {
        let mut part = Module::default();
        let (mut functions, mut globals) =
            (SecondaryMap::<_, Option<_>>::new(), SecondaryMap::<_, Option<_>>::new());
        let mut wanted = vec![id];
        functions[id] = Some(FuncId::new(0));
        while let Some(&id) = wanted.get(part.functions.len()) {
            let mut function = Function { copy_of: None, ..self.functions[id].clone() };
            let mut renumber = |id: &mut FuncId| {
                *id = *functions[*id].get_or_insert_with(|| {
                    wanted.push(*id);
                    FuncId::new(wanted.len() - 1)
                });
            };
            for inst in function.insts.values_mut() {
                if let Op::Call(call) = &mut inst.op {
                    call.callee.iter_mut().for_each(&mut renumber);
                }
            }
            for value in function.values.values_mut() {
                match &mut value.def {
                    ValueDef::Function(id) => renumber(id),
                    ValueDef::Global(id) => {
                        *id =
                            *globals[*id].get_or_insert_with(|| part.globals.push(self.globals[*id].clone()));
                    }
                    _ => {}
                }
            }
            part.functions.push(function);
        }
        part
    }
}
