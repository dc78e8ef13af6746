// Checks where a scanned section's references lead, and that they will still reach.
//
// A cbz, a 16-bit literal load or a table's entry has no longer form to fall back on. No pass makes
// code longer, but padding can grow: when two bytes go before a literal that needed no padding, two
// come back, and a load between the two places is then farther from its literal. So this file sums
// the worst growth along the section, and checks each reference against that.
//
// A reference without room gets MARK_TIGHT, which keeps its function as it is. If it leads into
// another function, the whole section has to stay. The marks of branch targets are set here too,
// since they tell which no-ops can run and which are only padding.
#include "arch/arm/rewrite/rewrite.h"

enum { FARTHEST_MOVE = 256 }; // Reordering moves an instruction by no more bytes than this.

static bool is_local(const Scan *scan, const Insn *insn) {
  return insn->ref.symbol == scan->code->self;
}

static bool mark_target(const Scan *scan, uint64_t offset, bool is_case) {
  Insn *target = code_insn_at(scan->code, offset);
  if (!target || target->offset != offset || target->flow == FLOW_DATA ||
      target->flow == FLOW_PADDING || target->operand & MARK_IN_IT)
    return false;
  target->operand |= MARK_TARGETED;
  if (is_case) target->place.is_entered = target->place.is_boundary = true;
  return true;
}

static const CaseTable *table_of(const Scan *scan, const Insn *insn) {
  return arm_rewriting(scan->program)->tables.items[insn_index(insn)];
}

static bool mark_targets(const Scan *scan, const Insn *insn) {
  if (insn->flow == FLOW_JUMP || insn->flow == FLOW_CALL)
    return !is_local(scan, insn) || mark_target(scan, insn->ref.addend, false);
  if (insn->flow != FLOW_DATA) return true;
  if (insn_kind(insn) == KIND_CASE_LABEL)
    return mark_target(scan, (insn->ref.symbol->value + insn->ref.addend) & ~(uint64_t)1, true);
  if (insn_kind(insn) == KIND_TABLE)
    FOR_EACH (uint32_t target, table_of(scan, insn)->targets)
      if (!scan_in_one_function(scan, insn->offset, target) || !mark_target(scan, target, true))
        return false;
  return true;
}

static bool is_nop(const Insn *insn) {
  return insn->flow == FLOW_NEXT && !(insn->operand & MARK_TARGETED) && !insn->place.is_entered &&
         insn->key <= UINT32_MAX && thumb_is_nop((uint32_t)insn->key);
}

// A no-op that can run may be there for its time. After a call that is followed by no more code,
// it cannot.
static void find_padding(const Scan *scan) {
  const InsnList *insns = &scan->code->insns;
  for (size_t i = 1; i < insns->count; i++) {
    const Insn *before = &insns->items[i - 1];
    size_t end = i;
    while (end < insns->count && is_nop(&insns->items[end])) end++;
    bool ends_code = end < insns->count && insns->items[end].flow == FLOW_DATA;
    bool is_idle = !insn_continues(before) || before->flow == FLOW_PADDING ||
                   (ends_code && insn_is_call(before) && !before->effects.is_conditional);
    for (; is_idle && i < end; i++) {
      insns->items[i].flow = FLOW_PADDING;
      insns->items[i].operand = 2;
    }
    i = MAX(i, end);
  }
}

// Zeros that control would run into, or that follow a trap, are there for a callee or a handler.
static void find_inline_arguments(const Scan *scan) {
  const InsnList *insns = &scan->code->insns;
  for (size_t i = 1; i < insns->count; i++) {
    Insn *insn = &insns->items[i];
    const Insn *before = insn - 1, *after = i + 1 < insns->count ? insn + 1 : NULL;
    if (insn->flow != FLOW_PADDING || before->flow == FLOW_PADDING) continue;
    bool precedes_code = after && after->flow != FLOW_DATA &&
                         scan_in_one_function(scan, before->offset, after->offset);
    bool is_covered = scan_next_bound(scan, before->offset) > insn->offset;
    if ((precedes_code && insn_continues(before)) ||
        (is_covered && before->reads == ALL_REGISTERS && !load16(insn->bytes))) {
      insn->flow = FLOW_DATA;
      insn->operand = KIND_BLOB;
      insn->effects.may_be_fill = true;
    }
  }
}

