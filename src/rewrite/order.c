// Orders the functions within each pattern so that more calls reach their short form.
//
// A first order comes from recursive bisection, which keeps together what has something in common:
// a call between them or, when code is to be shared, a callee or a sequence. It is then refined by
// moving single functions to where most of their own calls are in reach.
#include "base/sort.h"
#include "base/text.h"
#include "rewrite/bisect.h"
#include "rewrite/repeats.h"

enum { REFINEMENTS = 12 };

// Sections that move as one. The first unit of a pattern holds all that must not move.
typedef struct Unit {
  SectionList sections;
  uint64_t address, size;
  uint64_t key, better_key; // to sort by
  struct Call *calls;       // its own end of each is the first
  uint32_t call_count;
  bool would_move;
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

// A call that has a short form, between places in two sections.
typedef struct Edge {
  const Code *codes[2];
  uint32_t offsets[2], reach, saving;
} Edge;

// What one pattern's order depends on. It is gathered for all patterns in one walk.
typedef struct Pattern {
  Item *item;
  VEC(Edge) edges;
  AffinityList repeats; // their members are section ids
} Pattern;

typedef struct Orderer {
  Program *program;
  Arena arena;
  End *places;        // by section id
  Pattern **patterns; // likewise; NULL where the order is fixed
  VEC(Unit *) units;
  VEC(Call) calls;
  uint64_t bytes_per_gain; // moving a large unit pushes other calls out of reach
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
    FOR_EACH_REF (const Function *function, code->functions)
      for (const Insn *insn = function->first; function->frozen && insn < function->last; insn++)
        if (insn->reach && insn->near_cost == insn->cost && insn->ref.symbol)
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

static void add_edge(Orderer *orderer, const Code *code, const Exit *exit) {
  const Insn *insn = exit->insn;
  const Code *callee = exit->callee ? exit->callee->code : code;
  if (callee == code || insn->near_cost >= insn->cost || !insn->reach) return;
  Edge edge = {{code, callee},
               {exit->end,
                (uint32_t)((uint64_t)insn->target->offset * callee->size / callee->section->size)},
               insn->reach - insn->reach / 64,
               (uint32_t)(insn->cost - insn->near_cost)};
  Pattern *own = orderer->patterns[code->section->id],
          *other = orderer->patterns[callee->section->id];
  if (own) VEC_PUSH(&orderer->arena, own->edges, edge);
  if (other && other != own) VEC_PUSH(&orderer->arena, other->edges, edge);
}

static void find_edges(Orderer *orderer) {
  FOR_EACH (const Function *function, orderer->program->functions)
    FOR_EACH_REF (const Exit *exit, function->exits) add_edge(orderer, function->code, exit);
}

static void find_calls(Orderer *orderer, const Pattern *pattern) {
  VEC_RESERVE(&orderer->arena, orderer->calls, pattern->edges.count);
  FOR_EACH_REF (const Edge *edge, pattern->edges) {
    Call call = {{end_in(orderer, edge->codes[0], edge->offsets[0]),
                  end_in(orderer, edge->codes[1], edge->offsets[1])},
                 edge->reach,
                 edge->saving};
    if (call.ends[0].unit == call.ends[1].unit) continue;
    VEC_PUSH(&orderer->arena, orderer->calls, call);
    for (int i = 0; i < 2; i++)
      if (call.ends[i].unit) call.ends[i].unit->call_count++;
  }
  FOR_EACH (Unit *unit, orderer->units) {
    unit->calls = NEW_ARRAY(&orderer->arena, Call, unit->call_count);
    unit->call_count = 0;
  }
  FOR_EACH_REF (const Call *call, orderer->calls)
    for (int i = 0; i < 2; i++) {
      Unit *unit = call->ends[i].unit;
      if (unit)
        unit->calls[unit->call_count++] =
            (Call){{call->ends[i], call->ends[!i]}, call->reach, call->saving};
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
  FOR_EACH_REF (const Call *call, orderer->calls) saving += in_reach(call) ? call->saving : 0;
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

// Drops the intervals that are nowhere near a place where more than `least` could be saved. That is
// nearly all of them, and it spares sorting. Places that share a bucket only make it keep more.
static void keep_promising(EventList *events, int64_t least) {
  enum { BUCKETS = 256, BUCKET_BITS = 10 };
  int64_t sums[BUCKETS];
  Event *items = events->items;
  size_t kept = 0, mask = events->count < 32 ? 63 : BUCKETS - 1;
  memset(sums, 0, (mask + 1) * sizeof *sums);
  for (int pass = 0; pass < 2; pass++)
    for (size_t i = 0; i < events->count; i += 2) {
      int64_t first = items[i].address >> BUCKET_BITS, most = 0;
      int64_t last = MIN(items[i + 1].address >> BUCKET_BITS, first + (int64_t)mask);
      for (int64_t at = first; !pass && at <= last; at++) sums[at & mask] += items[i].change;
      for (int64_t at = first; pass && at <= last; at++) most = MAX(most, sums[at & mask]);
      if (most <= least) continue;
      items[kept++] = items[i];
      items[kept++] = items[i + 1];
    }
  events->count = kept;
}

// Each call is in reach for one interval of places. False unless the best gains more than `least`.
static bool find_better_place(const Orderer *orderer, Arena *arena, Unit *unit, EventList *events,
                              int64_t least) {
  int64_t now = 0, all = 0, inside = 0, size = (int64_t)unit->size;
  events->count = 0;
  VEC_RESERVE(arena, *events, 2 * (size_t)unit->call_count);
  if (!events->items) return false;
  for (const Call *call = unit->calls; call < unit->calls + unit->call_count; call++) {
    int64_t other = address_of(call->ends[1]), offset = (int64_t)call->ends[0].offset;
    if (offset >= call->reach && size - offset >= call->reach) continue;
    now += in_reach(call) ? call->saving : 0;
    all += call->saving;
    events->items[events->count++] =
        (Event){other + MIN(size - offset - call->reach, 0), call->saving};
    events->items[events->count++] =
        (Event){other + MAX(call->reach - offset, 1), -(int64_t)call->saving};
  }
  int64_t best = now + least;
  if (all <= best) return false;
  keep_promising(events, best);
  VEC_SORT(*events, compare_events);
  for (size_t i = 0; i + 1 < events->count; i++) {
    inside += events->items[i].change;
    int64_t from = events->items[i].address, to = events->items[i + 1].address;
    if (inside <= best || from == to) continue;
    size_t at = unit_from(orderer, (from + to) / 2);
    if (boundary(orderer, at) >= to && at > 1) at--;
    if (boundary(orderer, at) < from || boundary(orderer, at) >= to) continue;
    best = inside;
    unit->better_key = (uint64_t)boundary(orderer, at) * 2;
  }
  return best > now + least;
}

static uint64_t key_of_unit(const void *unit) { return ((const Unit *)unit)->key; }

static void sort_units(Orderer *orderer) {
  sort_pointers((void **)orderer->units.items + 1, orderer->units.count - 1, key_of_unit);
}

static void consider_move(void *context, size_t index, Worker *worker) {
  const Orderer *orderer = context;
  Unit *unit = orderer->units.items[index];
  if (!worker->state) worker->state = NEW(worker->arena, EventList);
  unit->key = unit->address * 2 + 1;
  unit->is_busy = !index;
  unit->would_move = index && find_better_place(orderer, worker->arena, unit, worker->state,
                                                (int64_t)(unit->size / orderer->bytes_per_gain));
}

// Units move together, each as if the rest stayed, so no two of them may be neighbours.
static bool move_units(Orderer *orderer) {
  enum { CALLS_FOR_A_THREAD = 500 };
  Arena scratch = {0};
  run_workers(&scratch, MIN(orderer->program->threads, orderer->calls.count / CALLS_FOR_A_THREAD),
              orderer->units.count, consider_move, orderer);
  arena_release(&scratch);
  bool has_moved = false;
  FOR_EACH (Unit *unit, orderer->units) {
    if (unit->is_busy || !unit->would_move) continue;
    unit->key = unit->better_key;
    has_moved = true;
    for (uint32_t i = 0; i < unit->call_count; i++) {
      Unit *other = unit->calls[i].ends[1].unit;
      if (other && other->call_count < 8) other->is_busy = true;
    }
  }
  sort_units(orderer);
  return has_moved;
}

static void refine(Orderer *orderer) {
  size_t size = orderer->units.count * sizeof(Unit *);
  Unit **best = arena_copy(&orderer->arena, (void *)orderer->units.items, size);
  uint64_t best_saving = lay_out_units(orderer);
  orderer->bytes_per_gain = 256;
  for (int step = 0; step < REFINEMENTS && move_units(orderer); step++) {
    uint64_t saving = lay_out_units(orderer);
    if (saving > best_saving) memcpy((void *)best, (void *)orderer->units.items, size);
    best_saving = MAX(best_saving, saving);
    orderer->bytes_per_gain = orderer->bytes_per_gain * 3 / 4;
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
static void find_short_repeats(Orderer *orderer) {
  Stream stream = make_stream(orderer->program, &orderer->arena);
  stream.longest = 2;
  RepeatList repeats = find_repeats(&stream);
  FOR_EACH_REF (const Repeat *repeat, repeats) {
    uint32_t weight = repeat->length == 1 && stream.insns[repeat->starts[0]]->target ? 2 : 1;
    Pattern *previous = NULL;
    for (uint32_t i = 0; i < repeat->count; i++) {
      uint32_t id = stream.sections[repeat->starts[i]];
      Pattern *pattern = orderer->patterns[id];
      if (!pattern) continue;
      if (pattern != previous)
        VEC_PUSH(&orderer->arena, pattern->repeats,
                 (Affinity){.members = {repeat->starts + i, 0, repeat->count - i}, weight});
      Affinity *affinity = &VEC_LAST(pattern->repeats);
      affinity->members.items[affinity->members.count++] = id;
      previous = pattern;
    }
  }
}

static void add_repeats(Orderer *orderer, const Pattern *pattern, AffinityList *affinities) {
  FOR_EACH (Affinity affinity, pattern->repeats) {
    size_t count = affinity.members.count;
    affinity.members.count = 0;
    for (size_t i = 0; i < count; i++)
      add_member(orderer, &affinity, orderer->places[affinity.members.items[i]].unit);
    if (affinity.members.count > 1) VEC_PUSH(&orderer->arena, *affinities, affinity);
  }
}

static void start_afresh(Orderer *orderer, const Pattern *pattern) {
  size_t count = orderer->units.count - 1;
  uint32_t *sizes = NEW_ARRAY(&orderer->arena, uint32_t, count), reach = UINT32_MAX;
  for (size_t i = 0; i < count; i++) {
    orderer->units.items[i + 1]->key = i;
    sizes[i] = (uint32_t)orderer->units.items[i + 1]->size;
  }
  AffinityList affinities = {0};
  FOR_EACH_REF (const Call *call, orderer->calls) {
    Affinity affinity = {.weight = 2};
    for (int i = 0; i < 2; i++) add_member(orderer, &affinity, call->ends[i].unit);
    if (affinity.members.count == 2) VEC_PUSH(&orderer->arena, affinities, affinity);
    reach = MIN(reach, call->reach);
  }
  add_repeats(orderer, pattern, &affinities);
  uint32_t *ranks = bisect(&orderer->arena, sizes, count, &affinities, reach / 2);
  for (size_t i = 0; i < count; i++) orderer->units.items[i + 1]->key = ranks[i];
  sort_units(orderer);
}

static void order_pattern(Orderer *orderer, const Pattern *pattern, bool afresh, bool for_sharing) {
  Item *item = pattern->item;
  orderer->units.count = orderer->calls.count = 0;
  make_units(orderer, item);
  find_calls(orderer, pattern);
  size_t size = orderer->units.count * sizeof(Unit *);
  Unit **before = arena_copy(&orderer->arena, (void *)orderer->units.items, size);
  uint64_t saving_before = lay_out_units(orderer);
  if (afresh && orderer->calls.count) start_afresh(orderer, pattern);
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

static bool may_reorder(const Program *program, const Item *item) {
  if (item->sections.count <= 2 || !(item->output->flags & SHF_EXECINSTR) ||
      item->statement->pattern.keep || item_is_sorted(program->link, item))
    return false;
  FOR_EACH (const Section *section, item->sections)
    if (code_of(program, section)) return true;
  return false;
}

static void order_all(Program *program, bool afresh, bool for_sharing) {
  Link *link = program->link;
  Orderer orderer = {.program = program};
  orderer.places = NEW_ARRAY(&orderer.arena, End, link->sections.count);
  orderer.patterns = NEW_ARRAY(&orderer.arena, Pattern *, link->sections.count);
  VEC(Pattern *) patterns = {0};
  FOR_EACH (const OutputSection *output, link->outputs)
    FOR_EACH (Item *item, output->items) {
      if (!may_reorder(program, item)) continue;
      VEC_PUSH(&orderer.arena, patterns, NEW(&orderer.arena, Pattern));
      VEC_LAST(patterns)->item = item;
      FOR_EACH (const Section *section, item->sections)
        orderer.patterns[section->id] = VEC_LAST(patterns);
    }
  if (patterns.count) find_edges(&orderer);
  if (patterns.count && for_sharing) find_short_repeats(&orderer);
  FOR_EACH (const Pattern *pattern, patterns) order_pattern(&orderer, pattern, afresh, for_sharing);
  arena_release(&orderer.arena);
  estimate_layout(program);
}

void order_functions(Program *program, bool for_sharing) {
  find_anchored(program);
  order_all(program, true, for_sharing);
}

void refine_order(Program *program) { order_all(program, false, false); }
