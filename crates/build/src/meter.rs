//! Making the engine count its own work.
//!
//! In production a Worker's clock stands still while it computes, and QuickJS's interrupt handler
//! misses the loops inside built-ins. So the wasm itself takes a unit of fuel at every loop header
//! and every entry to a function that calls another, and traps when there is none left. A function with
//! loops counts in a local, and settles now and then: a global for each turn made the interpreter
//! half as slow again.

use std::path::Path;

use anyhow::{Context, Result};
use walrus::ir::{BinaryOp, Instr, InstrSeqId, UnaryOp, Value, Visitor, dfs_in_order};
use walrus::{ConstExpr, GlobalId, InstrSeqBuilder, LocalFunction, LocalId, Module, ValType};

/// Copying or filling memory costs a unit for each 2^6 bytes.
const BULK_SHIFT: i32 = 6;
/// The most that a running function can owe.
const CREDIT: i32 = 1024;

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
    let (length, owed) = (module.locals.add(ValType::I32), module.locals.add(ValType::I32));
    for (_, function) in module.funcs.iter_local_mut() {
        Meter { fuel, length, owed }.add_to(function);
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

#[derive(Clone, Copy)]
struct Meter {
    fuel: GlobalId,
    length: LocalId,
    owed: LocalId,
}

impl Meter {
    fn add_to(self, function: &mut LocalFunction) {
        let mut sites = Sites::default();
        let entry = function.entry_block();
        dfs_in_order(&mut sites, function, entry);
        let has_loops = !sites.loops.is_empty();
        for id in sites.sequences {
            let mut sequence = function.builder_mut().instr_seq(id);
            let original = std::mem::take(sequence.instrs_mut());
            if sites.loops.contains(&id) {
                self.count_turn(&mut sequence);
            } else if id == entry && has_loops {
                sequence.i32_const(sites.makes_calls.into()).local_set(self.owed);
            } else if id == entry && sites.makes_calls {
                self.charge(sequence.i32_const(1));
            }
            for (instruction, location) in original {
                match instruction {
                    // The length is on top of the stack, and stays there.
                    Instr::MemoryCopy(_) | Instr::MemoryFill(_) => {
                        sequence.local_tee(self.length).local_get(self.length);
                        self.charge(sequence.i32_const(BULK_SHIFT).binop(BinaryOp::I32ShrU));
                    }
                    // LLVM leaves a function only so, or at its end.
                    Instr::Return(_) | Instr::ReturnCall(_) | Instr::ReturnCallIndirect(_)
                        if has_loops =>
                    {
                        self.charge(sequence.local_get(self.owed));
                    }
                    _ => {}
                }
                sequence.instrs_mut().push((instruction, location));
            }
            if id == entry && has_loops {
                self.charge(sequence.local_get(self.owed));
            }
        }
    }

    fn count_turn(self, sequence: &mut InstrSeqBuilder<'_>) {
        sequence.local_get(self.owed).i32_const(1).binop(BinaryOp::I32Add).local_tee(self.owed);
        let settle = |due: &mut InstrSeqBuilder<'_>| {
            self.charge(due.i32_const(0).local_set(self.owed).i32_const(CREDIT));
        };
        sequence.i32_const(CREDIT).binop(BinaryOp::I32GeU).if_else(None, settle, |_| {});
    }

    /// Takes the cost from the stack.
    fn charge(self, sequence: &mut InstrSeqBuilder<'_>) {
        sequence.unop(UnaryOp::I64ExtendUI32).i64_const(-1).binop(BinaryOp::I64Mul);
        sequence.global_get(self.fuel).binop(BinaryOp::I64Add).global_set(self.fuel);
        sequence.global_get(self.fuel).i64_const(0).binop(BinaryOp::I64LtS);
        sequence.if_else(None, |exhausted| _ = exhausted.unreachable(), |_| {});
    }
}
