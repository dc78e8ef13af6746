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
  Section *before, *after; // in its pattern
  bool leads_on, is_led_into;
} CodePiece;

typedef struct Adjoiner {
  Program *program;
  Arena arena;
  CodePiece *pieces; // by section id
} Adjoiner;

static CodePiece *piece_of(const Adjoiner *adjoiner, const Code *code) {
  return &adjoiner->pieces[code->id];
}

static void add_ties(Adjoiner *adjoiner, const Code *code, const Exit *exit) {
  const Code *callee = exit->code;
  uint32_t saving = exit_saving(exit, code);
  if (!saving) return;
  Tie tie = {callee, (int64_t)code_estimate_offset(callee, exit->target_offset) - exit->end,
             exit->reach - exit->reach / 32, saving};
  VEC_PUSH(&adjoiner->arena, piece_of(adjoiner, code)->ties, tie);
  tie.other = code;
  tie.offset = -tie.offset;
  VEC_PUSH(&adjoiner->arena, piece_of(adjoiner, callee)->ties, tie);
}

static int64_t saving_at(const Adjoiner *adjoiner, const Code *code, uint64_t address) {
  int64_t saving = 0;
  FOR_EACH (Tie tie, piece_of(adjoiner, code)->ties) {
    int64_t distance = (int64_t)(tie.other->address - address) + tie.offset;
    if (MAX(distance, -distance) < tie.reach) saving += tie.saving;
  }
  return saving;
}

// Whether the section and the one after it, if any, may be parted.
static bool may_part_after(const Adjoiner *adjoiner, const Section *section) {
  const Code *before = code_of(adjoiner->program, section);
  if (!before || before->falls_through || section->keep || piece_of(adjoiner, before)->leads_on)
    return false;
  const Section *next = adjoiner->pieces[section->id].after;
  const Code *after = code_of(adjoiner->program, next);
  return !next || (after && !after->anchored);
}

static void chain(const Adjoiner *adjoiner, Section *before, Section *after) {
  if (before) adjoiner->pieces[before->id].after = after;
  if (after) adjoiner->pieces[after->id].before = before;
}

// Moves the code to just before or after its partner. A large one would push others out of reach,
// and one with very many ties would be weighed again for each.
static bool try_move(Adjoiner *adjoiner, Code *code, const Code *partner, bool goes_after) {
  enum { MAX_MOVED = 256, MAX_TIES = 1024 };
  const CodePiece *piece = piece_of(adjoiner, code);
  Section *place = goes_after ? partner->section : piece_of(adjoiner, partner)->before;
  if (place == piece->before || place == code->section) return true;
  uint64_t address = goes_after ? partner->address + partner->size : partner->address - code->size;
  if (code->anchored || code->size > MAX_MOVED || piece->ties.count > MAX_TIES ||
      !may_part_after(adjoiner, piece->before) || !may_part_after(adjoiner, code->section) ||
      !may_part_after(adjoiner, place) ||
      saving_at(adjoiner, code, address) < saving_at(adjoiner, code, code->address))
    return false;
  chain(adjoiner, piece->before, piece->after);
  chain(adjoiner, code->section, adjoiner->pieces[place->id].after);
  chain(adjoiner, place, code->section);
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
  FOR_EACH_CALLER (const Function *function, program->functions, fetch_called_codes)
    FOR_EACH_REF (const Exit *exit, function->exits) add_ties(&adjoiner, function->code, exit);
  FOR_EACH (const OutputSection *output, program->link->outputs)
    FOR_EACH (const Item *item, output->items)
      for (size_t i = 1; i < item->sections.count; i++)
        chain(&adjoiner, item->sections.items[i - 1], item->sections.items[i]);
  FOR_EACH (Code *code, program->codes) {
    Code *next = successor_of(program, code);
    if (!next || piece_of(&adjoiner, next)->is_led_into) continue;
    if (try_move(&adjoiner, next, code, true) || try_move(&adjoiner, code, next, false))
      piece_of(&adjoiner, code)->leads_on = piece_of(&adjoiner, next)->is_led_into = true;
  }
  // The first of a pattern has stayed.
  FOR_EACH (const OutputSection *output, program->link->outputs)
    FOR_EACH (const Item *item, output->items)
      for (size_t i = 1; i < item->sections.count; i++)
        item->sections.items[i] = adjoiner.pieces[item->sections.items[i - 1]->id].after;
  arena_release(&adjoiner.arena);
  estimate_layout(program);
}
