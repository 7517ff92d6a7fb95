//! Random programs, written as Cranelift functions, go through the adapter.

use std::fmt::Write;

use arcsat::cranelift::{self, Kind, Symbol, Symbols};
use arcsat::ir::{
    BinaryOp, Comparison, Edge, Function, InstData, Linkage, Module, Op, Ownership, Param, RcOp,
};
use arcsat::ir::{Type, Value, ValueDef};
use arcsat::{Optimizer, Runtime, generate};
use cranelift_codegen::ir::{UserFuncName, types};

use crate::cranelift::verify;

const OPERATIONS: [(RcOp, &str); 3] = [
    (RcOp::Retain, "%rc_inc(i64)"),
    (RcOp::Release, "%rc_dec(i64)"),
    (RcOp::IsUnique, "%rc_is_unique(i64) -> i64"),
];

/// Writes a function in which every value is a word. The imports of the runtime follow the module's functions.
struct Writer<'a> {
    module: &'a Module,
    function: &'a Function,
    head: String,
    body: String,
    next: usize,
}

fn signature(params: usize, result: bool) -> String {
    format!("({}){} tail", vec!["i64"; params].join(", "), if result { " -> i64" } else { "" })
}

impl Writer<'_> {
    fn temporary(&mut self, code: String) -> String {
        self.next += 1;
        writeln!(self.body, "v{} = {code}", self.next).unwrap();
        format!("v{}", self.next)
    }

    fn declare(&mut self, prefix: &str, what: String) -> String {
        self.next += 1;
        writeln!(self.head, "{prefix}{} = {what}", self.next).unwrap();
        format!("{prefix}{}", self.next)
    }

    fn values(&mut self, values: &[Value]) -> Vec<String> {
        let function = self.function;
        let write = |value: Value| match function.values[value].def {
            ValueDef::Param(_) | ValueDef::Result(_) => value.to_string(),
            ValueDef::Global(global) => {
                let symbol = self.declare("gv", format!("symbol u1:{}", global.as_u32()));
                self.temporary(format!("symbol_value.i64 {symbol}"))
            }
            ValueDef::Function(id) => self.temporary(format!("func_addr.i64 {id}")),
            ValueDef::Int(number) => self.temporary(format!("iconst.i64 {number}")),
            _ => self.temporary("iconst.i64 0".into()),
        };
        values.iter().map(|&value| function.resolve(value)).map(write).collect()
    }

    fn inst(&mut self, inst: &InstData, edges: &[Edge]) {
        let args = self.values(&inst.args);
        let to: Vec<_> =
            edges.iter().map(|it| format!("{}({})", it.to, self.values(&it.args).join(", "))).collect();
        let code = match inst.op {
            Op::Rc(op) => {
                let index = OPERATIONS.iter().position(|it| it.0 == op).unwrap();
                format!("call fn{}({})", self.module.functions.len() + index, args[0])
            }
            Op::Call(call) => return self.call(inst, call.callee.map(|it| it.to_string()), args, &to),
            Op::Copy => return writeln!(self.body, "{} -> {}", inst.result.unwrap(), args[0]).unwrap(),
            Op::Offset(bytes) => {
                format!(
                    "iadd.i64 {}, {}",
                    args[0],
                    self.temporary(format!("iconst.i64 {}", bytes.unwrap_or(8)))
                )
            }
            Op::Alloca => format!("stack_addr.i64 {}", self.declare("ss", "explicit_slot 64".into())),
            Op::Load { .. } => format!("load.i64 {}", args[0]),
            Op::Store => format!("store.i64 {}, {}", args[1], args[0]),
            Op::Select => format!("select.i64 {}", args.join(", ")),
            Op::Compare(how) => {
                let how = if how == Comparison::Eq { "eq" } else { "ne" };
                format!("uextend.i64 {}", self.temporary(format!("icmp.i64 {how} {}", args.join(", "))))
            }
            Op::Binary(op) => {
                format!("{} {}", if op == BinaryOp::Mul { "imul.i64" } else { "iadd.i64" }, args.join(", "))
            }
            Op::Jump => format!("jump {}", to[0]),
            Op::Branch => format!("brif.i64 {}, {}", args[0], to.join(", ")),
            Op::Switch => {
                let index = self.temporary(format!("ireduce.i32 {}", args[0]));
                format!("br_table {index}, {}, [{}]", to[0], to[1..].join(", "))
            }
            Op::Return => format!("return {}", args.join(", ")),
            Op::Throw | Op::Unreachable => "trap user1".into(),
            _ if inst.result.is_some() => "iconst.i64 0".into(),
            _ => "nop".into(),
        };
        let result = inst.result.map(|result| format!("{result} = ")).unwrap_or_default();
        writeln!(self.body, "{result}{code}").unwrap();
    }

    fn call(&mut self, inst: &InstData, callee: Option<String>, mut args: Vec<String>, to: &[String]) {
        let (suffix, callee) =
            callee.map_or_else(|| ("_indirect.i64", args.pop().unwrap()), |callee| ("", callee));
        let stated = inst.call().unwrap().callee.map(|id| self.module.functions[id].result.is_some());
        let returns = stated.unwrap_or(inst.result.is_some());
        let (sig, args) = (self.declare("sig", signature(args.len(), returns)), args.join(", "));
        self.next += 1;
        let result = inst.result.map_or(format!("v{}", self.next), |result| result.to_string());
        let [assign, ret, param] = [format!("{result} = "), "ret0".into(), format!("{result}: i64")]
            .map(|text| if returns { text } else { String::new() });
        let code = match to {
            [normal, handler] => {
                let next = format!("block{}", self.next + self.function.blocks.len());
                format!(
                    "try_call{suffix} {callee}({args}), {sig}, {next}({ret}), [default: {handler}]\n{next}({param}):\njump {normal}"
                )
            }
            _ if suffix.is_empty() => format!("{assign}call {callee}({args})"),
            _ => format!("{assign}call_indirect.i64 {sig}, {callee}({args})"),
        };
        writeln!(self.body, "{code}").unwrap();
    }
}

