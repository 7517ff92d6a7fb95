//! LLVM text of any size, in the shapes that tend to make an optimizer slower than linear.

/// A family of modules.
pub struct Shape {
    pub name: &'static str,
    /// What the size counts.
    pub unit: &'static str,
    /// The size at which growth is measured, against a tenth of it.
    pub full: usize,
    body: fn(&mut String, usize),
}

impl Shape {
    /// The module of this size.
    pub fn text(&self, size: usize) -> String {
        let mut text = String::from(PRELUDE);
        (self.body)(&mut text, size.max(1));
        text + "\n!0 = !{}\n"
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        SHAPES.iter().find(|shape| shape.name == name)
    }
}

pub static SHAPES: [Shape; 14] = [
    Shape { name: "diamonds", unit: "diamonds under one pair", full: 20_000, body: diamonds },
    Shape { name: "live", unit: "objects live at once", full: 20_000, body: live },
    Shape { name: "switch", unit: "arms", full: 20_000, body: switch },
    Shape { name: "loops", unit: "nested loops", full: 1_000, body: loops },
    Shape { name: "interpreter", unit: "threaded handlers", full: 10_000, body: interpreter },
    Shape { name: "nested", unit: "nested retains", full: 10_000, body: nested },
    Shape { name: "cycle", unit: "functions in a call cycle", full: 10_000, body: cycle },
    Shape { name: "phis", unit: "phis in a chain", full: 10_000, body: phis },
    Shape { name: "invokes", unit: "invokes with one landing pad", full: 10_000, body: invokes },
    Shape { name: "stores", unit: "stores to one object", full: 10_000, body: stores },
    Shape { name: "pools", unit: "pools", full: 10_000, body: pools },
    Shape { name: "weak", unit: "weak slots", full: 5_000, body: weak },
    Shape { name: "module", unit: "ordinary functions", full: 10_000, body: module },
    Shape { name: "huge", unit: "ordinary functions (200 MB)", full: 240_000, body: module },
];

const PRELUDE: &str = "\
@selector = internal externally_initialized global ptr null
declare ptr @llvm.objc.retain(ptr)
declare void @llvm.objc.release(ptr)
declare ptr @llvm.objc.autorelease(ptr)
declare ptr @llvm.objc.autoreleaseReturnValue(ptr)
declare ptr @llvm.objc.retainAutoreleasedReturnValue(ptr)
declare ptr @llvm.objc.autoreleasePoolPush()
declare void @llvm.objc.autoreleasePoolPop(ptr)
declare ptr @llvm.objc.initWeak(ptr, ptr)
declare ptr @llvm.objc.loadWeakRetained(ptr)
declare void @llvm.objc.destroyWeak(ptr)
declare ptr @objc_msgSend(ptr, ptr, ...)
declare i32 @__gxx_personality_v0(...)
declare ptr @make()
declare void @work()
declare void @use(ptr)
declare i1 @test()
declare i32 @next()
";

/// Appends formatted lines.
macro_rules! emit {
    ($out:expr, $($line:literal),+ $(,)?) => {{
        $($out.push_str(&format!($line)); $out.push('\n');)+
    }};
}

const RETAIN: &str = "call ptr @llvm.objc.retain";
const CLAIM: &str = "call ptr @llvm.objc.retainAutoreleasedReturnValue";
const RELEASE: &str = "call void @llvm.objc.release";
const IMPRECISE: &str = ", !clang.imprecise_release !0";

fn diamonds(out: &mut String, n: usize) {
    emit!(out, "define void @f(ptr %x, i32 %k) {{", "  {RETAIN}(ptr %x)", "  br label %top0");
    for (i, next) in (0..n).zip(1..) {
        emit!(
            out,
            "top{i}:\n  %c{i} = icmp eq i32 %k, {i}\n  br i1 %c{i}, label %left{i}, label %right{i}",
            "left{i}:\n  {RETAIN}(ptr %x)\n  call void @work()\n  store i32 {i}, ptr %x",
            "  {RELEASE}(ptr %x){IMPRECISE}\n  br label %top{next}",
            "right{i}:\n  %v{i} = load i32, ptr %x\n  br label %top{next}",
        );
    }
    emit!(out, "top{n}:\n  {RELEASE}(ptr %x){IMPRECISE}\n  ret void\n}}");
}

