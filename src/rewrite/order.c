// Orders the functions within each pattern so that more calls reach their short form.
//
// A first order comes from recursive bisection, which keeps together what has something in common:
// a call between them or, when code is to be shared, a callee or a sequence. It is then refined by
// moving single functions to where most of their own calls are in reach.
#include "base/text.h"
#include "rewrite/bisect.h"
#include "rewrite/repeats.h"

enum { REFINEMENTS = 12 };

// Sections that move as one. The first unit of a pattern holds all that must not move.
typedef struct Unit {
  SectionList sections;
  uint64_t address, size;
  uint64_t key; // to sort by
  VEC(struct Call *) calls;
  bool is_busy; // it or a neighbour moves in this step
} Unit;

typedef struct End {
  Unit *unit;      // NULL outside the pattern
  uint64_t offset; // in the unit, or else an address
} End;

typedef struct Call {
  End ends[2];
  uint32_t reach, saving;
} Call;

typedef struct Orderer {
  Program *program;
  Arena arena;
  End *places; // by section id
  VEC(Unit *) units;
  VEC(Call *) calls;
} Orderer;

static void anchor(const Program *program, Code *code, const Reloc *ref) {
  Code *other = code_of(program, ref->symbol->section);
  if (other && other != code) code->anchored = other->anchored = true;
}

// Code that is left alone cannot widen a short branch, so what that reaches has to stay close.
static void find_anchored(Program *program) {
  const Link *link = program->link;
  FOR_EACH (Code *code, program->codes) {
    const Section *section = code->section;
    code->anchored |= code->opaque || section->keep || !starts_with(section->name, ".text") ||
                      is_exempt(link, section);
    FOR_EACH_REF (const Reloc *reloc, section->relocs)
      if (code->opaque && program->rewriter->only_transfers(reloc->type))
        anchor(program, code, reloc);
    FOR_EACH_REF (const Insn *insn, code->insns)
      if (insn->flags & INSN_FROZEN && insn->reach && insn->near_cost == insn->cost &&
          insn->ref.symbol)
        anchor(program, code, &insn->ref);
  }
}

static void add_to_unit(Orderer *orderer, Unit *unit, Section *section) {
  const Code *code = code_of(orderer->program, section);
  orderer->places[section->id] = (End){unit, unit->size};
  unit->size += code ? code->size : section->new_size;
  VEC_PUSH(&orderer->arena, unit->sections, section);
}

// A script may count on the first section being first, as the reset code often has to be.
static void make_units(Orderer *orderer, const Item *item) {
  Unit *fixed = NEW(&orderer->arena, Unit);
  fixed->address = item->sections.items[0]->address;
  VEC_PUSH(&orderer->arena, orderer->units, fixed);
  for (size_t first = 0, end; first < item->sections.count; first = end) {
    bool stays = !first, goes_on = true;
    for (end = first; goes_on && end < item->sections.count; end++) {
      const Section *section = item->sections.items[end];
      Code *code = code_of(orderer->program, section);
      stays |= code ? code->anchored : section->size > 0;
      goes_on = !section->size || (code && code->falls_through);
    }
    Unit *unit = stays ? fixed : NEW(&orderer->arena, Unit);
    if (!stays) VEC_PUSH(&orderer->arena, orderer->units, unit);
    for (size_t i = first; i < end; i++) {
      Code *code = code_of(orderer->program, item->sections.items[i]);
      if (code) code->anchored |= stays;
      add_to_unit(orderer, unit, item->sections.items[i]);
    }
  }
}

static End end_in(const Orderer *orderer, const Code *code, uint64_t offset) {
  End place = orderer->places[code->section->id];
  return (End){place.unit, (place.unit ? place.offset : code->address) + offset};
}

static void find_calls(Orderer *orderer) {
  FOR_EACH (const Code *code, orderer->program->codes) {
    uint64_t offset = 0;
    FOR_EACH_REF (const Insn *insn, code->insns) {
      offset += insn->flow == FLOW_DATA ? insn->size : insn->likely_cost;
      if (!insn->target || insn->near_cost >= insn->cost || !insn->reach) continue;
      const Code *callee = insn->target->function->code;
      Call call = {{end_in(orderer, code, offset),
                    end_in(orderer, callee,
                           (uint64_t)insn->target->offset * callee->size / callee->section->size)},
                   insn->reach - insn->reach / 64,
                   (uint32_t)(insn->cost - insn->near_cost)};
      if (call.ends[0].unit == call.ends[1].unit) continue;
      Call *kept = arena_copy(&orderer->arena, &call, sizeof call);
      VEC_PUSH(&orderer->arena, orderer->calls, kept);
      for (int i = 0; i < 2; i++)
        if (call.ends[i].unit) VEC_PUSH(&orderer->arena, call.ends[i].unit->calls, kept);
    }
  }
}

