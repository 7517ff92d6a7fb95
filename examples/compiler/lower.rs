//! Checks types and emits Cranelift IR, with the simplest counting that is correct:
//!
//! - every expression yields a reference of its own, so reading a variable or a field retains;
//! - a call or a constructor consumes its arguments;
//! - a variable is released when it is assigned or goes out of scope.
//!
//! The first constructor without fields of each type is null.

use std::collections::HashMap;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, FuncRef, InstBuilder, MemFlagsData, TrapCode, Value};
use cranelift_frontend::{FunctionBuilder, Variable};

use crate::heap;
use crate::syntax::{Condition, Expr, Function, Kind, Mistake, Pattern, Program, Result, Statement, Variant};

pub const INT: &str = "int";

/// A value and its type.
type Typed<'a> = (Value, &'a str);

pub struct Lowering<'a, 'f> {
    program: &'f Program<'a>,
    b: FunctionBuilder<'f>,
    /// Imports a function of the program or the runtime.
    import: &'f mut dyn FnMut(Callee<'a>, &mut cranelift_codegen::ir::Function) -> FuncRef,
    imported: HashMap<Callee<'a>, FuncRef>,
    /// The variables in scope, with their names and types.
    scope: Vec<(&'a str, Variable, &'a str)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Callee<'a> {
    Runtime(&'static str),
    Program(&'a str),
}

fn require<'a>(holds: bool, at: &'a str, message: impl FnOnce() -> String) -> Result<'a, ()> {
    if holds { Ok(()) } else { Err(Mistake(at, message())) }
}

pub fn function<'a, 'f>(
    program: &'f Program<'a>,
    function: &Function<'a>,
    b: FunctionBuilder<'f>,
    import: &'f mut dyn FnMut(Callee<'a>, &mut cranelift_codegen::ir::Function) -> FuncRef,
) -> Result<'a, FunctionBuilder<'f>> {
    let mut this = Lowering { program, b, import, imported: HashMap::new(), scope: Vec::new() };
    let entry = this.b.create_block();
    this.b.append_block_params_for_function_params(entry);
    this.b.switch_to_block(entry);
    for (index, &(name, ty)) in function.params.iter().enumerate() {
        this.bind(name, (this.b.block_params(entry)[index], ty));
    }
    let result = this.expr_of(&function.body, function.result)?;
    this.leave(0);
    this.b.ins().return_(&[result]);
    this.b.seal_all_blocks();
    Ok(this.b)
}

impl<'a, 'f> Lowering<'a, 'f> {
    fn call(&mut self, callee: Callee<'a>, args: &[Value]) -> Option<Value> {
        let callee = *self.imported.entry(callee).or_insert_with(|| (self.import)(callee, self.b.func));
        let call = self.b.ins().call(callee, args);
        self.b.inst_results(call).first().copied()
    }