fn live(out: &mut String, n: usize) {
    emit!(out, "define void @f() {{\n  br label %b0");
    for (i, next) in (0..n).zip(1..) {
        emit!(out, "b{i}:\n  %x{i} = call ptr @make()\n  {RETAIN}(ptr %x{i})\n  br label %b{next}");
    }
    emit!(out, "b{n}:");
    for i in 0..n {
        emit!(out, "  store i32 0, ptr %x{i}\n  {RELEASE}(ptr %x{i}){IMPRECISE}");
    }
    emit!(out, "  ret void\n}}");
}

fn switch(out: &mut String, n: usize) {
    emit!(out, "define void @f(ptr %x, i32 %k) {{\n  {RETAIN}(ptr %x)\n  switch i32 %k, label %done [");
    (0..n).for_each(|i| emit!(out, "    i32 {i}, label %arm{i}"));
    emit!(out, "  ]");
    for i in 0..n {
        let work = if i % 4 == 0 { "  call void @work()\n" } else { "" };
        emit!(out, "arm{i}:\n{work}  store i32 {i}, ptr %x\n  br label %done");
    }
    emit!(out, "done:\n  {RELEASE}(ptr %x){IMPRECISE}\n  ret void\n}}");
}

fn loops(out: &mut String, n: usize) {
    emit!(out, "define void @f(ptr %x) {{\n  br label %head0");
    for (i, next) in (0..n).zip(1..) {
        emit!(
            out,
            "head{i}:\n  {RETAIN}(ptr %x)\n  %y{i} = load ptr, ptr %x\n  {RETAIN}(ptr %y{i})",
            "  br label %head{next}",
        );
    }
    emit!(out, "head{n}:");
    for i in (0..n).rev() {
        emit!(
            out,
            "  %c{i} = call i1 @test()\n  store i32 0, ptr %y{i}",
            "  {RELEASE}(ptr %y{i}){IMPRECISE}\n  {RELEASE}(ptr %x){IMPRECISE}",
            "  br i1 %c{i}, label %head{i}, label %after{i}\nafter{i}:",
        );
    }
    emit!(out, "  ret void\n}}");
}

/// Handlers jump straight to one another, and the loop is entered at each of them.
fn interpreter(out: &mut String, n: usize) {
    emit!(out, "define void @f(ptr %x, i32 %k) {{\n  {RETAIN}(ptr %x)\n  switch i32 %k, label %done [");
    (0..n).for_each(|i| emit!(out, "    i32 {i}, label %op{i}"));
    emit!(out, "  ]");
    for i in 0..n {
        let (near, far) = ((i + 1) % n, (i * 7 + 3) % n);
        emit!(
            out,
            "op{i}:\n  %y{i} = load ptr, ptr %x\n  {RETAIN}(ptr %y{i})\n  {RETAIN}(ptr %x)",
            "  %k{i} = call i32 @next()\n  store i32 %k{i}, ptr %y{i}",
            "  {RELEASE}(ptr %x){IMPRECISE}\n  {RELEASE}(ptr %y{i}){IMPRECISE}",
            "  switch i32 %k{i}, label %done [ i32 0, label %op{near} i32 1, label %op{far} ]",
        );
    }
    emit!(out, "done:\n  {RELEASE}(ptr %x){IMPRECISE}\n  ret void\n}}");
}

fn nested(out: &mut String, n: usize) {
    emit!(out, "define void @f(ptr %x) {{");
    (0..n).for_each(|_| emit!(out, "  {RETAIN}(ptr %x)\n  call void @work()"));
    (0..n).for_each(|_| emit!(out, "  call void @use(ptr %x)\n  {RELEASE}(ptr %x){IMPRECISE}"));
    emit!(out, "  ret void\n}}");
}