static int64_t address_of(End end) {
  return (int64_t)(end.offset + (end.unit ? end.unit->address : 0));
}

static bool in_reach(const Call *call) {
  int64_t distance = address_of(call->ends[0]) - address_of(call->ends[1]);
  return MAX(distance, -distance) < call->reach;
}

// Gives the units their addresses, and returns what the calls then save.
static uint64_t lay_out_units(Orderer *orderer) {
  uint64_t address = orderer->units.items[0]->address, saving = 0;
  FOR_EACH (Unit *unit, orderer->units) {
    unit->address = address;
    address += unit->size;
  }
  FOR_EACH (const Call *call, orderer->calls) saving += in_reach(call) ? call->saving : 0;
  return saving;
}

typedef struct Event {
  int64_t address, change;
} Event;

typedef VEC(Event) EventList;

static int compare_events(const void *a, const void *b) {
  return COMPARE(((const Event *)a)->address, ((const Event *)b)->address);
}

// The first unit that starts at or after the address, not counting the fixed one.
static size_t unit_from(const Orderer *orderer, int64_t address) {
  size_t low = 1, high = orderer->units.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if ((int64_t)orderer->units.items[middle]->address < address) low = middle + 1;
    else high = middle;
  }
  return low;
}

static int64_t boundary(const Orderer *orderer, size_t at) {
  const Unit *before = orderer->units.items[at - 1];
  return (int64_t)(before->address + before->size);
}

// Each call is in reach for one interval of places. Returns the gain at the best, and its key.
static int64_t best_place(Orderer *orderer, const Unit *unit, EventList *events, uint64_t *key) {
  int64_t now = 0, best = 0, inside = 0;
  events->count = 0;
  FOR_EACH (const Call *call, unit->calls) {
    int own = call->ends[1].unit == unit;
    int64_t other = address_of(call->ends[!own]), offset = (int64_t)call->ends[own].offset,
            size = (int64_t)unit->size;
    if (offset >= call->reach && size - offset >= call->reach) continue;
    now += in_reach(call) ? call->saving : 0;
    VEC_PUSH(&orderer->arena, *events,
             (Event){other + MIN(size - offset - call->reach, 0), call->saving});
    VEC_PUSH(&orderer->arena, *events,
             (Event){other + MAX(call->reach - offset, 1), -(int64_t)call->saving});
  }
  VEC_SORT(*events, compare_events);
  for (size_t i = 0; i + 1 < events->count; i++) {
    inside += events->items[i].change;
    if (inside <= MAX(best, now)) continue;
    int64_t from = events->items[i].address, to = events->items[i + 1].address;
    size_t at = unit_from(orderer, (from + to) / 2);
    if (boundary(orderer, at) >= to && at > 1) at--;
    if (boundary(orderer, at) < from || boundary(orderer, at) >= to) continue;
    best = inside;
    *key = (uint64_t)boundary(orderer, at) * 2;
  }
  return best - now;
}

static int compare_keys(const void *a, const void *b) {
  return COMPARE((*(Unit *const *)a)->key, (*(Unit *const *)b)->key);
}

static void sort_units(Orderer *orderer) {
  sort_stable((void *)(orderer->units.items + 1), orderer->units.count - 1, sizeof(Unit *),
              compare_keys);
}

// Units move together, each as if the rest stayed, so no two of them may be neighbours. Moving a
// large one pushes other calls out of reach, so it needs a larger gain.
static void move_units(Orderer *orderer, uint64_t bytes_per_gain) {
  EventList events = {0};
  FOR_EACH (Unit *unit, orderer->units) {
    unit->key = unit->address * 2 + 1;
    unit->is_busy = unit == orderer->units.items[0];
  }
  FOR_EACH (Unit *unit, orderer->units) {
    uint64_t key = unit->key;
    if (unit->is_busy ||
        best_place(orderer, unit, &events, &key) * (int64_t)bytes_per_gain <= (int64_t)unit->size)
      continue;
    unit->key = key;
    FOR_EACH (const Call *call, unit->calls) {
      Unit *other = call->ends[call->ends[0].unit == unit].unit;
      if (other && other->calls.count < 8) other->is_busy = true;
    }
  }
  sort_units(orderer);
}