// Gives, for each instruction, how much all the padding up to it could grow.
static uint32_t *possible_growth(const Scan *scan) {
  const InsnList *insns = &scan->code->insns;
  uint32_t *growth = NEW_ARRAY(scan->arena, uint32_t, insns->count);
  uint32_t bound = scan_next_bound(scan, 0);
  for (size_t i = 1; i < insns->count; i++) {
    const Insn *insn = &insns->items[i], *before = insn - 1;
    bool is_aligned = insn->flow == FLOW_DATA && insn_kind(insn) != KIND_TABLE;
    bool has_padding = before->flow == FLOW_PADDING ||
                       (before->flow == FLOW_DATA && insn_kind(before) != KIND_TABLE);
    growth[i] = growth[i - 1];
    if (insn->offset >= bound) growth[i] += (uint32_t)MIN(scan->section->alignment, 1 << 16);
    else if (is_aligned && !has_padding) growth[i] += 2;
    if (insn->offset >= bound) bound = scan_next_bound(scan, insn->offset);
  }
  return growth;
}

// Gives the distance from the instruction's start to the target if all padding between them grows.
static int64_t worst_distance(const Scan *scan, const uint32_t *growth, const Insn *insn,
                              uint32_t target) {
  const Insn *first = scan->code->insns.items;
  return (int64_t)target - insn->offset + growth[code_insn_at(scan->code, target) - first] -
         growth[insn - first];
}

static bool branch_has_room(uint32_t code, int64_t distance) {
  return thumb_branch_reaches(thumb_branch_form(code), distance - THUMB_PC_BIAS);
}

// The load may come to lie on either halfword of a word, but its literal stays aligned.
static bool load_has_room(uint32_t code, int64_t distance) {
  uint64_t from = 1 << 24;
  return thumb_load_reaches(code, from + (uint64_t)(-distance & 3),
                            from + (uint64_t)((-distance & 3) + distance), 0);
}

static bool table_has_room(const Scan *scan, const uint32_t *growth, const Insn *insn) {
  const CaseTable *table = table_of(scan, insn);
  FOR_EACH (uint32_t target, table->targets)
    if (!fits_signed(worst_distance(scan, growth, insn, target) / 2,
                     table->width * 8U + !table->is_signed))
      return false;
  return true;
}

// A function without room can be left as it is. A reference between two has nothing to help it.
static bool check_room(const Scan *scan, const uint32_t *growth, Insn *insn) {
  Kind kind = insn->flow == FLOW_PADDING ? KIND_PLAIN : insn_kind(insn);
  if (kind == KIND_TABLE && !table_has_room(scan, growth, insn)) insn->operand |= MARK_TIGHT;
  bool is_load = kind == KIND_LOAD || kind == KIND_NEARBY;
  if (!is_load && !(kind == KIND_BRANCH && is_local(scan, insn))) return true;
  uint32_t target = kind == KIND_LOAD
                        ? arm_rewriting(scan->program)->literals.items[insn_index(insn)]->offset
                        : (uint32_t)insn->ref.addend;
  uint32_t code = insn_code(insn);
  int64_t distance = worst_distance(scan, growth, insn, target);
  if (is_load && !load_has_room(code, distance + (distance < 0 ? -FARTHEST_MOVE : FARTHEST_MOVE)))
    insn->operand |= MARK_STAYS;
  if ((is_load ? load_has_room : branch_has_room)(code, distance)) return true;
  insn->operand |= MARK_TIGHT;
  return scan_in_one_function(scan, insn->offset, target);
}

const char *arm_scan_flow(Arena *scratch, Code *code) {
  Scan *scan = code->decoding;
  scan->arena = scratch;
  FOR_EACH_IN_CODE (const Insn *insn, scan->code)
    if (!mark_targets(scan, insn)) return "branches to where no instruction starts";
  FOR_EACH (const Symbol *symbol, scan->code->symbols)
    if (symbol->type == STT_FUNC || symbol->binding != STB_LOCAL)
      mark_target(scan, symbol->value, 0);
  find_inline_arguments(scan);
  find_padding(scan);
  const uint32_t *growth = possible_growth(scan);
  FOR_EACH_IN_CODE (Insn *insn, scan->code)
    if (!check_room(scan, growth, insn)) return "has a branch or load at the limit of its reach";
  return NULL;
}
