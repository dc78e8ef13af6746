// Estimates where code will be, so that the passes know which calls will have their short form.
#include "base/sort.h"
#include "rewrite/passes.h"

static uint64_t address_of(const void *section) { return ((const Section *)section)->address; }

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
      FOR_EACH (Section *section, body->item->sections) section->address = section->address * 2 + 1;
    }
    body->address = code->address * 2;
    VEC_PUSH(arena, body->item->sections, body);
  }
  FOR_EACH (Item *item, grown)
    sort_pointers((void **)item->sections.items, item->sections.count, address_of);
}

static uint8_t likely_cost(const Exit *exit, uint64_t address) {
  const Insn *insn = exit->insn;
  if (insn->near_cost == insn->cost || !exit->callee || !insn->reach) return insn->cost;
  uint64_t target = exit->callee->code->address + insn->target->offset;
  return MAX(address, target) - MIN(address, target) < insn->reach ? insn->near_cost : insn->cost;
}

static void measure(void *context, Code *code, Worker *worker) {
  (void)context, (void)worker;
  uint32_t size = code->opaque ? code->section->size : 0;
  FOR_EACH_REF (const Function *function, code->functions) {
    FOR_EACH_REF (Exit *exit, function->exits) {
      size += exit->gap;
      uint8_t cost = likely_cost(exit, code->address + size);
      if (exit->insn->likely_cost != cost) exit->insn->likely_cost = cost;
      exit->end = size += cost;
    }
    size += function->last_gap;
  }
  code->size = MAX(size, 1);
}

// Nothing is assumed about the distance between output sections.
static void place(Program *program) {
  uint64_t address = 0;
  FOR_EACH (const OutputSection *output, program->link->outputs) {
    address = align_up(address + (1ULL << 32), 1ULL << 32);
    if (!output_is_allocated(output)) continue;
    FOR_EACH (const Item *item, output->items)
      FOR_EACH_SECTION (Section *section, item->sections) {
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
    each_code(program, NULL, measure, NULL);
    place(program);
  }
}