static void refine(Orderer *orderer) {
  size_t size = orderer->units.count * sizeof(Unit *);
  Unit **best = arena_copy(&orderer->arena, (void *)orderer->units.items, size);
  uint64_t best_saving = lay_out_units(orderer), bytes_per_gain = 256;
  for (int step = 0; step < REFINEMENTS; step++) {
    move_units(orderer, bytes_per_gain);
    uint64_t saving = lay_out_units(orderer);
    if (saving > best_saving) memcpy((void *)best, (void *)orderer->units.items, size);
    best_saving = MAX(best_saving, saving);
    bytes_per_gain = bytes_per_gain * 3 / 4;
  }
  memcpy((void *)orderer->units.items, (void *)best, size);
}

static void add_member(Orderer *orderer, Affinity *affinity, const Unit *unit) {
  if (!unit || unit == orderer->units.items[0] ||
      (affinity->members.count && VEC_LAST(affinity->members) == unit->key))
    return;
  VEC_PUSH(&orderer->arena, affinity->members, (uint32_t)unit->key);
}

// Short sequences pay only when their uses are close together.
static void add_repeats(Orderer *orderer, AffinityList *affinities) {
  Stream stream = make_stream(orderer->program, &orderer->arena);
  RepeatList repeats = find_repeats(&stream);
  FOR_EACH_REF (const Repeat *repeat, repeats) {
    if (repeat->length > 2) continue;
    Affinity affinity = {.weight = 1};
    const Insn *first = stream.insns[repeat->starts[0]];
    for (uint32_t i = 0; i < repeat->count; i++)
      add_member(
          orderer, &affinity,
          orderer->places[stream.insns[repeat->starts[i]]->function->code->section->id].unit);
    if (repeat->length == 1 && first->target) affinity.weight = 2;
    if (affinity.members.count > 1) VEC_PUSH(&orderer->arena, *affinities, affinity);
  }
}

static void start_afresh(Orderer *orderer, bool for_sharing) {
  size_t count = orderer->units.count - 1;
  uint32_t *sizes = NEW_ARRAY(&orderer->arena, uint32_t, count), reach = UINT32_MAX;
  for (size_t i = 0; i < count; i++) {
    orderer->units.items[i + 1]->key = i;
    sizes[i] = (uint32_t)orderer->units.items[i + 1]->size;
  }
  AffinityList affinities = {0};
  FOR_EACH (const Call *call, orderer->calls) {
    Affinity affinity = {.weight = 2};
    for (int i = 0; i < 2; i++) add_member(orderer, &affinity, call->ends[i].unit);
    if (affinity.members.count == 2) VEC_PUSH(&orderer->arena, affinities, affinity);
    reach = MIN(reach, call->reach);
  }
  if (for_sharing) add_repeats(orderer, &affinities);
  uint32_t *ranks = bisect(&orderer->arena, sizes, count, &affinities, reach / 2);
  for (size_t i = 0; i < count; i++) orderer->units.items[i + 1]->key = ranks[i];
  sort_units(orderer);
}

static void order_item(Orderer *orderer, Item *item, bool afresh, bool for_sharing) {
  orderer->units.count = orderer->calls.count = 0;
  make_units(orderer, item);
  find_calls(orderer);
  size_t size = orderer->units.count * sizeof(Unit *);
  Unit **before = arena_copy(&orderer->arena, (void *)orderer->units.items, size);
  uint64_t saving_before = lay_out_units(orderer);
  if (afresh && orderer->calls.count) start_afresh(orderer, for_sharing);
  if (orderer->calls.count) refine(orderer);
  if (!for_sharing && lay_out_units(orderer) <= saving_before)
    memcpy((void *)orderer->units.items, (void *)before, size);
  item->sections.count = 0;
  FOR_EACH (const Unit *unit, orderer->units)
    FOR_EACH (Section *section, unit->sections) {
      item->sections.items[item->sections.count++] = section;
      orderer->places[section->id].unit = NULL;
    }
}

static void order_all(Program *program, bool afresh, bool for_sharing) {
  Link *link = program->link;
  Orderer orderer = {.program = program};
  orderer.places = NEW_ARRAY(&orderer.arena, End, link->sections.count);
  FOR_EACH (const OutputSection *output, link->outputs)
    FOR_EACH (Item *item, output->items)
      if (item->sections.count > 2 && output->flags & SHF_EXECINSTR &&
          !item->statement->pattern.keep && !item_is_sorted(link, item)) {
        bool has_code = false;
        FOR_EACH (const Section *section, item->sections)
          has_code |= code_of(program, section) != NULL;
        if (has_code) order_item(&orderer, item, afresh, for_sharing);
      }
  arena_release(&orderer.arena);
  estimate_layout(program);
}

void order_functions(Program *program, bool for_sharing) {
  find_anchored(program);
  order_all(program, true, for_sharing);
}

void refine_order(Program *program) { order_all(program, false, false); }
