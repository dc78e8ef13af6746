// Looks over the decoded functions for RISC-V's own idioms and hazards.
#include "arch/riscv/rewrite/rewriter.h"
#include "base/text.h"
#include "code/tasks.h"

enum { SEMIHOSTING_MARK = 0x01f01013 }; // slli zero, zero, 0x1f

// An assembler compresses whatever it can. If it did not, it was told to keep sizes as they are.
static bool was_kept_wide(const Link *link, const Insn *insn) {
  if (insn->size != 4 || insn->ref.symbol || !insn->function->code->variant ||
      insn->flow == FLOW_PADDING)
    return false;
  return insn->operand == EBREAK || insn->operand == NOP ||
         (i_immediate(insn->operand) && riscv_compress(insn->operand, link->target->is_64bit));
}

static const char *reason_to_freeze(const Link *link, const Function *function) {
  FOR_EACH (const Section *kept, function->code->section->keeps)
    if (kept->live && !kept->link_order) return "it has an exception table";
  FOR_EACH_INSN (insn, function) {
    if (was_kept_wide(link, insn)) return "its instructions were kept at full size";
    // The three instructions of such a call have to stay together, within one page.
    if (insn->operand == SEMIHOSTING_MARK) return "it makes a semihosting call";
  }
  return NULL;
}

// `jr t0` ends a helper that is called through t0, such as __riscv_save_N.
static void find_helper_returns(Function *function) {
  if (!function->symbol || !starts_with(function->symbol->name, "__riscv_save_")) return;
  FOR_EACH_INSN (insn, function)
    if (insn->writes & register_bit(T0)) return;
  FOR_EACH_INSN (insn, function)
    if (insn->flow == FLOW_JUMP_INDIRECT && insn->operand == with_rs1(OP_JALR, T0)) {
      insn->flow = FLOW_RETURN;
      insn->limits.is_unshared = true;
    }
}

// Unwinders read it even where the function no longer does.
static void find_frame_pointer(Function *function) {
  int64_t frame_size = 0;
  FOR_EACH_INSN (insn, function) {
    frame_size -= MIN(insn->stack_change, 0);
    if (with_i_immediate(insn->operand, 0) == with_rs1(OP_IMM | S0 << 7, SP) &&
        i_immediate(insn->operand) >= frame_size)
      note_frame_pointer(insn);
  }
}

// A handler gets a temporary only from a function that sets it, or from the caller of assembly.
// Semihosting, which ebreak serves, has two arguments.
static void narrow_traps(Function *function) {
  Registers temporaries = TEMPORARIES | register_bit(TP), unset = temporaries | 0x3fULL << A2;
  FOR_EACH_INSN (insn, function)
    if (insn->flow == FLOW_NEXT) unset &= ~insn->writes;
  FOR_EACH_INSN (insn, function) {
    if (insn->flow != FLOW_NEXT || !insn_traps(insn)) continue;
    if (insn->operand == EBREAK) insn->reads &= ~unset;
    else if (function->code->is_compiled) insn->reads &= ~(unset & temporaries);
  }
}

static bool loads_context(const Insn *insn) {
  return insn->effects.loads && (insn->writes == register_bit(SP) ||
                                 (insn->writes == register_bit(RA) && rs1_of(insn->operand) != SP));
}

// The ways out that may carry more than the convention says.
static void widen_exits(Function *function) {
  size_t switches = function->has_cases ? function_count_switches(function) : 0;
  FOR_EACH_INSN (insn, function) {
    // The return goes on with another task.
    if (loads_context(insn)) function->live_at_return |= ARGUMENT_REGISTERS;
    // One of several may be inline assembly that starts another program.
    if (insn->flow == FLOW_SWITCH && switches > 1) insn->reads |= ARGUMENT_REGISTERS;
    // It may be a trap stub's, whose temporaries are the interrupted code's. Not so a return.
    if (insn->flow == FLOW_JUMP_INDIRECT && !function->code->is_compiled &&
        rs1_of(insn->operand) != T0 && rs1_of(insn->operand) != RA) {
      insn->reads |= TEMPORARIES;
      insn->limits.is_unshared = insn->effects.stores = true; // it only passes them on
    }
  }
}

