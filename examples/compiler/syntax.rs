//! The language, and its parser.
//!
//! ```text
//! program   = { "data" Name "=" variant { "|" variant } | "fn" name "(" [ name ":" type, ... ] ")" "->" type block }
//! variant   = Name [ "(" type, ... ")" ]
//! block     = "{" { "let" name "=" expr ";" | name "=" expr ";" | "while" condition "{" statements "}" } expr "}"
//! expr      = number | name | name "(" expr, ... ")" | expr operator expr | "(" expr ")" | block
//!           | "if" condition block "else" expr | "match" expr "{" pattern "=>" expr, ... "}"
//! condition = expr | expr "is" pattern
//! pattern   = Name [ "(" name, ... ")" ]
//! ```
//!
//! A type is `int` or a data type. Variables can be assigned; fields cannot. `//` starts a comment.

/// A mistake, with the piece of the source that it is about.
pub struct Mistake<'a>(pub &'a str, pub String);

pub type Result<'a, T> = std::result::Result<T, Mistake<'a>>;

/// By rising precedence.
const OPERATORS: [&[&str]; 3] = [&["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];
/// How deep expressions may nest, counting each operator of a chain.
const MAX_DEPTH: usize = 200;

#[derive(Default)]
pub struct Program<'a> {
    pub variants: Vec<Variant<'a>>,
    pub functions: Vec<Function<'a>>,
}

pub struct Variant<'a> {
    pub name: &'a str,
    pub ty: &'a str,
    pub fields: Vec<&'a str>,
}

pub struct Function<'a> {
    pub name: &'a str,
    /// Names and types.
    pub params: Vec<(&'a str, &'a str)>,
    pub result: &'a str,
    pub body: Expr<'a>,
}

/// An expression, with the token that messages point at.
pub struct Expr<'a>(pub &'a str, pub Box<Kind<'a>>);