fn write(module: &Module, index: usize, function: &Function) -> String {
    let next = function.values.len() + module.functions.len() + OPERATIONS.len();
    let mut writer = Writer { module, function, head: String::new(), body: String::new(), next };
    let of = |function: &Function| signature(function.params.len(), function.result.is_some());
    let own = module.functions.iter().map(|(id, it)| format!("u0:{}{}", id.as_u32(), of(it)));
    for (index, import) in own.chain(OPERATIONS.map(|it| it.1.into())).enumerate() {
        writeln!(writer.head, "fn{index} = {import}").unwrap();
    }
    for (block, data) in function.blocks.iter() {
        let params: Vec<_> = data.params.iter().map(|param| format!("{param}: i64")).collect();
        writeln!(writer.body, "{block}({}):", params.join(", ")).unwrap();
        for &inst in &data.insts {
            writer.inst(
                &function.insts[inst],
                if inst == function.terminator(block) { &data.edges } else { &[] },
            );
        }
    }
    format!("function u0:{index}{} {{\n{}{}}}\n", of(function), writer.head, writer.body).replace("():", ":")
}

fn symbols(module: &Module) -> Symbols {
    let kind = |param: &Param| match (param.ty, param.ownership) {
        (Type::Ptr, Ownership::Owned) => Kind::Owned,
        (Type::Ptr, Ownership::Borrowed) => Kind::Borrowed,
        (Type::Ptr, _) => Kind::Unknown,
        _ => Kind::Plain,
    };
    let mut symbols = Symbols::new(types::I64);
    for (id, it) in module.functions.iter() {
        let symbol = Symbol::new(&it.name).params(it.params.iter().map(kind));
        let symbol = symbol.result(it.result.as_ref().map(kind).unwrap_or_default());
        let key = UserFuncName::user(0, id.as_u32());
        symbols.add(key, if it.linkage == Linkage::Internal { symbol.internal() } else { symbol });
    }
    symbols
}

#[test]
fn results_verify_and_have_the_reported_operations() {
    let optimizer = Optimizer::new(Runtime { early_death: true, ..generate::lean_runtime() });
    let idle = Optimizer::builder(optimizer.runtime().clone()).passes(arcsat::Passes::NONE).build().unwrap();
    let (mut before, mut after, mut copies) = (0, 0, 0..);
    for seed in 0..std::env::var("ARCSAT_SEEDS").map_or(60, |seeds| seeds.parse().unwrap()) {
        let module = generate::module(seed, optimizer.runtime(), 40);
        let defined = module.functions.values().enumerate().filter(|it| it.1.is_defined());
        let text: String = defined.map(|(index, function)| write(&module, index, function)).collect();
        let mut functions =
            cranelift_reader::parse_functions(&text).unwrap_or_else(|it| panic!("{it}\n{text}"));
        functions.iter().for_each(verify);

        let symbols = symbols(&module);
        let declare = |_: &str, _: &_| UserFuncName::user(2, copies.next().unwrap());
        let report = cranelift::optimize_module(&optimizer, &symbols, &mut functions, declare).unwrap();
        assert_eq!(report.refusals().next(), None, "seed {seed}");
        functions.iter().for_each(verify);
        assert_eq!(
            cranelift::optimize(&idle, &symbols, &mut functions).unwrap().before,
            report.after,
            "seed {seed}"
        );
        before += report.before.values().sum::<u64>();
        after += report.after.values().sum::<u64>();
    }
    assert!(copies.start > 0 && after < before, "{before} operations became {after}");
}
