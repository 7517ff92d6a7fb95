use arcsat::interp::{self, Datum, Exit};
use arcsat::ir::{self, BinaryOp, Comparison, FuncId, FunctionBuilder, Module, Ownership, Param, Type};
use arcsat::runtime::Runtime;

const INT: Type = Type::Int(64);

fn build(fill: impl FnOnce(&mut FunctionBuilder)) -> (Module, FuncId) {
    let mut module = Module::default();
    let id = module.declare("f", &[], Some(Param::new(INT, Ownership::Unknown)));
    let mut b = FunctionBuilder::new(&mut module, id);
    fill(&mut b);
    b.finish();
    assert_eq!(ir::verify(&module, &Runtime::default()), Ok(()));
    (module, id)
}

fn result(module: &Module, id: FuncId) -> Exit {
    interp::run(module, &Runtime::default(), id, &Default::default()).result.unwrap()
}

/// Random graphs whose blocks each add one variable to another, against the same done directly.
#[test]
fn variables_keep_their_values_in_any_graph() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let count = random.usize(1..8);
        let plan: Vec<_> =
            (0..count).map(|_| [3, 3, count, count].map(|bound| random.usize(..bound))).collect();
        let (mut values, mut at) = ([1, 2, 3], 0);
        for _ in 0..20 {
            let [to, from, odd, even] = plan[at];
            values[to] += values[from];
            at = if values[to] & 1 == 1 { odd } else { even };
        }
        let (module, id) = build(|b| {
            let variables = [1, 2, 3, 20].map(|start| {
                let (variable, start) = (b.variable(INT), b.int(INT, start));
                b.set(variable, start);
                variable
            });
            let (blocks, done): (Vec<_>, _) = (plan.iter().map(|_| b.block()).collect(), b.block());
            b.jump(blocks[0], &[]);
            for (&block, &[to, from, odd, even]) in blocks.iter().zip(&plan).rev() {
                b.switch_to(block);
                let (x, y, left, one, next) = (
                    b.get(variables[to]),
                    b.get(variables[from]),
                    b.get(variables[3]),
                    b.int(INT, 1),
                    b.block(),
                );
                let (sum, left) = (b.binary(BinaryOp::Add, x, y), b.binary(BinaryOp::Sub, left, one));
                b.set(variables[to], sum);
                b.set(variables[3], left);
                b.branch(left, next, done);
                b.switch_to(next);
                let bit = b.binary(BinaryOp::And, sum, one);
                b.branch(bit, blocks[odd], blocks[even]);
            }
            b.switch_to(done);
            let first = b.get(variables[0]);
            b.ret(&[first]);
        });
        assert_eq!(result(&module, id), Exit::Returned(vec![Datum::Int(values[0])]));
    }
}

#[test]
fn a_variable_that_never_changes_needs_no_parameter_however_deep_the_loops() {
    let (module, id) = build(|b| {
        let (variable, seven) = (b.variable(INT), b.int(INT, 7));
        b.set(variable, seven);
        let headers: Vec<_> = (0..20_000).map(|_| b.block()).collect();
        for &header in &headers {
            b.jump(header, &[]);
            b.switch_to(header);
        }
        for &header in headers.iter().rev() {
            let (value, next) = (b.get(variable), b.block());
            let again = b.compare(Comparison::Ne, value, seven);
            b.branch(again, header, next);
            b.switch_to(next);
        }
        let value = b.get(variable);
        b.ret(&[value]);
    });
    assert!(module.functions[id].blocks.values().all(|block| block.params.is_empty()));
    assert_eq!(result(&module, id), Exit::Returned(vec![Datum::Int(7)]));
}