static bool computes_with(const Insn *insn, unsigned reg) {
  uint32_t word = insn->operand;
  switch (opcode_of(word)) {
  case OP_LOAD: return rs1_of(word) == reg;
  case OP_JALR: return rs1_of(word) == reg && i_immediate(word);
  case OP_IMM: return rs1_of(word) == reg && !funct3_of(word) && i_immediate(word);
  case OP_REG: return insn->reads & register_bit(reg) && !funct3_of(word) && rs1_of(word);
  default: return false;
  }
}

// A function that leads to no other works wherever it is copied, as flash drivers are to RAM.
static void keep_portable(Function *function) {
  if (function->first->limits.is_unshared && function->last[-1].limits.is_unshared) return;
  if (!function_leads_nowhere(function)) return;
  FOR_EACH_INSN (insn, function) insn->limits.is_unshared = true;
}

// An address that is added to or loaded from depends on the bytes that lie there.
static void follow_code_address(const Program *program, const Insn *insn) {
  if (opcode_of(insn->operand) != OP_IMM || !insn->ref.symbol) return;
  const Reloc *ref = insn->effects.is_key_only ? riscv_paired_high(&insn->ref) : &insn->ref;
  Code *code = ref ? code_of(program, ref->symbol->section) : NULL;
  if (!code) return;
  const Insn *start = code_insn_at(code, reloc_offset(ref));
  if (start && start == start->function->first) keep_portable(start->function);
  unsigned reg = rd_of(insn->operand);
  const Insn *next = insn + 1;
  for (; next < insn->function->last && !computes_with(next, reg); next++)
    if (next->writes & register_bit(reg) || insn_is_call(next) || !insn_continues(next)) return;
  if (next == insn->function->last) return;
  FOR_EACH_REF (Function *function, code->functions)
    if (function->end > ref->symbol->value)
      function_freeze(function, "the program computes with its address");
}

static bool has_stray_cases(const Function *function) {
  if (!function->has_cases || function_has_switch(function)) return false;
  FOR_EACH_INSN (insn, function)
    if (insn->place.is_entered && insn != function->first) return true;
  return false;
}

// A switch may go on in another function of its file, such as its own cold part.
static void distrust_switches(Function *function) {
  function_freeze(function, "a table leads from one function into another");
  FOR_EACH_INSN (insn, function)
    if (jumps_to_cases(insn)) insn->reads = ALL_REGISTERS;
}

static void follow_unusual_paths(Program *program) {
  Link *link = program->link;
  bool *has_strays = NEW_ARRAY(link->arena, bool, link->files.count);
  FOR_EACH (Code *code, program->codes)
    FOR_EACH_REF (Function *function, code->functions) {
      has_strays[code->section->file->id] |= !function->frozen && has_stray_cases(function);
    }
  FOR_EACH_CALLER (Function *function, program->functions, fetch_callees) {
    if (function->has_cases && has_strays[function->code->section->file->id])
      distrust_switches(function);
  }
}

// Without relaxation, and with some assemblers until the first relaxable instruction, no relocation
// shows that a place was aligned. So it has to keep its distance from the section's start.
static void keep_silent_alignment(Code *code) {
  uint32_t last_aligned = 0;
  FOR_EACH_IN_CODE (const Insn *insn, code) {
    if (insn->flow == FLOW_PADDING && insn->operand > 1) break;
    const Function *function = insn->function;
    bool is_seen = insn == function->first ? insn->place.is_boundary && function->address_taken
                                           : insn->place.is_entered && function->frozen;
    if (is_seen && insn->offset % (2U * code->alignment) == 0) last_aligned = insn->offset;
  }
  FOR_EACH_REF (Function *function, code->functions) {
    if (function->start >= last_aligned) return;
    function_freeze(function, "aligned code follows it, with no relocation to say so");
  }
}

static void inspect_code(void *link, Code *code, Worker *worker) {
  (void)worker;
  if (code->section->alignment > code->alignment) keep_silent_alignment(code);
  FOR_EACH_REF (Function *function, code->functions) {
    const char *reason = reason_to_freeze(link, function);
    if (reason) function_freeze(function, reason);
    find_helper_returns(function);
    find_frame_pointer(function);
    narrow_traps(function);
    widen_exits(function);
  }
}

void riscv_inspect(Program *program) {
  follow_unusual_paths(program);
  each_code(program, NULL, inspect_code, program->link);
  FOR_EACH (const Function *function, program->functions)
    FOR_EACH_INSN (insn, function) follow_code_address(program, insn);
}
