//! Making the engine count its own work.
//!
//! In production a Worker's clock stands still while it computes, and QuickJS's interrupt handler
//! misses the loops inside built-ins. So the wasm itself takes a unit of fuel at every loop header
//! and every entry to a function that calls another, and traps when there is none left.

use std::path::Path;

use anyhow::{Context, Result};
use walrus::ir::{BinaryOp, Instr, InstrSeqId, UnaryOp, Value, Visitor, dfs_in_order};
use walrus::{ConstExpr, GlobalId, InstrSeqBuilder, LocalFunction, LocalId, Module, ValType};

/// Copying or filling memory costs a unit for each 2^6 bytes.
const BULK_SHIFT: i32 = 6;

pub fn meter(engine: &Path, out: &Path) -> Result<()> {
    let mut module = Module::from_file(engine).with_context(|| engine.display().to_string())?;
    let stack_pointer =
        module.globals.iter().find(|global| global.name.as_deref() == Some("__stack_pointer"));
    module
        .exports
        .add("stack_pointer", stack_pointer.context("the engine has no stack pointer")?.id());
    let fuel =
        module.globals.add_local(ValType::I64, true, false, ConstExpr::Value(Value::I64(i64::MAX)));
    module.exports.add("fuel", fuel);
    let length = module.locals.add(ValType::I32);
    for (_, function) in module.funcs.iter_local_mut() {
        meter_function(function, fuel, length);
    }
    module.emit_wasm_file(out)
}

#[derive(Default)]
struct Sites {
    sequences: Vec<InstrSeqId>,
    loops: Vec<InstrSeqId>,
    makes_calls: bool,
}

impl<'i> Visitor<'i> for Sites {
    fn start_instr_seq(&mut self, sequence: &'i walrus::ir::InstrSeq) {
        self.sequences.push(sequence.id());
    }

    fn visit_instr(&mut self, instruction: &'i Instr, _: &'i walrus::InstrLocId) {
        match instruction {
            Instr::Loop(body) => self.loops.push(body.seq),
            Instr::Call(_)
            | Instr::CallIndirect(_)
            | Instr::ReturnCall(_)
            | Instr::ReturnCallIndirect(_) => self.makes_calls = true,
            _ => {}
        }
    }
}

fn meter_function(function: &mut LocalFunction, fuel: GlobalId, length: LocalId) {
    let mut sites = Sites::default();
    let entry = function.entry_block();
    dfs_in_order(&mut sites, function, entry);
    for id in sites.sequences {
        let mut sequence = function.builder_mut().instr_seq(id);
        let original = std::mem::take(sequence.instrs_mut());
        if sites.loops.contains(&id) || id == entry && sites.makes_calls {
            sequence.global_get(fuel).i64_const(1);
            charge(&mut sequence, fuel);
        }
        for (instruction, location) in original {
            if matches!(instruction, Instr::MemoryCopy(_) | Instr::MemoryFill(_)) {
                // The length is on top of the stack, and stays there.
                sequence.local_tee(length).global_get(fuel).local_get(length);
                sequence
                    .i32_const(BULK_SHIFT)
                    .binop(BinaryOp::I32ShrU)
                    .unop(UnaryOp::I64ExtendUI32);
                charge(&mut sequence, fuel);
            }
            sequence.instrs_mut().push((instruction, location));
        }
    }
}

/// Takes the fuel and a cost from the stack.
fn charge(sequence: &mut InstrSeqBuilder<'_>, fuel: GlobalId) {
    sequence.binop(BinaryOp::I64Sub).global_set(fuel);
    sequence.global_get(fuel).i64_const(0).binop(BinaryOp::I64LtS);
    sequence.if_else(None, |exhausted| _ = exhausted.unreachable(), |_| {});
}