fn cycle(out: &mut String, n: usize) {
    for i in 0..n {
        let (next, linkage) = ((i + 1) % n, if i == 0 { "" } else { "internal " });
        emit!(
            out,
            "define {linkage}i32 @f{i}(ptr %x) {{\n  {RETAIN}(ptr %x)\n  %end = icmp eq ptr %x, null",
            "  br i1 %end, label %stop, label %go",
            "go:\n  %y = load ptr, ptr %x\n  {RETAIN}(ptr %y)\n  %r = call i32 @f{next}(ptr %y)",
            "  %s = add i32 %r, 1\n  {RELEASE}(ptr %y){IMPRECISE}\n  {RELEASE}(ptr %x){IMPRECISE}\n  ret i32 %s",
            "stop:\n  {RELEASE}(ptr %x){IMPRECISE}\n  ret i32 0\n}}",
        );
    }
}

/// `if (k == i) x = x->next;`, over and over.
fn phis(out: &mut String, n: usize) {
    emit!(out, "define void @f(ptr %x0, i32 %k) {{\n  {RETAIN}(ptr %x0)\n  br label %join0\njoin0:");
    for (i, next) in (0..n).zip(1..) {
        emit!(
            out,
            "  %c{i} = icmp eq i32 %k, {i}\n  br i1 %c{i}, label %step{i}, label %join{next}",
            "step{i}:\n  %y{i} = load ptr, ptr %x{i}\n  {RETAIN}(ptr %y{i})",
            "  {RELEASE}(ptr %x{i}){IMPRECISE}\n  br label %join{next}",
            "join{next}:\n  %x{next} = phi ptr [ %x{i}, %join{i} ], [ %y{i}, %step{i} ]",
        );
    }
    emit!(out, "  call void @use(ptr %x{n})\n  {RELEASE}(ptr %x{n}){IMPRECISE}\n  ret void\n}}");
}

fn invokes(out: &mut String, n: usize) {
    emit!(out, "define void @f(ptr %x) personality ptr @__gxx_personality_v0 {{\n  {RETAIN}(ptr %x)");
    for i in 0..n {
        emit!(
            out,
            "  {RETAIN}(ptr %x)\n  invoke void @use(ptr %x) to label %b{i} unwind label %pad",
            "b{i}:\n  {RELEASE}(ptr %x){IMPRECISE}",
        );
    }
    emit!(
        out,
        "  {RELEASE}(ptr %x){IMPRECISE}\n  ret void\npad:\n  %e = landingpad {{ ptr, i32 }} cleanup",
        "  {RELEASE}(ptr %x){IMPRECISE}\n  {RELEASE}(ptr %x){IMPRECISE}\n  resume {{ ptr, i32 }} %e\n}}",
    );
}

fn stores(out: &mut String, n: usize) {
    emit!(out, "define void @f(ptr %x, ptr %y) {{\n  {RETAIN}(ptr %x)\n  {RETAIN}(ptr %y)");
    for i in 0..n {
        emit!(
            out,
            "  %p{i} = getelementptr inbounds ptr, ptr %x, i64 {i}\n  %old{i} = load ptr, ptr %p{i}",
            "  {RETAIN}(ptr %y)\n  store ptr %y, ptr %p{i}\n  {RELEASE}(ptr %old{i})",
        );
    }
    emit!(out, "  {RELEASE}(ptr %y){IMPRECISE}\n  {RELEASE}(ptr %x){IMPRECISE}\n  ret void\n}}");
}

/// Pools in a row, two deep, inside one more.
fn pools(out: &mut String, n: usize) {
    let (push, pop) =
        ("call ptr @llvm.objc.autoreleasePoolPush()", "call void @llvm.objc.autoreleasePoolPop");
    emit!(out, "define void @f(ptr %x) {{\n  %all = {push}");
    for i in 0..n.div_ceil(2) {
        emit!(
            out,
            "  %outer{i} = {push}\n  %y{i} = call ptr @make()\n  {RETAIN}(ptr %y{i})",
            "  call ptr @llvm.objc.autorelease(ptr %y{i})\n  %inner{i} = {push}\n  br label %b{i}",
            "b{i}:\n  store i32 0, ptr %y{i}\n  {pop}(ptr %inner{i})\n  {pop}(ptr %outer{i})",
        );
    }
    emit!(out, "  {pop}(ptr %all)\n  ret void\n}}");
}

