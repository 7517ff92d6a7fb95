//! Faults that text cannot express. `text.rs` has the others.

use arcsat::ir::{Block, FuncId, Function, Inst, Module, Type, Value, ValueDef, verify};
use arcsat::runtime::Runtime;
use arcsat::text::parse;

use crate::text::{EVERYTHING, exercise};

fn fault(damage: impl FnOnce(&mut Function, Block)) -> String {
    let runtime = Runtime::objc();
    let mut module =
        parse("global @g\nfunction @f(%x) {\n%y = load %x\nretain %y\nreturn\n}", &runtime).unwrap();
    damage(&mut module.functions[FuncId::from_u32(0)], Block::from_u32(0));
    verify(&module, &runtime).unwrap_err().to_string()
}

#[test]
fn each_fault_is_named() {
    let (x, y, load) = (Value::from_u32(0), Value::from_u32(1), Inst::from_u32(0));
    let report = [
        fault(|f, _| f.name = "g".into()),
        fault(|f, _| f.insts[load].args[0] = Value::from_u32(9)),
        fault(|f, _| f.copy_of = Some(FuncId::from_u32(1))),
        fault(|f, _| (f.values[x].def, f.values[y].def) = (ValueDef::Alias(y), ValueDef::Alias(x))),
        fault(|f, _| _ = f.add_value(ValueDef::Alias(x), Type::Int(8))),
        fault(|f, entry| f.blocks[entry].insts.insert(0, load)),
        fault(|f, entry| _ = f.blocks[entry].insts.remove(0)),
        fault(|f, entry| f.blocks[entry].insts.clear()),
        fault(|f, _| f.insts[load].result = Some(x)),
        fault(|f, _| f.params.clear()),
    ];
    insta::assert_snapshot!(report.join("\n"));
}

#[test]
fn damaged_json_is_refused_or_runs() {
    let runtime = Runtime::objc();
    let json = serde_json::to_vec(&parse(EVERYTHING, &runtime).unwrap()).unwrap();
    let (mut refused, mut accepted) = (0, 0);
    for at in (0..json.len()).filter(|&at| json[at].is_ascii_digit()) {
        for digit in *b"039" {
            let mut damaged = json.clone();
            damaged[at] = digit;
            match serde_json::from_slice::<Module>(&damaged) {
                Ok(module) if verify(&module, &runtime).is_ok() => {
                    exercise(&module);
                    accepted += 1;
                }
                _ => refused += 1,
            }
        }
    }
    assert!(refused > 100 && accepted > 100, "{refused} refused, {accepted} accepted");
}
