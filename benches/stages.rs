//! Each stage and interface of the library on one thread, in instructions a second.

mod support;

use std::hint::black_box;
use std::time::Duration;

use arcsat::ir::{self, Module};
use arcsat::llvm::{self, Finish};
use arcsat::runtime::Runtime;
use arcsat::{Optimizer, check, text};
use criterion::measurement::WallTime;
use criterion::{BatchSize, BenchmarkGroup, Criterion, Throughput};
use support::shapes::Shape;

type Group<'c> = BenchmarkGroup<'c, WallTime>;

fn optimizer(passes: &str, check: bool) -> Optimizer {
    let passes = passes.parse().unwrap();
    Optimizer::builder(Runtime::objc()).passes(passes).check(check).build().unwrap()
}

/// Times `run` on fresh copies of `input`. Neither copying nor freeing counts.
fn on_copies<T: Clone, R>(group: &mut Group, name: &str, input: &T, run: impl Fn(&mut T) -> R) {
    group.bench_function(name, |b| b.iter_batched_ref(|| input.clone(), &run, BatchSize::LargeInput));
}

fn optimize(group: &mut Group, module: &Module) {
    const ALL: &str = "tail,borrow,place,fuse";
    let runs = [
        ("optimize/tail", "tail", false),
        ("optimize/place", "place", false),
        ("optimize/borrow+place", "borrow,place", false),
        ("optimize/fuse", "fuse", false),
        ("optimize/all", ALL, false),
        ("optimize/all+check", ALL, true),
    ];
    for (name, passes, check) in runs {
        let optimizer = optimizer(passes, check);
        on_copies(group, name, module, |module| optimizer.run(module).unwrap());
    }
    // A new optimizer has to load its rules and saturate each e-graph for the first time.
    on_copies(group, "optimize/cold", module, |module| optimizer(ALL, false).run(module).unwrap());
    let warm = optimizer(ALL, false);
    on_copies(group, "optimize/one-by-one", &support::one_by_one(module), |parts| {
        parts.iter_mut().for_each(|part| drop(black_box(warm.run(part).unwrap())));
    });
}

fn stages(criterion: &mut Criterion, name: &str, input: &str) {
    let runtime = &Runtime::objc();
    let (module, source) = llvm::read(input, runtime).unwrap();
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(support::instructions(&module) as u64));

    group.bench_function("llvm/read", |b| b.iter_with_large_drop(|| llvm::read(input, runtime).unwrap()));
    group.bench_function("verify", |b| b.iter(|| ir::verify(&module, runtime).unwrap()));
    optimize(&mut group, &module);

    let mut result = module.clone();
    let report = optimizer("borrow,place,fuse", true).run(&mut result).unwrap();
    let changed: Vec<_> = report.functions.iter().filter(|it| it.changed).map(|it| it.id).collect();
    group.bench_function("check", |b| b.iter(|| check::check(&module, &result, runtime, &changed)));

    let mut output = Vec::new();
    group.bench_function("llvm/write", |b| {
        b.iter(|| {
            output.clear();
            source.write(&result, runtime, Finish { marks: true, contract: true }, &mut output).unwrap();
        });
    });
    let arc = text::print(&module, runtime);
    group.bench_function("arc/print", |b| b.iter(|| text::print(&module, runtime)));
    group.bench_function("arc/parse", |b| b.iter_with_large_drop(|| text::parse(&arc, runtime).unwrap()));
}

fn main() {
    support::use_one_thread();
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    criterion.bench_function("new-optimizer", |b| b.iter(|| Optimizer::new(Runtime::objc())));
    stages(&mut criterion, "small", include_str!("../examples/objc/tree.ll"));
    stages(&mut criterion, "many-functions", &Shape::named("module").unwrap().text(4_000));
    stages(&mut criterion, "one-large-function", &Shape::named("diamonds").unwrap().text(2_000));
    criterion.final_summary();
}