fn weak(out: &mut String, n: usize) {
    let load = "call ptr @llvm.objc.loadWeakRetained";
    emit!(out, "define void @f(ptr %x) {{");
    (0..n).for_each(|i| emit!(out, "  %w{i} = alloca ptr"));
    (0..n).for_each(|i| emit!(out, "  call ptr @llvm.objc.initWeak(ptr %w{i}, ptr %x)"));
    for i in 0..n {
        emit!(
            out,
            "  %a{i} = {load}(ptr %w{i})\n  %b{i} = {load}(ptr %w{i})\n  call void @use(ptr %b{i})",
            "  {RELEASE}(ptr %b{i}){IMPRECISE}\n  {RELEASE}(ptr %a{i}){IMPRECISE}",
        );
    }
    (0..n).for_each(|i| emit!(out, "  call void @llvm.objc.destroyWeak(ptr %w{i})"));
    emit!(out, "  ret void\n}}");
}

/// Getters, setters, list walks and methods that send messages, in turn.
fn module(out: &mut String, n: usize) {
    for i in 0..n {
        let offset = 8 + i % 7 * 8;
        let field = format!("  %field = getelementptr inbounds i8, ptr %self, i64 {offset}");
        match i % 4 {
            0 => emit!(
                out,
                "define internal ptr @f{i}(ptr noundef %self) {{\n  {RETAIN}(ptr %self)\n{field}",
                "  %y = load ptr, ptr %field, align 8\n  {RETAIN}(ptr %y)\n  {RELEASE}(ptr %self){IMPRECISE}",
                "  %r = tail call ptr @llvm.objc.autoreleaseReturnValue(ptr %y)\n  ret ptr %y\n}}",
            ),
            1 => emit!(
                out,
                "define void @f{i}(ptr noundef %self, ptr noundef %y) {{\n  {RETAIN}(ptr %y)\n{field}",
                "  %old = load ptr, ptr %field, align 8\n  {RETAIN}(ptr %y)\n  store ptr %y, ptr %field, align 8",
                "  {RELEASE}(ptr %old)\n  {RELEASE}(ptr %y){IMPRECISE}\n  ret void\n}}",
            ),
            2 => emit!(
                out,
                "define i64 @f{i}(ptr noundef %list) {{\nentry:\n  {RETAIN}(ptr %list)\n  br label %head",
                "head:\n  %self = phi ptr [ %list, %entry ], [ %y, %body ]",
                "  %count = phi i64 [ 0, %entry ], [ %more, %body ]\n  %end = icmp eq ptr %self, null",
                "  br i1 %end, label %done, label %body\nbody:\n{field}\n  %y = load ptr, ptr %field, align 8",
                "  {RETAIN}(ptr %y)\n  {RELEASE}(ptr %self){IMPRECISE}\n  %more = add nuw nsw i64 %count, 1",
                "  br label %head\ndone:\n  {RELEASE}(ptr %self){IMPRECISE}\n  ret i64 %count\n}}",
            ),
            _ => method(out, i),
        }
    }
}

fn method(out: &mut String, i: usize) {
    let (getter, setter) = (i - 3, i - 2);
    emit!(
        out,
        "define void @f{i}(ptr noundef %self, ptr noundef %x) {{\n  {RETAIN}(ptr %x)",
        "  %sel = load ptr, ptr @selector, align 8, !invariant.load !0",
        "  %y = call ptr @f{getter}(ptr noundef %self)\n  {CLAIM}(ptr %y)",
    );
    for j in 0..2 + i / 4 % 4 {
        emit!(
            out,
            "  %z{j} = call ptr @objc_msgSend(ptr noundef %y, ptr noundef %sel, ptr noundef %x)",
            "  {CLAIM}(ptr %z{j})\n  %c{j} = icmp eq ptr %z{j}, null\n  br i1 %c{j}, label %b{j}, label %a{j}",
            "a{j}:\n  {RETAIN}(ptr %z{j})\n  call void @f{setter}(ptr noundef %self, ptr noundef %z{j})",
            "  {RELEASE}(ptr %z{j}){IMPRECISE}\n  br label %b{j}\nb{j}:\n  {RELEASE}(ptr %z{j}){IMPRECISE}",
        );
    }
    emit!(out, "  {RELEASE}(ptr %y){IMPRECISE}\n  {RELEASE}(ptr %x){IMPRECISE}\n  ret void\n}}");
}
