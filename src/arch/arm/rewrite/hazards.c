// Finds code that counts on its own bytes, addresses or timing in ways that no relocation shows.
// Compilers write little of it, but start-up code, kernels and drivers do.
#include "arch/arm/isa/thumb.h"
#include "arch/arm/rewrite/rewrite.h"
#include "code/computed_jumps.h"

// What a relocation in `from` says about the code whose address it gives to the program.
static void check_address(Code *code, const Code *from, const Reloc *reloc) {
  const Symbol *symbol = reloc->symbol;
  Insn *insn = code_insn_at(code, reloc_offset(reloc));
  if (!insn || (symbol->type == STT_FUNC && insn->offset != symbol->value)) {
    code_freeze(code, "the program may read it as data");
  } else if (insn->flow == FLOW_DATA || insn->flow == FLOW_PADDING) {
    function_freeze(insn->function, "its data is used from elsewhere");
  } else if (insn != insn->function->first) {
    const Insn *source = from ? code_insn_at(from, reloc->offset) : NULL;
    // Only a table of cases is harmless. A fault handler may compare the pc with a label.
    if ((from && !(source && insn_kind_is(source, KIND_CASE_LABEL))) ||
        !function_has_switch(insn->function))
      function_freeze(insn->function, "the address of a label is taken");
  }
}

static void check_addresses(const Program *program) {
  FOR_EACH_WITH_CONTENTS (const Section *section, program->link->sections) {
    if (!uses_what_it_names(section)) continue;
    FOR_EACH_REF (const Reloc *reloc, section->relocs) {
      if (program->rewriter->only_transfers(reloc->type) ||
          (reloc->symbol->type == STT_FUNC && !reloc->addend))
        continue;
      Code *code = code_of(program, reloc->symbol->section);
      if (code) check_address(code, code_of(program, section), reloc);
    }
  }
}

// The assembler works out `end - start` itself, so a label without a use may be such a bound. Or it
// is there for another image, or for a tool that patches this one.
static void check_label(Code *code, const bool *is_end, const Symbol *label) {
  const Insn *insn = code_insn_at(code, label->value);
  bool is_used = insn && label->binding == STB_LOCAL &&
                 (insn_kind_is(insn, KIND_LITERAL) || insn_kind_is(insn, KIND_TABLE) ||
                  insn_kind_is(insn, KIND_CASE_LABEL) || insn->operand & MARK_TARGETED);
  if (is_used) return;
  if (!insn || is_end[label->value]) code_freeze(code, "a label marks the end of some of it");
  else if (insn != insn->function->first)
    function_freeze(insn->function, "has a label that it does not use");
}

static bool is_only_a_jump(const Function *function) {
  return function->last - function->first == 1 && function->first->flow == FLOW_JUMP &&
         function->first->size == 4;
}

static void check_section(Code *code) {
  Arena scratch = {0};
  const bool *is_end = NULL;
  FOR_EACH (const Symbol *symbol, code->symbols) {
    if (symbol->type == STT_FUNC || arm_mapping_kind(symbol)) continue;
    if (!is_end) is_end = code_find_ends(&scratch, code);
    check_label(code, is_end, symbol);
  }
  arena_release(&scratch);
  for (size_t i = 1; i < code->functions.count; i++) {
    const Function *row = &code->functions.items[i - 1];
    if (row->address_taken && is_only_a_jump(row) && is_only_a_jump(row + 1))
      code_freeze(code, "holds a table of jumps");
  }
}

// Without .ltorg, a function's literals lie after its end, and are not taken for its own.
static const Reloc *address_in(const Insn *insn) {
  if (insn->flow != FLOW_NEXT || !insn->ref.symbol) return NULL;
  if (!insn->effects.is_key_only) return &insn->ref;
  if (insn_kind(insn) != KIND_NEARBY || insn_decode(insn).op != OP_LITERAL) return NULL;
  return section_reloc_at(insn->function->code->section, (uint64_t)insn->ref.addend);
}

static void check_loaded_address(const Program *program, const Reloc *address) {
  const Code *code = code_of(program, address->symbol->section);
  const Insn *start = code ? code_insn_at(code, address->symbol->value + address->addend) : NULL;
  if (start && !start->function->frozen && function_leads_nowhere(start->function))
    function_freeze(start->function, "the program may copy it");
}

// A move, or the setting of the Thumb bit.
static bool only_copies(const Insn *insn) {
  return (insn->key & ~0xffULL) == 0x4600 || insn->key < 0x40 || (insn->key & ~0x3fULL) == 0x4300 ||
         (insn->key & 0xffe0f0ff) == 0xf0400001 || insn->ref.type == R_ARM_THM_MOVT_ABS;
}

static void check_indirect(const Program *program, const Insn *jump) {
  Thumb thumb = insn_decode(jump);
  if ((thumb.op == OP_JUMP_REGISTER || thumb.op == OP_CALL_REGISTER) && !thumb.loads &&
      freeze_if_computed(program, jump, thumb.reads, (Tracer){address_in, only_copies}) &&
      jumps_to_cases(jump) && jump->function->has_cases)
    function_freeze(jump->function, "jumps to an address that it works out");
}

static void check_uses_of_addresses(const Program *program, const Code *code) {
  if (code->opaque)
    FOR_EACH_REF (const Reloc *reloc, code->section->relocs)
      if (!program->rewriter->only_transfers(reloc->type)) check_loaded_address(program, reloc);
  FOR_EACH_IN_CODE (const Insn *insn, code) {
    const Reloc *address = address_in(insn);
    if (address) check_loaded_address(program, address);
    if (jumps_to_cases(insn) || insn->flow == FLOW_CALL_INDIRECT) check_indirect(program, insn);
  }
}

static void check_function(Function *function) {
  FOR_EACH_INSN (insn, function) {
    if (insn->flow == FLOW_PADDING) continue;
    if (insn_kind(insn) == KIND_BLOB) {
      function_freeze(function, "holds data of unknown extent");
      // A callee that finds its arguments there returns to a place of its own choice.
      if (insn > function->first && insn[-1].flow == FLOW_CALL && insn[-1].target)
        __atomic_fetch_or(&insn[-1].target->function->live_at_return, THUMB_FLAGS,
                          __ATOMIC_RELAXED);
    }
  }
}

void arm_check_addresses(const Program *program) {
  check_addresses(program);
  FOR_EACH (const Code *code, program->codes) check_uses_of_addresses(program, code);
}

void arm_find_own_hazards(Code *code) {
  check_section(code);
  FOR_EACH_REF (Function *function, code->functions) check_function(function);
}
