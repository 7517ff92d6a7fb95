//! A set of Cranelift functions as a module: its symbols, and the links back from its bodies.

use cranelift_codegen::ir as clif;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use hashbrown::HashMap;

use super::symbols::{Kind, Symbol, Symbols, key};
use super::{Error, body, handlers};
use crate::Runtime;
use crate::ir::{
    Block, FuncId, Function, Global, GlobalData, Inst, Linkage, Module, Ownership, Param, RcOp, Type, Value,
};

/// The number of the type that stands for several results.
pub const TUPLE: u32 = u32::MAX;

/// For the entities of a body, Cranelift's own.
#[derive(Clone, Default)]
pub struct Links {
    pub insts: SecondaryMap<Inst, PackedOption<clif::Inst>>,
    pub values: SecondaryMap<Value, PackedOption<clif::Value>>,
    pub blocks: SecondaryMap<Block, PackedOption<clif::Block>>,
    /// The value of each stack slot, with an instruction that takes its address.
    pub slots: Vec<(Value, clif::Inst)>,
}

/// A function that is defined or named.
#[derive(Clone)]
pub struct Callee {
    pub key: clif::UserFuncName,
    pub signature: clif::Signature,
    pub op: Option<RcOp>,
}

pub struct Program<'a> {
    pub runtime: &'a Runtime,
    pub symbols: &'a Symbols,
    /// Its first functions are the host's, in their order.
    pub module: Module,
    pub callees: PrimaryMap<FuncId, Callee>,
    pub links: PrimaryMap<FuncId, Links>,
    /// What stands in for a function that has a `try_call`.
    pub separated: SecondaryMap<FuncId, Option<Box<clif::Function>>>,
    /// Cranelift's types, by the numbers in [`Type::Data`] and [`Type::Mixed`].
    types: Vec<clif::Type>,
    functions: HashMap<clif::UserFuncName, FuncId>,
    globals: HashMap<String, Global>,
}

impl<'a> Program<'a> {
    /// Unless `flexible`, every function keeps its convention.
    pub fn new(
        runtime: &'a Runtime,
        symbols: &'a Symbols,
        functions: &[clif::Function],
        flexible: bool,
    ) -> Result<Self, Error> {
        let mut program = Self {
            runtime,
            symbols,
            module: Module::default(),
            callees: PrimaryMap::new(),
            links: PrimaryMap::new(),
            separated: SecondaryMap::new(),
            types: Vec::new(),
            functions: HashMap::new(),
            globals: HashMap::new(),
        };
        for function in functions {
            let id = program.declare(function.name.clone(), &function.signature)?;
            program.module.functions[id].fixed |= !flexible;
        }
        // Before any body, so that the address of a function is never taken for that of data.
        let imports: Vec<_> =
            functions.iter().map(|function| program.imports(function)).collect::<Result<_, _>>()?;
        for (function, imports) in functions.iter().zip(imports) {
            let (id, separated) = (program.links.next_key(), handlers::separated(function));
            let links = body::lower(&mut program, id, separated.as_ref().unwrap_or(function), &imports);
            program.links.push(links);
            program.separated[id] = separated.map(Box::new);
        }
        Ok(program)
    }

    /// The function that the links of `id` point into.
    pub fn source<'f>(&'f self, id: FuncId, functions: &'f [clif::Function]) -> &'f clif::Function {
        self.separated[id].as_deref().unwrap_or(&functions[id.index()])
    }

    fn imports(&mut self, function: &clif::Function) -> Result<PrimaryMap<clif::FuncRef, FuncId>, Error> {
        let import = |import: &clif::ExtFuncData| {
            let key = key(function, &import.name);
            match self.functions.get(&key) {
                Some(&id) => Ok(id),
                None => self.declare(key, &function.dfg.signatures[import.signature]),
            }
        };
        function.dfg.ext_funcs.values().map(import).collect()
    }