    /// Calls `retain` or `release`, if the value is an object.
    fn count(&mut self, operation: &'static str, (value, ty): Typed<'a>) -> Typed<'a> {
        if ty != INT {
            self.call(Callee::Runtime(operation), &[value]);
        }
        (value, ty)
    }

    fn bind(&mut self, name: &'a str, (value, ty): Typed<'a>) {
        let variable = self.b.declare_var(I64);
        self.b.def_var(variable, value);
        self.scope.push((name, variable, ty));
    }

    /// Ends the scope of all but the first `depth` variables.
    fn leave(&mut self, depth: usize) {
        for (_, variable, ty) in self.scope.split_off(depth).into_iter().rev() {
            let value = self.b.use_var(variable);
            self.count("release", (value, ty));
        }
    }

    fn variable(&mut self, name: &'a str) -> Result<'a, (Variable, &'a str)> {
        let found = self.scope.iter().rfind(|variable| variable.0 == name);
        found.map(|&(_, variable, ty)| (variable, ty)).ok_or_else(|| Mistake(name, "unknown variable".into()))
    }

    fn variants_of(&self, ty: &'a str) -> impl Iterator<Item = &'f Variant<'a>> + use<'a, 'f> {
        self.program.variants.iter().filter(move |variant| variant.ty == ty)
    }

    /// A constructor, and its tag unless it is null.
    fn variant(&self, name: &'a str) -> Result<'a, (&'f Variant<'a>, Option<usize>)> {
        let found = self.program.variants.iter().enumerate().find(|(_, variant)| variant.name == name);
        let (tag, variant) = found.ok_or_else(|| Mistake(name, "unknown function or constructor".into()))?;
        let null = self.variants_of(variant.ty).find(|other| other.fields.is_empty());
        Ok((variant, null.is_none_or(|null| null.name != name).then_some(tag)))
    }

    fn expr_of(&mut self, expr: &Expr<'a>, wanted: &str) -> Result<'a, Value> {
        let (value, ty) = self.expr(expr)?;
        require(ty == wanted, expr.0, || format!("expected {wanted}, found {ty}")).map(|()| value)
    }

    fn expr(&mut self, &Expr(token, ref kind): &Expr<'a>) -> Result<'a, Typed<'a>> {
        Ok(match &**kind {
            Kind::Number(number) => (self.b.ins().iconst(I64, *number), INT),
            Kind::Variable => {
                let (variable, ty) = self.variable(token)?;
                let value = self.b.use_var(variable);
                self.count("retain", (value, ty))
            }
            Kind::Call(args) => self.apply(token, args)?,
            Kind::Binary(left, right) => {
                let (left, right) = (self.expr_of(left, INT)?, self.expr_of(right, INT)?);
                (self.binary(token, left, right), INT)
            }
            Kind::Block(statements, result) => {
                let depth = self.scope.len();
                let result = self.statements(statements).and_then(|()| self.expr(result))?;
                self.leave(depth);
                result
            }
            Kind::If(condition, then, otherwise) => {
                let (depth, join) = (self.scope.len(), self.b.create_block());
                let (failed, subject) = self.condition(condition)?;
                let ty = self.arm(then, None, depth, join)?;
                self.b.switch_to_block(failed);
                self.count("release", subject);
                self.arm(otherwise, Some(ty), depth, join)?;
                self.join(join, ty)
            }
            Kind::Match(subject, arms) => self.choose(token, subject, arms)?,
        })
    }

    fn binary(&mut self, operator: &str, left: Value, right: Value) -> Value {
        let ins = self.b.ins();
        let comparison = match operator {
            "+" => return ins.iadd(left, right),
            "-" => return ins.isub(left, right),
            "*" => return ins.imul(left, right),
            "/" => return ins.sdiv(left, right),
            "%" => return ins.srem(left, right),
            "==" => IntCC::Equal,
            "!=" => IntCC::NotEqual,
            "<" => IntCC::SignedLessThan,
            "<=" => IntCC::SignedLessThanOrEqual,
            ">" => IntCC::SignedGreaterThan,
            _ => IntCC::SignedGreaterThanOrEqual,
        };
        let flag = ins.icmp(comparison, left, right);
        self.b.ins().uextend(I64, flag)
    }

    fn arguments(&mut self, name: &'a str, args: &[Expr<'a>], types: &[&str]) -> Result<'a, Vec<Value>> {
        require(args.len() == types.len(), name, || format!("expected {} argument(s)", types.len()))?;
        args.iter().zip(types).map(|(arg, ty)| self.expr_of(arg, ty)).collect()
    }

    fn apply(&mut self, name: &'a str, args: &[Expr<'a>]) -> Result<'a, Typed<'a>> {
        if let Some(function) = self.program.functions.iter().find(|function| function.name == name) {
            let args =
                self.arguments(name, args, &Vec::from_iter(function.params.iter().map(|param| param.1)))?;
            return Ok((
                self.call(Callee::Program(name), &args).expect("a function has a result"),
                function.result,
            ));
        }
        let (variant, tag) = self.variant(name)?;
        require(args.len() <= heap::MAX_FIELDS, name, || format!("at most {} fields fit", heap::MAX_FIELDS))?;
        let fields = self.arguments(name, args, &variant.fields)?;
        let Some(tag) = tag else { return Ok((self.b.ins().iconst(I64, 0), variant.ty)) };
        let header = self.b.ins().iconst(I64, heap::header(tag, variant.fields.iter().map(|&ty| ty != INT)));
        let object = self.call(Callee::Runtime("allocate"), &[header]).expect("it returns the object");
        for (index, field) in (0..).zip(fields) {
            self.b.ins().store(MemFlagsData::trusted(), field, object, heap::FIELDS + 8 * index);
        }
        Ok((object, variant.ty))
    }

    fn statements(&mut self, statements: &[Statement<'a>]) -> Result<'a, ()> {
        for statement in statements {
            match statement {
                Statement::Let(name, value) => self.expr(value).map(|value| self.bind(name, value))?,
                Statement::Assign(name, value) => {
                    let (variable, ty) = self.variable(name)?;
                    let (new, old) = (self.expr_of(value, ty)?, self.b.use_var(variable));
                    self.b.def_var(variable, new);
                    self.count("release", (old, ty));
                }
                Statement::While(condition, body) => {
                    let (depth, start) = (self.scope.len(), self.b.create_block());
                    self.b.ins().jump(start, &[]);
                    self.b.switch_to_block(start);
                    let (done, subject) = self.condition(condition)?;
                    self.statements(body)?;
                    self.leave(depth);
                    self.b.ins().jump(start, &[]);
                    self.b.switch_to_block(done);
                    self.count("release", subject);
                }
            }
        }
        Ok(())
    }

    /// Goes on in a new block if `flag` is not zero, and else in `failed`.
    fn guard(&mut self, flag: Value, failed: Block) {
        let next = self.b.create_block();
        self.b.ins().brif(flag, next, &[], failed, &[]);
        self.b.switch_to_block(next);
    }

    /// Goes on where the condition holds. Returns the block for where it fails, which still owns the subject.
    fn condition(&mut self, Condition(subject, pattern): &Condition<'a>) -> Result<'a, (Block, Typed<'a>)> {
        if let Some(pattern) = pattern {
            let subject = self.expr(subject)?;
            return Ok((self.pattern(pattern, subject)?, subject));
        }
        let (flag, failed) = (self.expr_of(subject, INT)?, self.b.create_block());
        self.guard(flag, failed);
        Ok((failed, (flag, INT)))
    }

    /// Goes on where the subject matches, with its fields bound and itself released. Returns the other block.
    fn pattern(&mut self, &Pattern(name, ref names): &Pattern<'a>, subject: Typed<'a>) -> Result<'a, Block> {
        let ((variant, tag), (object, ty)) = (self.variant(name)?, subject);
        require(variant.ty == ty, name, || format!("expected a constructor of {ty}"))?;
        require(variant.fields.len() == names.len(), name, || {
            format!("expected {} field(s)", variant.fields.len())
        })?;
        let (failed, nullable) = (self.b.create_block(), self.variants_of(ty).any(|it| it.fields.is_empty()));
        if nullable {
            let flag = self.b.ins().icmp_imm_s(
                if tag.is_some() { IntCC::NotEqual } else { IntCC::Equal },
                object,
                0,
            );
            self.guard(flag, failed);
        }
        if let Some(tag) = tag.filter(|_| self.variants_of(ty).count() > 1 + usize::from(nullable)) {
            let found = self.b.ins().load(I64, MemFlagsData::trusted(), object, heap::HEADER);
            let found = self.b.ins().ireduce(I32, found);
            let flag = self.b.ins().icmp_imm_s(IntCC::Equal, found, tag as i64);
            self.guard(flag, failed);
        }
        for ((index, &name), &ty) in (0..).zip(names).zip(&variant.fields).filter(|it| *it.0.1 != "_") {
            let field = self.b.ins().load(I64, MemFlagsData::trusted(), object, heap::FIELDS + 8 * index);
            self.count("retain", (field, ty));
            self.bind(name, (field, ty));
        }
        self.count("release", subject);
        Ok(failed)
    }

    /// One arm of an `if` or a `match`. Returns its type.
    fn arm(
        &mut self,
        body: &Expr<'a>,
        wanted: Option<&'a str>,
        depth: usize,
        join: Block,
    ) -> Result<'a, &'a str> {
        let (value, ty) = match wanted {
            Some(ty) => (self.expr_of(body, ty)?, ty),
            None => self.expr(body)?,
        };
        self.leave(depth);
        self.b.ins().jump(join, &[value.into()]);
        Ok(ty)
    }

    fn join(&mut self, join: Block, ty: &'a str) -> Typed<'a> {
        let value = self.b.append_block_param(join, I64);
        self.b.switch_to_block(join);
        (value, ty)
    }

    fn choose(
        &mut self,
        token: &'a str,
        subject: &Expr<'a>,
        arms: &[(Pattern<'a>, Expr<'a>)],
    ) -> Result<'a, Typed<'a>> {
        let (subject, depth, join) = (self.expr(subject)?, self.scope.len(), self.b.create_block());
        if let Some(missing) =
            self.variants_of(subject.1).find(|it| arms.iter().all(|arm| arm.0.0 != it.name))
        {
            return Err(Mistake(token, format!("no arm matches {}", missing.name)));
        }
        let mut ty = None;
        for (pattern, body) in arms {
            let failed = self.pattern(pattern, subject)?;
            ty = Some(self.arm(body, ty, depth, join)?);
            self.b.switch_to_block(failed);
        }
        self.b.ins().trap(TrapCode::unwrap_user(1));
        Ok(self.join(join, ty.ok_or_else(|| Mistake(token, "a match needs an arm".into()))?))
    }
}
