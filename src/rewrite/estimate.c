// Estimates where code will be, without the cost of a real layout.
//
// A section's size depends on which of its calls are short, which depends on the addresses. Each
// estimate takes one step towards that fixed point: it sizes the calls by the old addresses, and
// then places the sections by the new sizes. Only a function's exits can change their size here,
// and each knows the bytes before it, so no other instruction is read. A wrong estimate costs bytes
// at most, since the real layout sizes every call afresh.
#include "rewrite/estimate.h"
#include "base/sort.h"

static uint64_t address_of(const void *section) { return (*(Section *const *)section)->address; }

// Addresses are doubled for the sort, so that a body comes just before the section at its own.
static void list_new_bodies(Program *program) {
  Arena *arena = program->link->arena;
  ItemList grown = {0};
  FOR_EACH (Code *code, program->codes) {
    Section *body = code->section;
    if (!code->shared || code->size) continue;
    bool is_known = false;
    FOR_EACH (const Item *item, grown) is_known |= item == body->item;
    if (!is_known) {
      VEC_PUSH(arena, grown, body->item);
      FOR_EACH_SECTION (Section *section, body->item->sections)
        section->address = section->address * 2 + 1;
    }
    body->address = code->address * 2;
    VEC_PUSH(arena, body->item->sections, body);
  }
  FOR_EACH (Item *item, grown) VEC_RANK(item->sections, address_of);
}

static uint8_t likely_cost(const Exit *exit, uint64_t address) {
  if (exit->near_cost == exit->cost || !exit->code || !exit->reach) return exit->cost;
  uint64_t target = exit->code->address + exit->target_offset;
  return MAX(address, target) - MIN(address, target) < exit->reach ? exit->near_cost : exit->cost;
}

static void measure(Code *code) {
  uint32_t size = code->functions.count ? 0 : code->input_size;
  FOR_EACH_REF (const Function *function, code->functions) {
    if (each_at + FETCH_BATCH / 2 < code->functions.count)
      fetch(function[FETCH_BATCH / 2].exits.items);
    FOR_EACH_REF (Exit *exit, function->exits) {
      size += exit->gap;
      uint8_t cost = likely_cost(exit, code->address + size);
      if (exit->likely_cost != cost) exit->insn->likely_cost = exit->likely_cost = cost;
      exit->end = size += cost;
    }
    size += function->last_gap;
  }
  code->size = MAX(size, 1);
}

static void measure_codes(void *context, CodeList codes, Worker *worker) {
  (void)context, (void)worker;
  Function *firsts[FETCH_BATCH];
  FunctionList list = {firsts, .count = 0};
  FOR_EACH (const Code *code, codes)
    if (code->functions.count && list.count < FETCH_BATCH)
      firsts[list.count++] = code->functions.items;
  fetch_called_codes(&list, 0);
  FOR_EACH (Code *code, codes) measure(code);
}

// Nothing is assumed about the distance between output sections.
static void place(Program *program) {
  uint64_t address = 0;
  FOR_EACH (const OutputSection *output, program->link->outputs) {
    address = align_up(address + (1ULL << 32), 1ULL << 32);
    if (!output_is_allocated(output)) continue;
    FOR_EACH (const Item *item, output->items)
      FOR_EACH_PLACED (Section *section, program, item) {
        Code *code = code_of(program, section);
        section->address = address = align_up(address, section->alignment);
        if (code) code->address = address;
        address += code ? code->size : section->new_size;
      }
  }
}

void estimate_layout(Program *program) {
  bool is_first = program->codes.count && !program->codes.items[0]->size;
  list_new_bodies(program);
  for (int round = 0; round < (is_first ? 2 : 1); round++) {
    if (!is_first) place(program);
    each_few_codes(program, NULL, measure_codes, NULL);
    place(program);
  }
}