    fn name(&self, key: &clif::UserFuncName) -> String {
        let printed = || key.to_string().trim_start_matches('%').into();
        self.symbols.get(key).map_or_else(printed, |symbol| symbol.name.clone())
    }

    fn declare(&mut self, key: clif::UserFuncName, signature: &clif::Signature) -> Result<FuncId, Error> {
        let (name, unstated) = (self.name(&key), Symbol::new(""));
        let symbol = self.symbols.get(&key).unwrap_or(&unstated);
        let op = self.runtime.op_of_function(&name);
        if let Some(reason) = self.misfit(symbol, op, signature) {
            return Err(Error::Signature { name, reason });
        }
        let kinds = symbol.params.iter().copied().chain(std::iter::repeat(Kind::Unknown));
        let params =
            signature.params.iter().zip(kinds).map(|(param, kind)| self.param(param, kind)).collect();
        let special = signature.params.iter().any(|param| {
            !matches!(param.purpose, clif::ArgumentPurpose::Normal | clif::ArgumentPurpose::VMContext)
        });
        let function = Function {
            name,
            params,
            result: self.result(signature, symbol.result),
            linkage: if symbol.internal { Linkage::Internal } else { Linkage::Exported },
            no_tail_calls: special || signature.returns.len() > 1,
            fixed: op.is_some(),
            ..Function::default()
        };
        self.functions.insert(key.clone(), self.module.functions.push(function));
        Ok(self.callees.push(Callee { key, signature: signature.clone(), op }))
    }

    /// Why a signature cannot be that of this symbol.
    fn misfit(&self, symbol: &Symbol, op: Option<RcOp>, signature: &clif::Signature) -> Option<String> {
        let pointer = self.symbols.pointer;
        let counted = |kind: &Kind| matches!(kind, Kind::Borrowed | Kind::Owned);
        let is_pointer = |param: &clif::AbiParam| param.value_type == pointer;
        if symbol.params.len() > signature.params.len() {
            return Some(format!("its symbol states {} parameters", symbol.params.len()));
        }
        if symbol
            .params
            .iter()
            .zip(&signature.params)
            .any(|(kind, param)| counted(kind) && !is_pointer(param))
            || counted(&symbol.result) && !matches!(&signature.returns[..], [result] if is_pointer(result))
        {
            return Some(format!("what is borrowed or owned must be one {pointer}"));
        }
        let op = op?;
        let (pointers, repeats) = self.operands(op);
        let params_fit = signature.params.len() == pointers + usize::from(repeats)
            && signature.params[..pointers].iter().all(is_pointer)
            && signature.params.iter().all(|param| param.value_type.is_int());
        let returns = self.returns(op);
        let result_fits = match &signature.returns[..] {
            [] => !op.defines(),
            [flag] if op == RcOp::IsUnique => flag.value_type.is_int(),
            [result] => returns && is_pointer(result),
            _ => false,
        };
        (!params_fit || !result_fits).then(|| {
            let (op, count) = (self.runtime.op_name(op), if repeats { " and a count" } else { "" });
            let result = if returns { "one value" } else { "nothing, unless it `returns_argument`" };
            format!("`{op}` takes {pointers} pointer(s){count}, and returns {result}")
        })
    }

    /// How many pointers an operation takes, and whether a count follows them.
    pub fn operands(&self, op: RcOp) -> (usize, bool) {
        (op.pointers(), matches!(op, RcOp::Fused(index) if self.runtime.fused[usize::from(index)].repeats))
    }

    pub fn returns(&self, op: RcOp) -> bool {
        op.defines() || op.forwards() && self.runtime.operation(op).is_some_and(|it| it.returns_argument)
    }

    /// Whether a parameter or result of this type and kind may hold a pointer.
    pub fn may_point(&self, ty: clif::Type, kind: Kind) -> bool {
        kind != Kind::Plain && (ty.is_dynamic_vector() || ty.bits() >= self.symbols.pointer.bits())
    }

