//! From source text to native code. Everything that has to do with arcsat is here and in `runtime.toml`.

use std::collections::HashMap;
use std::error::Error;
use std::time::{Duration, Instant};

use arcsat::cranelift::{Kind, Symbol, Symbols};
use arcsat::{Optimizer, ParseError, Report, Runtime};
use cranelift_codegen::Context;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Function, UserFuncName};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Linkage, Module, default_libcall_names};

use crate::heap;
use crate::lower::{self, Callee, INT};
use crate::syntax::{self, Mistake};

pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Room for recursion down a long list.
const STACK_BYTES: usize = 256 << 20;

pub fn optimizer() -> Result<Optimizer> {
    Ok(Optimizer::new(Runtime::from_toml(include_str!("runtime.toml"))?))
}

/// A program as Cranelift IR.
pub struct Unit {
    pub module: JITModule,
    pub symbols: Symbols,
    pub functions: Vec<Function>,
    main: FuncId,
}

/// What a run gave.
pub struct Run {
    pub result: i64,
    pub usage: heap::Usage,
    pub time: Duration,
}

fn key(id: FuncId) -> UserFuncName {
    UserFuncName::user(0, id.as_u32())
}

impl Unit {
    /// Compiles a program with naive counting.
    pub fn new(source: &str) -> Result<Self> {
        let located = |Mistake(at, message)| {
            ParseError::at(source, at.as_ptr().addr() - source.as_ptr().addr(), message)
        };
        let program = syntax::parse(source).map_err(located)?;
        let is_main = |it: &syntax::Function| it.name == "main" && it.params.is_empty() && it.result == INT;
        program.functions.iter().find(|it| is_main(it)).ok_or("the program needs `fn main() -> int`")?;

        let mut builder = JITBuilder::with_flags(&[("opt_level", "speed")], default_libcall_names())?;
        builder.symbol("allocate", heap::allocate as *const u8);
        builder.symbol("retain", heap::retain as *const u8).symbol("release", heap::release as *const u8);
        let (mut module, mut symbols, mut ids) = (JITModule::new(builder), Symbols::new(I64), HashMap::new());
        let mut declare = |callee, name: &str, params: Vec<Kind>, result: Option<Kind>| -> Result<()> {
            let mut signature = module.make_signature();
            signature.params = vec![AbiParam::new(I64); params.len()];
            signature.returns.extend(result.map(|_| AbiParam::new(I64)));
            let linkage = if let Callee::Runtime(_) = callee { Linkage::Import } else { Linkage::Local };
            let id = module.declare_function(name, linkage, &signature)?;
            ids.insert(callee, id);
            let symbol = Symbol::new(name).params(params).result(result.unwrap_or_default());
            symbols.add(
                key(id),
                if linkage == Linkage::Local && name != "fn.main" { symbol.internal() } else { symbol },
            );
            Ok(())
        };
        declare(Callee::Runtime("allocate"), "allocate", vec![Kind::Plain], Some(Kind::Owned))?;
        declare(Callee::Runtime("retain"), "retain", vec![Kind::Unknown], None)?;
        declare(Callee::Runtime("release"), "release", vec![Kind::Unknown], None)?;
        let kind = |ty| if ty == INT { Kind::Plain } else { Kind::Owned };
        for syntax::Function { name, params, result, .. } in &program.functions {
            let params = params.iter().map(|param| kind(param.1)).collect();
            declare(Callee::Program(name), &format!("fn.{name}"), params, Some(kind(result)))?;
        }

        let (mut functions, mut scratch) = (Vec::new(), FunctionBuilderContext::new());
        for source in &program.functions {
            let (id, target) = (ids[&Callee::Program(source.name)], module.target_config());
            let signature = module.declarations().get_function_decl(id).signature.clone();
            let mut function = Function::with_name_signature(key(id), signature);
            let mut import = |callee, into: &mut Function| module.declare_func_in_func(ids[&callee], into);
            let builder = FunctionBuilder::new(&mut function, &mut scratch);
            lower::function(&program, source, builder, &mut import).map_err(located)?.finalize(target);
            functions.push(function);
        }
        Ok(Self { module, symbols, functions, main: ids[&Callee::Program("main")] })
    }

    pub fn optimize(&mut self, optimizer: &Optimizer) -> Result<Report> {
        Ok(arcsat::cranelift::optimize_module(
            optimizer,
            &self.symbols,
            &mut self.functions,
            |name, signature| {
                key(self.module.declare_function(name, Linkage::Local, signature).expect("the name is new"))
            },
        )?)
    }

    /// Verifies and compiles the functions, and calls `main`.
    pub fn run(mut self) -> Result<Run> {
        for function in self.functions {
            let id = FuncId::from_u32(function.name.get_user().ok_or("a function has no id")?.index);
            self.module.define_function(id, &mut Context::for_function(function))?;
        }
        self.module.finalize_definitions()?;
        let code = self.module.get_finalized_function(self.main);
        // SAFETY: `main` was compiled with this signature in the host's convention, and a `JITModule` never
        // unmaps its code unless asked to. The code touches only its stack and the cells of `heap`.
        #[allow(unsafe_code, reason = "there is no other way to call generated code")]
        let main = unsafe { std::mem::transmute::<*const u8, extern "C" fn() -> i64>(code) };
        // A new thread has a new heap.
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            heap::usage();
            let start = Instant::now();
            Run { result: main(), time: start.elapsed(), usage: heap::usage() }
        });
        Ok(thread?.join().map_err(|_| "the program's thread panicked")?)
    }
}
