// What unwinding asks of rewritten code, and which functions are best left alone.
#include "arch/arm/isa/thumb.h"
#include "arch/arm/rewrite/rewrite.h"
#include "base/text.h"
#include "code/tasks.h"

enum { ARGUMENT_REGISTERS = 0xf };

static uint32_t add_unwind_class(Program *program, const UnwindEntry *entry) {
  Rewriting *state = arm_rewriting(program);
  VEC_PUSH(program->link->arena, state->unwind_classes, entry);
  return (uint32_t)state->unwind_classes.count;
}

// A call can move to a shared tail only if one index entry can serve for all its uses. So a call
// that a call-site table describes gets an unwind class of its own.
static uint32_t unwind_class_of(Program *program, const UnwindEntry *entry) {
  if (entry_cannot_unwind(entry)) return 0;
  if (entry->extab && entry->extab->kind != EXTAB_PORTABLE) return add_unwind_class(program, entry);
  Arena *arena = program->link->arena;
  uintptr_t *key = NEW_ARRAY(arena, uintptr_t, 3);
  key[0] = (uintptr_t)entry->extab;
  key[1] = entry->extab ? 0 : entry->how;
  key[2] = entry->source->output->is_orphan ? 0 : (uintptr_t)entry->source->output;
  uint32_t **number = (uint32_t **)map_slot(arena, &arm_rewriting(program)->class_numbers,
                                            key_of(key, 3 * sizeof *key));
  if (!*number) {
    *number = NEW(arena, uint32_t);
    **number = add_unwind_class(program, entry);
  }
  return **number;
}

const UnwindEntry *arm_body_entry(const Program *program, const Code *body) {
  static const UnwindEntry cannot_unwind = {.how = CANNOT_UNWIND};
  const Rewriting *state = arm_rewriting(program);
  const UnwindEntry *entry = NULL;
  FOR_EACH_REF (const Insn *insn, body->insns) {
    if (!insn_is_call(insn)) continue;
    if (insn->unwind_class && insn->unwind_class != EH_FRAME_CLASS)
      return state->unwind_classes.items[insn->unwind_class - 1];
    entry = &cannot_unwind;
  }
  return entry;
}

static uint64_t way_to_unwind(const UnwindEntry *entry) {
  if (entry_cannot_unwind(entry)) return NO_UNWINDING;
  return entry->extab ? (uintptr_t)entry->extab << 1 : (uint64_t)entry->how << 1 | 1;
}

Borders arm_borders_of(const Program *program, const Code *code) {
  if (!code->shared)
    return (Borders){way_to_unwind(arm_entry_at(program->link, code->section, 0)),
                     way_to_unwind(arm_entry_at(program->link, code->section, code->input_size)),
                     false};
  const UnwindEntry *entry = arm_body_entry(program, code);
  Borders borders = {0};
  if (entry) borders.first_way = borders.last_way = way_to_unwind(entry);
  FOR_EACH_REF (const Insn *insn, code->insns)
    borders.ends_in_data |= insn_kind_is(insn, KIND_LOAD);
  return borders;
}

static bool mark_start(const Code *code, uint64_t offset, bool is_landing_pad) {
  Insn *insn = code_insn_at(code, offset);
  if (!insn || insn->offset != offset) return false;
  insn_add_labels(insn, (InsnPlace){.is_entered = is_landing_pad, .is_boundary = true});
  return true;
}

static bool has_call(const Code *code, uint64_t start, uint64_t size) {
  const Insn *end = code->insns.items + code->insns.count;
  for (const Insn *insn = code_insn_at(code, start);
       insn && insn < end && insn->offset < start + size; insn++)
    if (insn_is_call(insn)) return true;
  return false;
}

static const char *scan_entry(const Code *code, const UnwindEntry *entry) {
  if (!mark_start(code, entry->offset, false)) return "has unwind data for no instruction";
  if (!entry->extab) return NULL;
  if (entry->extab->kind == EXTAB_UNKNOWN) return "has an exception table of an unknown kind";
  FOR_EACH_REF (const CallSite *site, entry->extab->call_sites) {
    if (!site->landing_pad) continue;
    if (!mark_start(code, entry->offset + site->landing_pad, true))
      return "has a landing pad where no instruction starts";
    code_insn_at(code, entry->offset + site->landing_pad)->operand |= MARK_LANDING_PAD;
    if (site->length && !has_call(code, entry->offset + site->start, site->length))
      return "catches exceptions from instructions other than calls";
  }
  return NULL;
}

const char *scan_unwinding(Scan *scan) {
  arm_read_extabs(scan->link);
  UnwindEntries entries = arm_entries_of(scan->link, scan->section);
  if (!entries.count) return NULL;
  FOR_EACH_REF (const UnwindEntry *entry, entries) {
    const char *problem = scan_entry(scan->code, entry);
    if (problem) return problem;
  }
  if (arm_rewriting(scan->program)->unwind_classes.count + scan->code->insns.count >=
      EH_FRAME_CLASS)
    return "has more ways to unwind than can be numbered";
  FOR_EACH_IN_CODE (Insn *insn, scan->code)
    if (insn_is_call(insn))
      insn->unwind_class =
          unwind_class_of(scan->program, arm_entry_at(scan->link, scan->section, insn->offset));
  return NULL;
}