    fn param(&mut self, param: &clif::AbiParam, kind: Kind) -> Param {
        let ownership = match kind {
            Kind::Borrowed => Ownership::Borrowed,
            Kind::Owned => Ownership::Owned,
            Kind::Unknown | Kind::Plain => Ownership::Unknown,
        };
        let by_value = matches!(param.purpose, clif::ArgumentPurpose::StructArgument(_));
        Param {
            by_value,
            ..Param::new(self.ty(param.value_type, self.may_point(param.value_type, kind)), ownership)
        }
    }

    pub fn result(&mut self, signature: &clif::Signature, kind: Kind) -> Option<Param> {
        match &signature.returns[..] {
            [] => None,
            [result] => Some(self.param(result, kind)),
            several => {
                let points = several.iter().any(|result| self.may_point(result.value_type, kind));
                Some(Param::new(
                    if points { Type::Mixed(TUPLE) } else { Type::Data(TUPLE) },
                    Ownership::Unknown,
                ))
            }
        }
    }

    pub fn ty(&mut self, ty: clif::Type, points: bool) -> Type {
        if points && ty == self.symbols.pointer {
            return Type::Ptr;
        }
        if !points && ty.is_int() && ty.bits() <= 64 {
            return Type::Int(ty.bits());
        }
        let number = self.types.iter().position(|&other| other == ty).unwrap_or_else(|| {
            self.types.push(ty);
            self.types.len() - 1
        }) as u32;
        if points { Type::Mixed(number) } else { Type::Data(number) }
    }

    /// The inverse of [`ty`](Self::ty), which a tuple does not have.
    pub fn clif_type(&self, ty: Type) -> Option<clif::Type> {
        match ty {
            Type::Ptr => Some(self.symbols.pointer),
            Type::Int(bits) => clif::Type::int(u16::try_from(bits.max(8)).ok()?),
            Type::Data(number) | Type::Mixed(number) => self.types.get(number as usize).copied(),
        }
    }

    /// The function that has this name, which unseen code can now call.
    pub fn expose(&mut self, key: &clif::UserFuncName) -> Option<FuncId> {
        let id = *self.functions.get(key)?;
        self.module.functions[id].linkage = Linkage::Exported;
        Some(id)
    }

    pub fn data(&mut self, key: &clif::UserFuncName) -> Global {
        self.global(self.name(key), false)
    }

    /// An immortal object that stands for a tagged word.
    pub fn immediate(&mut self, bits: i64) -> Global {
        self.global(format!("immediate {bits}"), true)
    }

    fn global(&mut self, name: String, inert: bool) -> Global {
        let globals = &mut self.module.globals;
        let add = |name: &String| globals.push(GlobalData { name: name.clone(), constant: false, inert });
        *self.globals.entry(name).or_insert_with_key(add)
    }

    /// The symbol and signature by which new code calls an operation.
    pub fn provider(&self, op: RcOp) -> Option<(clif::UserFuncName, clif::Signature)> {
        if let Some(callee) = self.callees.values().find(|callee| callee.op == Some(op)) {
            return Some((callee.key.clone(), callee.signature.clone()));
        }
        let sibling = self.callees.values().find(|callee| callee.op.is_some())?;
        let names = &self.runtime.operation(op)?.names;
        let by_text = || matches!(sibling.key, clif::UserFuncName::Testcase(_)).then(|| names.first());
        let stated = names.iter().find_map(|name| self.symbols.key_of(name)).cloned();
        let key = stated.or_else(|| by_text()?.map(clif::UserFuncName::testcase))?;
        let (word, (pointers, repeats)) = (clif::AbiParam::new(self.symbols.pointer), self.operands(op));
        let mut signature = clif::Signature::new(sibling.signature.call_conv);
        signature.params = vec![word; pointers + usize::from(repeats)];
        signature.returns.extend(self.returns(op).then_some(word));
        Some((key, signature))
    }
}
