//! Reading a module: first every header, so that order does not matter, then the bodies.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::body::Body;
use super::lexer::{Kind, Lexer, Result, Token};
use super::words::{EFFECTS, LINKAGES, OWNERSHIPS};
use crate::ParseError;
use crate::ir::{self, Effects, FuncId, Function, GlobalData, Module, Param, Type, ValueDef};
use crate::runtime::Runtime;

/// Reads and verifies a module in the `.arc` form.
pub fn parse(source: &str, runtime: &Runtime) -> std::result::Result<Module, ParseError> {
    let mut lexer = Lexer::new(source)?;
    let mut scope = Scope { module: Module::default(), symbols: HashMap::new(), runtime };
    let mut headers = Vec::new();
    lexer.skip_blank_lines()?;
    while lexer.token.kind != Kind::End {
        match lexer.token.text {
            "global" => scope.global(&mut lexer)?,
            "declare" | "function" => headers.push(scope.header(&mut lexer)?),
            _ => return Err(lexer.expected("`function`, `declare` or `global`")),
        }
        lexer.expect_line_end()?;
        lexer.skip_blank_lines()?;
    }
    for header in headers {
        let mut function = scope.module.functions[header.id].clone();
        if let Some(original) = header.copy_of {
            let ValueDef::Function(original) = scope.symbol(&lexer, original)? else {
                return Err(lexer.error_at(original.offset, format!("{} is not a function", original.text)));
            };
            function.copy_of = Some(original);
        }
        if let Some(mut body) = header.body {
            function = Body::read(&scope, function, &header.params, &mut body)?;
        }
        ir::verify_function(&scope.module, &function, runtime).map_err(|error| {
            let offset = start_of_line(source, error.line).unwrap_or(header.offset);
            lexer.error_at(offset, error.problem.to_string())
        })?;
        scope.module.functions[header.id] = function;
    }
    Ok(scope.module)
}

/// The offset of the first word on a line.
fn start_of_line(source: &str, line: u32) -> Option<usize> {
    let start = source.split_inclusive('\n').take(line.checked_sub(1)? as usize).map(str::len).sum();
    Some(source.len() - source[start..].trim_start().len())
}

/// What a body can refer to.
pub struct Scope<'a> {
    pub module: Module,
    pub runtime: &'a Runtime,
    symbols: HashMap<Cow<'a, str>, ValueDef>,
}

/// What is left to do for a function once all symbols are known.
struct Header<'a> {
    id: FuncId,
    offset: usize,
    params: Vec<Token<'a>>,
    copy_of: Option<Token<'a>>,
    body: Option<Lexer<'a>>,
}

impl<'a> Scope<'a> {
    pub fn symbol(&self, lexer: &Lexer<'a>, token: Token<'a>) -> Result<ValueDef> {
        let missing = || lexer.error_at(token.offset, format!("{} is not declared", token.text));
        self.symbols.get(&lexer.name(token)?).copied().ok_or_else(missing)
    }

    fn define(&mut self, lexer: &mut Lexer<'a>, def: ValueDef) -> Result<String> {
        let token = lexer.expect_kind(Kind::Symbol, "a name such as `@f`")?;
        let name = lexer.name(token)?;
        match self.symbols.insert(name.clone(), def) {
            Some(_) => Err(lexer.error_at(token.offset, format!("{} is declared twice", token.text))),
            None => Ok(name.into_owned()),
        }
    }

    fn global(&mut self, lexer: &mut Lexer<'a>) -> Result<()> {
        lexer.take()?;
        let name = self.define(lexer, ValueDef::Global(self.module.globals.next_key()))?;
        let mut global = GlobalData { name, ..GlobalData::default() };
        loop {
            match lexer.token.text {
                "constant" => global.constant = true,
                "inert" => global.inert = true,
                _ => break,
            }
            lexer.take()?;
        }
        self.module.globals.push(global);
        Ok(())
    }