uint64_t arm_unwind_identity(Program *program, const Section *section) {
  arm_read_extabs(program->link);
  UnwindEntries entries = arm_entries_of(program->link, section);
  Buffer key = {.arena = program->link->arena};
  FOR_EACH_REF (const UnwindEntry *entry, entries) {
    const Extab *extab = entry->extab;
    if (!key.size && entry_cannot_unwind(entry)) continue;
    put_le(&key, 4, entry->offset);
    put_le(&key, 4, extab ? 0 : entry->how);
    put_le(&key, 8, (uintptr_t)(extab && extab->first_equal ? extab->first_equal : extab));
  }
  return key.size ? arm_number_for(program, key.data, key.size) : 0;
}

// A bl within a function is a jump, unless something there can return from it. For that it would
// have to read lr, which compiled code does only in its first block.
static bool may_have_subroutines(const Function *function) {
  bool is_first_block = true, reads_lr_later = false, has_far_jump = false;
  FOR_EACH_INSN (insn, function) {
    if (insn->flow == FLOW_PADDING || insn->flow == FLOW_DATA) continue;
    is_first_block &= insn == function->first || !(insn->operand & MARK_TARGETED);
    Registers reads = insn->flow == FLOW_JUMP ? insn->reads : insn_decode(insn).reads;
    reads_lr_later |= !is_first_block && reads & REGISTER_LR;
    has_far_jump |= insn_kind(insn) == KIND_FAR_JUMP;
  }
  return has_far_jump && reads_lr_later;
}

// Code that switches unwind_classes loads lr for whatever it goes on to, not for itself.
static void follow_link(Insn *setter) {
  const Function *function = setter->function;
  Insn *insn = setter + 1;
  for (ptrdiff_t left = function->last - function->first; left && insn < function->last; left--) {
    if (insn->flow == FLOW_RETURN) insn->reads |= REGISTER_LR;
    if ((insn->reads | insn->writes) & REGISTER_LR) return;
    if (insn_continues(insn)) insn++;
    else if (insn->target && insn->target->function == function) insn = insn->target;
    else return;
  }
}

// Code that restores the flags does so for whatever it returns to.
static void follow_flags(Function *function) {
  bool sets_flags = false;
  FOR_EACH_INSN (insn, function)
    sets_flags |= insn->flow == FLOW_NEXT && insn->limits.is_unshared &&
                  (insn_decode(insn).code & 0xfff0f3f8) == 0xf3808000; // msr apsr, rn
  if (sets_flags) __atomic_fetch_or(&function->live_at_return, THUMB_FLAGS, __ATOMIC_RELAXED);
}

// Compilers make tail calls with bx, and keep `mov pc` for the cases of a switch.
static bool is_compiled_switch(const Insn *insn) {
  const Function *function = insn->function;
  return insn->flow == FLOW_JUMP_INDIRECT && (insn->key & ~(uint64_t)0x78) == 0x4687 &&
         function->has_cases && function->code->is_compiled && !function->frozen;
}

// On ARMv6-M a jump to shared code may need a veneer, and that needs a stack. Code that uses none
// may have none.
static void keep_stackless(const Function *function) {
  if (function->code->variant & ARM_HAS_MOVW) return;
  FOR_EACH_INSN (insn, function)
    if (insn->effects.uses_stack) return;
  FOR_EACH_INSN (insn, function) insn->limits.is_unshared = true;
}

// It has proved to be no tail call. But a bx may still be a return, and one of several jumps may be
// inline assembly that starts another program.
static void widen_switch(Insn *insn, size_t switches) {
  Thumb thumb = insn_decode(insn);
  if (thumb.op != OP_JUMP_REGISTER) return;
  if (insn->size == 2) insn->reads = thumb.reads | (insn->key >= THUMB_BX ? REGISTER_LR - 1 : 0);
  if (switches > 1) insn->reads |= ARGUMENT_REGISTERS;
}

static void inspect_function(Function *function) {
  keep_stackless(function);
  follow_flags(function);
  arm_limit_renaming(function);
  if (function->symbol && starts_with(function->symbol->name, "__gnu_thumb1_case_"))
    function_freeze(function, "reads a table at its return address");
  size_t switches = function_count_switches(function);
  bool has_far_jump = false;
  FOR_EACH_INSN (insn, function) {
    if (insn->flow == FLOW_PADDING) continue;
    if (insn->flow == FLOW_NEXT && insn->writes & REGISTER_LR) follow_link(insn);
    if (is_compiled_switch(insn)) insn->flow = FLOW_SWITCH;
    if (insn->flow == FLOW_SWITCH) widen_switch(insn, switches);
    if (insn->operand & MARK_TIGHT)
      function_freeze(function, "has a branch or load at the limit of its reach");
    has_far_jump |= insn_kind(insn) == KIND_FAR_JUMP;
  }
  if (!has_far_jump) return;
  if (may_have_subroutines(function)) function_freeze(function, "calls a part of itself");
  for (Insn *insn = function->first; function->frozen && insn < function->last; insn++) {
    if (insn->flow != FLOW_JUMP || insn_kind(insn) != KIND_FAR_JUMP) continue;
    insn->effects.is_conditional = true;
    insn->reads = ALL_REGISTERS;
  }
}

static void inspect_code(void *context, Code *code, Worker *worker) {
  (void)context, (void)worker;
  arm_find_own_hazards(code);
  FOR_EACH_REF (Function *function, code->functions) inspect_function(function);
}

void arm_inspect(Program *program) {
  arm_prepare_operands(program);
  arm_check_addresses(program);
  each_code(program, NULL, inspect_code, NULL);
}