pub enum Kind<'a> {
    Number(i64),
    Variable,
    /// Of a function or a constructor.
    Call(Vec<Expr<'a>>),
    Binary(Expr<'a>, Expr<'a>),
    Block(Vec<Statement<'a>>, Expr<'a>),
    If(Condition<'a>, Expr<'a>, Expr<'a>),
    Match(Expr<'a>, Vec<(Pattern<'a>, Expr<'a>)>),
}

pub enum Statement<'a> {
    Let(&'a str, Expr<'a>),
    Assign(&'a str, Expr<'a>),
    While(Condition<'a>, Vec<Statement<'a>>),
}

pub struct Condition<'a>(pub Expr<'a>, pub Option<Pattern<'a>>);

/// A constructor, and names for its fields. `_` binds nothing.
pub struct Pattern<'a>(pub &'a str, pub Vec<&'a str>);

pub fn parse(source: &str) -> Result<'_, Program<'_>> {
    let mut parser = Parser { tokens: tokens(source), at: 0, depth: 0 };
    let mut program = Program::default();
    while !parser.peek(0).is_empty() {
        if parser.eat("data") {
            let (ty, mut separator) = (parser.name()?, "=");
            while parser.eat(std::mem::replace(&mut separator, "|")) {
                let Pattern(name, fields) = parser.pattern()?;
                program.variants.push(Variant { name, ty, fields });
            }
        } else {
            parser.expect("fn")?;
            program.functions.push(parser.function()?);
        }
    }
    Ok(program)
}

/// Ends with an empty token.
fn tokens(source: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for line in source.trim_start_matches('\u{feff}').lines() {
        let mut rest = line.split("//").next().unwrap_or(line).trim_start();
        while let Some(first) = rest.chars().next() {
            let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            let pair = ["==", "!=", "<=", ">=", "=>", "->"].iter().any(|pair| rest.starts_with(pair));
            let (token, after) = rest.split_at(if pair { 2 } else { word.max(first.len_utf8()) });
            tokens.push(token);
            rest = after.trim_start();
        }
    }
    tokens.push(&source[source.len()..]);
    tokens
}

struct Parser<'a> {
    tokens: Vec<&'a str>,
    at: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &'a str {
        self.tokens[(self.at + ahead).min(self.tokens.len() - 1)]
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek(0) == token;
        self.at += usize::from(found);
        found
    }

    fn expected<T>(&self, what: &str) -> Result<'a, T> {
        Err(Mistake(self.peek(0), format!("expected {what}")))
    }

    fn expect(&mut self, token: &str) -> Result<'a, ()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    fn name(&mut self) -> Result<'a, &'a str> {
        let name = self.peek(0);
        if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            return self.expected("a name");
        }
        self.at += 1;
        Ok(name)
    }

    /// Items with commas between them, up to `end`.
    fn list<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Result<'a, T>) -> Result<'a, Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
            if self.peek(0) != end {
                self.expect(",")?;
            }
        }
        Ok(items)
    }

    fn deeper(&mut self) -> Result<'a, ()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { self.expected("less nesting") } else { Ok(()) }
    }

    fn function(&mut self) -> Result<'a, Function<'a>> {
        let name = self.name()?;
        self.expect("(")?;
        let params = self.list(")", |it| Ok((it.name()?, it.expect(":").and_then(|()| it.name())?)))?;
        self.expect("->")?;
        Ok(Function { name, params, result: self.name()?, body: self.block()? })
    }

    fn pattern(&mut self) -> Result<'a, Pattern<'a>> {
        Ok(Pattern(self.name()?, if self.eat("(") { self.list(")", Self::name)? } else { Vec::new() }))
    }

    fn condition(&mut self) -> Result<'a, Condition<'a>> {
        Ok(Condition(self.expr(0)?, self.eat("is").then(|| self.pattern()).transpose()?))
    }

    /// The statements after a `{`.
    fn statements(&mut self) -> Result<'a, Vec<Statement<'a>>> {
        self.expect("{")?;
        let mut statements = Vec::new();
        loop {
            if self.eat("while") {
                self.deeper()?;
                statements.push(Statement::While(self.condition()?, self.statements()?));
                self.expect("}")?;
                self.depth -= 1;
            } else if self.peek(0) == "let" || self.peek(1) == "=" {
                let make = if self.eat("let") { Statement::Let } else { Statement::Assign };
                let name = self.name()?;
                self.expect("=")?;
                statements.push(make(name, self.expr(0)?));
                self.expect(";")?;
            } else {
                return Ok(statements);
            }
        }
    }

    fn block(&mut self) -> Result<'a, Expr<'a>> {
        let block = Expr(self.peek(0), Box::new(Kind::Block(self.statements()?, self.expr(0)?)));
        self.expect("}").map(|()| block)
    }

    fn expr(&mut self, level: usize) -> Result<'a, Expr<'a>> {
        let depth = self.depth;
        let Some(operators) = OPERATORS.get(level) else {
            let atom = self.deeper().and_then(|()| self.atom());
            self.depth = depth;
            return atom;
        };
        let mut left = self.expr(level + 1)?;
        while let Some(operator) = Some(self.peek(0)).filter(|token| operators.contains(token)) {
            self.at += 1;
            self.deeper()?;
            left = Expr(operator, Box::new(Kind::Binary(left, self.expr(level + 1)?)));
        }
        self.depth = depth;
        Ok(left)
    }

    fn atom(&mut self) -> Result<'a, Expr<'a>> {
        let token = self.peek(0);
        let kind = if token == "{" {
            return self.block();
        } else if self.eat("(") {
            return self.expr(0).and_then(|inner| self.expect(")").map(|()| inner));
        } else if self.eat("if") {
            Kind::If(self.condition()?, self.block()?, self.expect("else").and_then(|()| self.expr(0))?)
        } else if self.eat("match") {
            let subject = self.expr(0)?;
            self.expect("{")?;
            Kind::Match(
                subject,
                self.list("}", |it| Ok((it.pattern()?, it.expect("=>").and_then(|()| it.expr(0))?)))?,
            )
        } else if let Ok(number) = token.parse() {
            self.at += 1;
            Kind::Number(number)
        } else if self.name().is_err() {
            return self.expected("an expression");
        } else if self.eat("(") {
            Kind::Call(self.list(")", |it| it.expr(0))?)
        } else if token.starts_with(char::is_uppercase) {
            Kind::Call(Vec::new())
        } else {
            Kind::Variable
        };
        Ok(Expr(token, Box::new(kind)))
    }
}