    fn header(&mut self, lexer: &mut Lexer<'a>) -> Result<Header<'a>> {
        let keyword = lexer.take()?;
        let defined = keyword.text == "function";
        let id = self.module.functions.next_key();
        let mut header = Header { id, offset: keyword.offset, params: Vec::new(), copy_of: None, body: None };
        let mut function =
            Function { name: self.define(lexer, ValueDef::Function(id))?, ..Function::default() };
        lexer.list(|lexer| {
            if function.variadic {
                return Err(lexer.expected("`)`"));
            }
            function.variadic = lexer.eat("...")?;
            if !function.variadic {
                let named = defined || lexer.token.kind == Kind::Local;
                if named {
                    header.params.push(lexer.expect_kind(Kind::Local, "a parameter such as `%x`")?);
                }
                let plain = named && !lexer.eat(":")?;
                function.params.push(if plain {
                    Param::new(Type::Ptr, Default::default())
                } else {
                    param(lexer)?
                });
            }
            Ok(())
        })?;
        function.result = lexer.eat("->")?.then(|| param(lexer)).transpose()?;
        header.copy_of = attributes(lexer, &mut function)?;
        if defined {
            lexer.skip_blank_lines()?;
            lexer.expect("{")?;
            header.body = Some(*lexer);
            while !lexer.eat("}")? {
                if lexer.take()?.kind == Kind::End {
                    return Err(lexer.expected("`}`"));
                }
            }
        }
        self.module.functions.push(function);
        Ok(header)
    }
}

/// Reads what follows a signature. Returns the symbol in `copy_of`.
fn attributes<'a>(lexer: &mut Lexer<'a>, function: &mut Function) -> Result<Option<Token<'a>>> {
    let mut copy_of = None;
    loop {
        if let Some(linkage) = lexer.eat_one_of(LINKAGES)? {
            function.linkage = linkage;
        } else if lexer.eat("fixed")? {
            function.fixed = true;
        } else if lexer.eat("no_tail_calls")? {
            function.no_tail_calls = true;
        } else if lexer.eat("effects")? {
            function.never |= Effects::UNKNOWN - effects(lexer)?;
        } else if lexer.eat("never")? {
            function.never |= effects(lexer)?;
        } else if lexer.eat("copy_of")? {
            copy_of = Some(lexer.enclosed(|lexer| lexer.expect_kind(Kind::Symbol, "a function"))?);
        } else {
            return Ok(copy_of);
        }
    }
}

/// `[borrowed | owned] [by_value] type`, where `ptr` may be left out after either.
fn param(lexer: &mut Lexer) -> Result<Param> {
    let ownership = lexer.eat_one_of(OWNERSHIPS)?;
    let by_value = lexer.eat("by_value")?;
    let ty =
        if ownership.is_some() || by_value { optional_type(lexer)?.unwrap_or(Type::Ptr) } else { ty(lexer)? };
    Ok(Param { ty, ownership: ownership.unwrap_or_default(), by_value, copied_as: None })
}

pub fn ty(lexer: &mut Lexer) -> Result<Type> {
    optional_type(lexer)?.ok_or_else(|| lexer.expected("a type such as `ptr` or `i64`"))
}

fn optional_type(lexer: &mut Lexer) -> Result<Option<Type>> {
    Ok(if lexer.eat("ptr")? {
        Some(Type::Ptr)
    } else if lexer.eat("data")? {
        Some(Type::Data(lexer.enclosed(Lexer::number)?))
    } else if lexer.eat("mixed")? {
        Some(Type::Mixed(lexer.enclosed(Lexer::number)?))
    } else if let Some(bits) = lexer.token.text.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
        lexer.take()?;
        Some(Type::Int(bits))
    } else {
        None
    })
}

/// `(effect, effect...)`
pub fn effects(lexer: &mut Lexer) -> Result<Effects> {
    let mut effects = Effects::empty();
    lexer.list(|lexer| {
        effects |= lexer.eat_one_of(EFFECTS)?.ok_or_else(|| lexer.expected("an effect such as `reads`"))?;
        Ok(())
    })?;
    Ok(effects)
}
