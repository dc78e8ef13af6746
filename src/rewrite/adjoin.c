// Puts code that ends in a jump right before the jump's target, so that the jump takes no bytes.
//
// One of the two moves, and only if that costs no call its short form. Neither moves again.
#include "rewrite/passes.h"

typedef struct Tie {
  const Code *other;
  int64_t offset; // what to add to the other's address for this one's to be at no distance
  uint32_t reach, saving;
} Tie;

typedef struct CodePiece {
  VEC(Tie) ties;
  bool leads_on, is_led_into;
} CodePiece;

typedef struct Adjoiner {
  Program *program;
  Arena arena;
  CodePiece *pieces; // by section id
} Adjoiner;

static CodePiece *piece_of(const Adjoiner *adjoiner, const Code *code) {
  return &adjoiner->pieces[code->section->id];
}

static void find_ties(Adjoiner *adjoiner, const Code *code) {
  int64_t offset = 0;
  FOR_EACH_REF (const Insn *insn, code->insns) {
    offset += insn->flow == FLOW_DATA ? insn->size : insn->likely_cost;
    const Code *callee = insn->target ? insn->target->function->code : code;
    if (callee == code || !insn->reach || insn->near_cost >= insn->cost) continue;
    int64_t into = (int64_t)insn->target->offset * callee->size / callee->section->size;
    Tie tie = {callee, into - offset, insn->reach - insn->reach / 32,
               (uint32_t)(insn->cost - insn->near_cost)};
    VEC_PUSH(&adjoiner->arena, piece_of(adjoiner, code)->ties, tie);
    tie.other = code;
    tie.offset = -tie.offset;
    VEC_PUSH(&adjoiner->arena, piece_of(adjoiner, callee)->ties, tie);
  }
}

static int64_t saving_at(const Adjoiner *adjoiner, const Code *code, uint64_t address) {
  int64_t saving = 0;
  FOR_EACH (Tie tie, piece_of(adjoiner, code)->ties) {
    int64_t distance = (int64_t)(tie.other->address - address) + tie.offset;
    if (MAX(distance, -distance) < tie.reach) saving += tie.saving;
  }
  return saving;
}

static size_t index_of(const Section *section) {
  size_t index = 0;
  while (section->item->sections.items[index] != section) index++;
  return index;
}

// Whether the sections before this one and from it on may be parted.
static bool may_part(const Adjoiner *adjoiner, const SectionList *sections, size_t at) {
  const Code *before = at ? code_of(adjoiner->program, sections->items[at - 1]) : NULL;
  const Code *after = at < sections->count ? code_of(adjoiner->program, sections->items[at]) : NULL;
  return before && !before->falls_through && !before->section->keep &&
         !piece_of(adjoiner, before)->leads_on &&
         (at == sections->count || (after && !after->anchored));
}

// Moves the code to just before or after its partner. A large one would push others out of reach.
static bool try_move(Adjoiner *adjoiner, Code *code, const Code *partner, bool goes_after) {
  enum { MAX_MOVED = 256 };
  SectionList *sections = &code->section->item->sections;
  size_t from = index_of(code->section), to = index_of(partner->section) + goes_after;
  if (from == to || from + 1 == to) return true;
  uint64_t address = goes_after ? partner->address + partner->size : partner->address - code->size;
  if (code->anchored || code->size > MAX_MOVED || !may_part(adjoiner, sections, from) ||
      !may_part(adjoiner, sections, from + 1) || !may_part(adjoiner, sections, to) ||
      saving_at(adjoiner, code, address) < saving_at(adjoiner, code, code->address))
    return false;
  for (; from + 1 < to; from++) sections->items[from] = sections->items[from + 1];
  for (; from > to; from--) sections->items[from] = sections->items[from - 1];
  sections->items[from] = code->section;
  code->address = address;
  return true;
}

// The code at whose start this one's last jump arrives, or NULL.
static Code *successor_of(const Program *program, const Code *code) {
  const Insn *jump = code->insns.count > 1 ? &VEC_LAST(code->insns) : NULL;
  if (!jump || jump->flow != FLOW_JUMP || !jump->target ||
      jump->flags & (INSN_CONDITIONAL | INSN_FROZEN) || jump[-1].flags & INSN_GLUED)
    return NULL;
  Code *next = jump->target->function->code;
  const Item *item = code->section->item;
  return next != code && jump->target == next->insns.items && next->section->item == item &&
                 next->section->alignment <= code->alignment && !item->statement->pattern.keep &&
                 !item_is_sorted(program->link, item)
             ? next
             : NULL;
}

void adjoin_jumps(Program *program) {
  Adjoiner adjoiner = {.program = program};
  adjoiner.pieces = NEW_ARRAY(&adjoiner.arena, CodePiece, program->link->sections.count);
  FOR_EACH (const Code *code, program->codes) find_ties(&adjoiner, code);
  FOR_EACH (Code *code, program->codes) {
    Code *next = successor_of(program, code);
    if (!next || piece_of(&adjoiner, next)->is_led_into) continue;
    if (try_move(&adjoiner, next, code, true) || try_move(&adjoiner, code, next, false))
      piece_of(&adjoiner, code)->leads_on = piece_of(&adjoiner, next)->is_led_into = true;
  }
  arena_release(&adjoiner.arena);
  estimate_layout(program);
}
