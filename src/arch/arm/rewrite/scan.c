// Decodes a section's instructions. Mapping symbols say where its data lies.
#include "arch/arm/isa/thumb.h"
#include "arch/arm/rewrite/rewrite.h"
#include "base/text.h"

static size_t bounds_up_to(const Scan *scan, uint32_t offset) {
  size_t at = 0;
  SKIP_WHILE(at, scan->bounds.count, scan->bounds.items[at] <= offset);
  return at;
}

bool scan_in_one_function(const Scan *scan, uint32_t a, uint32_t b) {
  return bounds_up_to(scan, a) == bounds_up_to(scan, b);
}

uint32_t scan_next_bound(const Scan *scan, uint32_t offset) {
  size_t next = bounds_up_to(scan, offset);
  return next < scan->bounds.count ? scan->bounds.items[next] : scan->section->size;
}

static int compare_offsets(const void *a, const void *b) {
  return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void find_bounds(Scan *scan) {
  uint64_t size = scan->section->size;
  FOR_EACH (const Symbol *symbol, scan->code->symbols) {
    if (symbol->type != STT_FUNC || symbol->value >= size) continue;
    VEC_PUSH(scan->arena, scan->bounds, (uint32_t)symbol->value);
    VEC_PUSH(scan->arena, scan->bounds, (uint32_t)MIN(symbol->value + symbol->size, size));
  }
  VEC_SORT(scan->bounds, compare_offsets);
}

bool scan_reloc_in(const Scan *scan, uint32_t offset, uint32_t size, const Reloc **found) {
  const RelocList *relocs = &scan->section->relocs;
  *found = NULL;
  for (size_t i = section_next_reloc(scan->section, offset, scan->last_reloc);
       i < relocs->count && relocs->items[i].offset < offset + size; i++) {
    const Reloc *reloc = &relocs->items[i];
    if (!arm_reloc_types[reloc->type].size) continue;
    if (*found || reloc->offset != offset || arm_reloc_types[reloc->type].size != size)
      return false;
    *found = reloc;
  }
  return true;
}

bool arm_is_movable(const Link *link, uint32_t type) {
  switch (arm_actual_type(link, type)) {
  case R_ARM_ABS32:
  case R_ARM_TLS_LE32:
  case R_ARM_SBREL32:
  case R_ARM_GOT_BREL:
  case R_ARM_THM_MOVW_ABS_NC:
  case R_ARM_THM_MOVT_ABS:
  case R_ARM_THM_MOVW_BREL_NC:
  case R_ARM_THM_MOVT_BREL: return true;
  default: return type >= R_ARM_THM_ALU_ABS_G0_NC && type <= R_ARM_THM_ALU_ABS_G3;
  }
}

static void claim(Scan *scan, Kind kind, uint32_t offset, uint32_t size, CaseTable *table) {
  VEC_PUSH(scan->arena, scan->claims, (Claim){offset, size, scan->code->insns.count, kind, table});
}

static void start_table(Scan *scan, Insn *insn, CaseTable shape) {
  CaseTable *table = arena_copy(scan->arena, &shape, sizeof shape);
  claim(scan, KIND_TABLE, insn->offset + insn->size, 0, table);
  insn->flow = FLOW_SWITCH;
  insn->limits.is_glued = insn->limits.is_unshared = true;
}

// These helpers jump by a table that they find at their return address.
static bool scan_case_helper(Scan *scan, Insn *insn) {
  static const char prefix[] = "__gnu_thumb1_case_";
  const char *name = insn->ref.symbol->name;
  if (!starts_with(name, prefix) || strlen(name) != strlen(prefix) + strlen("uqi")) return false;
  name += strlen(prefix);
  start_table(scan, insn, (CaseTable){name[1] == 'h' ? 2 : 1, .is_signed = name[0] == 's'});
  insn->reads |= thumb_register(0) | thumb_register(THUMB_IP);
  insn->writes |= thumb_register(THUMB_IP); // as a veneer might
  return true;
}

// clang's stand-in for tbb and tbh: `add rn, pc; ldrb rn, [rn, #4]; lsls rn, #1; add pc, rn`.
static bool scan_inline_switch(Scan *scan, Insn *insn, uint32_t end) {
  enum { SIZE = 8, LDRB = 0x7900, LDRH = 0x8880 };
  const uint8_t *bytes = insn->bytes;
  uint32_t rn = bytes[0] & 7U, twice = rn << 3 | rn;
  if (load16(bytes) != (0x4478 | rn) || end - insn->offset != SIZE) return false;
  uint32_t load = load16(bytes + 2) ^ twice;
  const Reloc *reloc;
  if ((load != LDRB && load != LDRH) || load16(bytes + 4) != (0x40 | twice) ||
      load16(bytes + 6) != (0x4487 | rn << 3) || !scan_reloc_in(scan, insn->offset, SIZE, &reloc))
    return false;
  insn->size = insn->cost = SIZE;
  insn->reads = thumb_register(rn);
  insn->writes = thumb_register(rn) | THUMB_NZ | THUMB_C;
  start_table(scan, insn, (CaseTable){load == LDRB ? 1 : 2, .origin = 2});
  return true;
}

static const char *scan_branch(Scan *scan, Insn *insn, const Thumb *thumb) {
  uint32_t target = insn->offset + THUMB_PC_BIAS + (uint32_t)thumb->offset;
  bool is_call = thumb->op == OP_CALL, is_local = !insn->ref.symbol;
  uint32_t type = is_call                            ? R_ARM_THM_CALL
                  : thumb->condition == THUMB_ALWAYS ? R_ARM_THM_JUMP24
                                                     : R_ARM_THM_JUMP19;
  if (is_local) insn->ref = code_local_ref(scan->code, insn, target);
  else if (insn->ref.type != type) return "has a short branch to another section";
  if (is_local && target >= scan->section->size) return "branches out of its section";

  bool stays = is_local && scan_in_one_function(scan, insn->offset, target);
  bool is_far_jump = is_call && stays && scan_in_one_function(scan, target - 2, target) && target;
  insn_set_kind(insn, is_far_jump ? KIND_FAR_JUMP : is_call ? KIND_CALL : KIND_BRANCH, 0);
  insn->flow = is_call && !is_far_jump ? FLOW_CALL : FLOW_JUMP;
  insn->key = thumb->op == OP_BRANCH_IF_ZERO ? thumb_with_offset6(thumb->code, 0)
              : is_call                      ? THUMB_BL
                                             : THUMB_B_COND | (uint32_t)thumb->condition << 8;
  if (thumb->op == OP_BRANCH_IF_ZERO || thumb->condition != THUMB_ALWAYS)
    insn->effects.is_conditional = true;
  if (is_call && !is_local && scan_case_helper(scan, insn)) return NULL;
  if (is_call || stays) return NULL;
  insn->reads |= REGISTER_LR; // a tail call
  // A short one to a neighbour would not reach from a shared body.
  if (insn->size == 2) insn->limits.is_unshared = true;
  else insn->near_cost = 2;
  if (insn->size == 4)
    insn->reach = thumb->condition == THUMB_ALWAYS ? SHORT_JUMP_REACH : SHORT_BRANCH_REACH;
  return NULL;
}

// GCC loads a 64-bit constant with `adr rn, literal; ldrd rt, rt2, [rn]`, which overwrites rn.
static bool addresses_double(const Scan *scan, const Insn *insn, const Thumb *adr) {
  uint32_t next = insn->offset + insn->size;
  if (!range_fits(next, 4, scan->section->size)) return false;
  Thumb load = thumb_decode((Bytes){scan->section->data + next, 4}, false);
  return (load.code & 0xfff000ff) == 0xe9d00000 && load.reads == adr->writes &&
         load.writes & adr->writes;
}

static void scan_nearby(Scan *scan, Insn *insn, const Thumb *thumb) {
  uint32_t target = (uint32_t)thumb_literal_base(insn->offset) + (uint32_t)thumb->offset;
  uint32_t size = thumb->op == OP_ADDRESS && addresses_double(scan, insn, thumb) ? 8 : thumb->width;
  // Until the data shows that it is a literal.
  insn_set_kind(insn, KIND_NEARBY, 0);
  insn->ref = code_local_ref(scan->code, insn, target);
  insn->effects.is_key_only = insn->limits.is_unshared = true;
  bool is_own = scan_in_one_function(scan, insn->offset, target);
  bool is_literal = is_own && size >= 4 && target % 4 == 0;
  claim(scan,
        is_literal        ? KIND_LITERAL
        : is_own && !size ? KIND_CASE_LABEL
                          : KIND_BLOB,
        target, is_literal ? size : 0, NULL);
}

// ARMv6-M returns from a function with variable arguments by `pop {rn}; add sp, #n; bx rn`.
static bool is_popped(const Scan *scan, const Thumb *jump) {
  const InsnList *insns = &scan->code->insns;
  if (scan->code->variant & ARM_HAS_THUMB2 || insns->count < 2 || jump->reads > 0xff) return false;
  return insns->items[insns->count - 2].key == (0xbc00 | jump->reads) &&
         (VEC_LAST(*insns).key & ~(uint64_t)0x7f) == 0xb000;
}

// `adr rn, table; ldr pc, [rn, rm, lsl #2]`
static bool follows_table_address(const Scan *scan, const Thumb *jump) {
  if (!scan->claims.count || (jump->code & 0xfff0fff0) != 0xf850f020) return false;
  const Claim *last = &VEC_LAST(scan->claims);
  return last->kind == KIND_CASE_LABEL && last->user + 1 == scan->code->insns.count &&
         VEC_LAST(scan->code->insns).writes == thumb_register(bits(jump->code, 19, 16));
}

static const char *scan_operation(Scan *scan, Insn *insn, const Thumb *thumb) {
  switch (thumb->op) {
  case OP_UNKNOWN: return "has an unknown instruction, or computes with the PC";
  case OP_BRANCH:
  case OP_BRANCH_IF_ZERO:
  case OP_CALL: return scan_branch(scan, insn, thumb);
  case OP_LITERAL:
  case OP_ADDRESS: scan_nearby(scan, insn, thumb); break;
  case OP_TABLE_BRANCH: start_table(scan, insn, (CaseTable){.width = thumb->width}); break;
  case OP_CALL_REGISTER: insn->flow = FLOW_CALL_INDIRECT; break;
  case OP_RETURN: insn->flow = FLOW_RETURN; break;
  case OP_JUMP_REGISTER:
    insn->flow = is_popped(scan, thumb)               ? FLOW_RETURN
                 : follows_table_address(scan, thumb) ? FLOW_SWITCH
                                                      : FLOW_JUMP_INDIRECT;
    if (insn->flow == FLOW_JUMP_INDIRECT) insn->reads |= REGISTER_LR;
    if (insn->flow == FLOW_SWITCH) insn->limits.is_unshared = true;
    break;
  case OP_TRAP:
  case OP_EXCEPTION:
    insn->flow = thumb->op == OP_TRAP ? FLOW_STOP : FLOW_NEXT;
    insn->reads = ALL_REGISTERS;
    insn->limits.is_unshared = insn->effects.stores = true;
    break;
  case OP_SYSTEM:
  case OP_LOAD_EXCLUSIVE:
  case OP_STORE_EXCLUSIVE: insn->limits.is_unshared = insn->effects.stores = true; break;
  case OP_NOP: insn->limits.is_unshared = true; break; // it may be there for its time
  case OP_IT: insn->limits.is_glued = true; break;
  case OP_PLAIN: break;
  }
  return NULL;
}

// Or subtracts one.
static bool adds_a_constant(uint32_t code) {
  if (code <= UINT16_MAX) return code >> 12 == 3 || code >> 10 == 7;
  return (code & 0xfbe08000) == 0xf1000000 || (code & 0xfbe08000) == 0xf1a00000;
}

static const char *scan_instruction(Scan *scan, Insn *insn, const Thumb *thumb) {
  const Reloc *reloc;
  if (!scan_reloc_in(scan, insn->offset, insn->size, &reloc)) return "has a misplaced relocation";
  if (reloc && arm_is_tls_descriptor(reloc->type)) return "uses a TLS descriptor";
  bool is_branch = thumb->op == OP_BRANCH || thumb->op == OP_CALL;
  if (reloc && !is_branch) {
    if (thumb->op != OP_PLAIN || !arm_is_movable(scan->link, reloc->type))
      return "computes with the PC";
    insn->key = insn->size == 2 ? thumb->code & 0xff00 : thumb_with_immediate16(thumb->code, 0);
    insn->key |= (uint64_t)reloc->type << 40;
  }
  if (reloc) insn->ref = *reloc;
  Registers sp = thumb_register(THUMB_SP);
  if (!insn->key) insn->effects.may_be_fill = true;
  if (adds_a_constant(thumb->code)) insn->effects.steps = true;
  if (thumb->loads) insn->effects.loads = true;
  if (thumb->has_effects) insn->effects.stores = true;
  if (thumb->reads & sp) insn->effects.uses_stack = true;
  if (thumb->reads & REGISTER_LR && thumb->stack_change < 0) insn->effects.saves_link = true;
  return scan_operation(scan, insn, thumb);
}

static void make_conditional(Insn *insn, uint32_t condition_flags, bool is_last) {
  insn->operand |= MARK_IN_IT;
  insn->key |= 1ULL << 32;
  insn->reads |= insn->writes | condition_flags;
  insn->effects.is_conditional = true;
  insn->limits.is_glued |= !is_last;
  if (insn_is_call(insn) || insn->stack_change) insn->limits.is_unshared = true;
}

static const char *scan_code(Scan *scan, uint32_t at, uint32_t end) {
  const uint8_t *data = scan->section->data;
  unsigned left_in_it = 0;
  uint32_t condition_flags = 0;
  if ((at | end) % 2) return "has code at an odd offset";
  while (at < end) {
    Thumb thumb = thumb_decode((Bytes){data + at, end - at}, left_in_it);
    Insn insn = {.offset = at,
                 .size = thumb.size,
                 .key = thumb.code,
                 .reads = thumb.reads,
                 .writes = thumb.writes,
                 .stack_change = thumb.stack_change,
                 .cost = thumb.size,
                 .link = THUMB_LR,
                 .bytes = data + at};
    const char *problem =
        scan_inline_switch(scan, &insn, end) ? NULL : scan_instruction(scan, &insn, &thumb);
    if (problem) return problem;
    if (left_in_it) {
      if (thumb.op == OP_IT || insn.effects.is_conditional ||
          (insn.flow != FLOW_NEXT && left_in_it > 1))
        return "has a malformed IT block";
      make_conditional(&insn, condition_flags, --left_in_it == 0);
    } else if (thumb.op == OP_IT) {
      left_in_it = thumb.width;
      condition_flags = thumb.reads;
    }
    VEC_PUSH(scan->arena, scan->code->insns, insn);
    at += insn.size;
  }
  return left_in_it ? "has a malformed IT block" : NULL;
}

static const char *scan_span(Scan *scan, int kind, uint32_t start, uint32_t end) {
  if (start == end) return NULL;
  if (kind == 't') return scan_code(scan, start, end);
  if (kind != 'd') return "has no mapping symbols to tell code from data";
  VEC_PUSH(scan->arena, scan->code->insns,
           (Insn){.offset = start, .size = end - start, .flow = FLOW_DATA});
  return NULL;
}

static const char *scan_spans(Scan *scan) {
  int kind = 0;
  uint32_t start = 0, size = scan->section->size;
  FOR_EACH (const Symbol *symbol, scan->code->symbols) {
    int next = arm_mapping_kind(symbol);
    if (!next || next == kind || symbol->value >= size) continue;
    // The GNU assembler may mark data only from where it first fills some.
    if (!kind && next == 'd') {
      kind = next;
      continue;
    }
    const char *problem = scan_span(scan, kind, start, (uint32_t)symbol->value);
    if (problem) return problem;
    kind = next;
    start = (uint32_t)symbol->value;
  }
  return scan_span(scan, kind, start, size);
}

// A taken branch may cost an exclusive access its reservation.
static void keep_exclusive_runs(const Code *code) {
  bool is_open = false;
  FOR_EACH_IN_CODE (Insn *insn, code) {
    if (insn->flow == FLOW_DATA || (!is_open && !insn->limits.is_unshared)) continue;
    ThumbOp op = insn->limits.is_unshared ? insn_decode(insn).op : OP_PLAIN;
    if (is_open) insn->limits.is_unshared = true;
    is_open = op == OP_LOAD_EXCLUSIVE || (is_open && op != OP_STORE_EXCLUSIVE);
  }
}

// A literal mostly counts as two, so this is seldom too few.
static size_t count_instructions(const Section *section) {
  size_t count = 1;
  for (uint32_t at = 0; at + 1 < section->size; count++)
    at += thumb_is_wide(load16(section->data + at)) ? 4 : 2;
  return count;
}

const char *arm_scan_code(const Program *program, Arena *arena, Code *code) {
  Link *link = program->link;
  Scan *scan = code->decoding = NEW(arena, Scan);
  *scan = (Scan){.link = link,
                 .arena = arena,
                 .code = code,
                 .section = code->section,
                 .last_reloc = NEW(arena, size_t)};
  code->variant = arm_features(link, code->section) | (code->section->flags & SHF_ARM_PURECODE);
  if (code->variant & ARM_SHORT_CALLS) return "is not for Cortex-M";
  find_bounds(scan);
  size_t count = count_instructions(code->section);
  VEC_RESERVE(arena, code->insns, count);
  const char *problem = scan_spans(scan);
  if (problem) return problem;
  FOR_EACH_REF (const Claim *each, scan->claims)
    if (each->kind != KIND_TABLE && code->section->alignment < 4)
      return "has literals, but is not aligned for them";
  return NULL;
}

const char *arm_scan_rest(Program *program, Code *code) {
  Scan *scan = code->decoding;
  scan->program = program;
  scan->arena = program->link->arena;
  const char *problem = scan_data(scan);
  if (problem) return problem;
  keep_exclusive_runs(code);
  return scan_unwinding(scan);
}
