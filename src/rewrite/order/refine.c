// Improves an order by moving single units to where most of their own calls are in reach.
//
// With the other units held still, each call of a unit is in reach for one interval of the
// addresses where the unit could go. The best place is where the intervals' savings add up to most,
// which a sweep over their sorted ends finds:
//
//     call to f, saves 2        [--------]
//     call from g, saves 2           [--------]
//     call to h, saves 2                             [--------]
//     best                           [---]
//
// All units choose at once, on threads, and then move together. That is a guess in two ways. Two
// units might each move to where the other was, so a unit that moves holds back those partners that
// have few calls. And a unit that moves pushes other calls out of reach, so it has to gain a byte
// for each `bytes_per_gain` of its size, a price that rises from step to step.
//
// A step may therefore make things worse. The saving is worked out exactly after each one, and the
// best order that was seen is the result. Unit 0 never moves.
#include "rewrite/order/refine.h"

#include <assert.h>

#include "base/fetch.h"
#include "base/parallel.h"
#include "base/sort.h"

enum { REFINEMENTS = 12, UNITS_FOR_A_TASK = 64, FEW_CALLS = 8, AHEAD = 16 };

// A call as one of its ends sees it.
typedef struct UnitCall {
  uint64_t other_offset;
  uint32_t other, offset, reach, saving;
} UnitCall;

typedef struct Refiner {
  Lineup *lineup;
  size_t count, threads;
  UnitCall *unit_calls;
  uint32_t *first_calls;   // by unit, and the end
  uint32_t *starts;        // by unit, from the lineup's start
  uint32_t *bounds;        // the same by position, and the end
  uint32_t *destinations;  // by unit: the position that it would move in front of, or zero
  uint64_t *savings;       // by task
  uint64_t bytes_per_gain; // moving a large unit pushes other calls out of reach; zero for no moves
  Arena arena;
} Refiner;

static void list_calls_by_unit(Refiner *refiner) {
  const CallList *calls = &refiner->lineup->calls;
  uint32_t *firsts = refiner->first_calls =
      NEW_ARRAY(&refiner->arena, uint32_t, refiner->count + 2);
  FOR_EACH_REF (const ShortCall *call, *calls)
    for (int i = 0; i < 2; i++)
      if (call->ends[i].unit != NO_UNIT) firsts[call->ends[i].unit + 2]++;
  for (size_t unit = 0; unit < refiner->count; unit++) firsts[unit + 2] += firsts[unit + 1];
  refiner->unit_calls = NEW_UNSET(&refiner->arena, UnitCall, firsts[refiner->count + 1]);
  FOR_EACH_REF (const ShortCall *call, *calls)
    for (int i = 0; i < 2; i++) {
      CallEnd own = call->ends[i], other = call->ends[!i];
      if (own.unit != NO_UNIT)
        refiner->unit_calls[firsts[own.unit + 1]++] =
            (UnitCall){other.offset, other.unit, (uint32_t)own.offset, call->reach, call->saving};
    }
}

static void find_starts(const Lineup *lineup, uint32_t *starts, uint32_t *bounds) {
  bounds[0] = 0;
  for (size_t at = 0; at < lineup->sizes.count; at++) {
    starts[lineup->order[at]] = bounds[at];
    bounds[at + 1] = bounds[at] + lineup->sizes.items[lineup->order[at]];
  }
}

static int64_t address_of(const Lineup *lineup, const uint32_t *starts, CallEnd end) {
  return (int64_t)(end.offset + (end.unit == NO_UNIT ? 0 : lineup->start + starts[end.unit]));
}

static bool in_reach(int64_t from, int64_t to, uint32_t reach) {
  return MAX(from - to, to - from) < reach;
}

uint64_t lineup_saving(const Lineup *lineup) {
  Arena scratch = {0};
  uint32_t *starts = NEW_UNSET(&scratch, uint32_t, lineup->sizes.count);
  find_starts(lineup, starts, NEW_UNSET(&scratch, uint32_t, lineup->sizes.count + 1));
  uint64_t saving = 0;
  FOR_EACH_REF (const ShortCall *call, lineup->calls)
    saving +=
        (uint64_t)call->saving * in_reach(address_of(lineup, starts, call->ends[0]),
                                          address_of(lineup, starts, call->ends[1]), call->reach);
  arena_release(&scratch);
  return saving;
}

// At the address `rank`, what is saved changes by `index`. Both are signed.
typedef VEC(Ranked) EventList;

static const uint64_t BIAS = 1ULL << 62;

static Ranked event(int64_t address, int64_t change) {
  return (Ranked){(uint64_t)address + BIAS, (size_t)change};
}
static int64_t address_at(Ranked event) { return (int64_t)(event.rank - BIAS); }
static int64_t change_at(Ranked event) { return (ptrdiff_t)event.index; }

// Returns the first position that starts at or after the address, not counting the fixed one.
static size_t position_from(const Refiner *refiner, int64_t address) {
  int64_t offset = address - (int64_t)refiner->lineup->start;
  size_t at = 1;
  SKIP_WHILE(at, refiner->count, refiner->bounds[at] < offset);
  return at;
}

static int64_t boundary(const Refiner *refiner, size_t at) {
  return (int64_t)(refiner->lineup->start + refiner->bounds[at]);
}

// Drops the intervals that are nowhere near a place where more than `least` could be saved. That is
// nearly all of them, and it spares sorting. Places that share a bucket only make it keep more.
static void keep_promising(EventList *events, int64_t least) {
  enum { BUCKETS = 256, BUCKET_BITS = 10 };
  int64_t sums[BUCKETS];
  Ranked *items = events->items;
  size_t kept = 0, mask = events->count < 32 ? 63 : BUCKETS - 1;
  memset(sums, 0, (mask + 1) * sizeof *sums);
  for (int pass = 0; pass < 2; pass++)
    for (size_t i = 0; i < events->count; i += 2) {
      int64_t first = address_at(items[i]) >> BUCKET_BITS, most = 0;
      int64_t last = MIN(address_at(items[i + 1]) >> BUCKET_BITS, first + (int64_t)mask);
      for (int64_t at = first; !pass && at <= last; at++) sums[at & mask] += change_at(items[i]);
      for (int64_t at = first; pass && at <= last; at++) most = MAX(most, sums[at & mask]);
      if (most <= least) continue;
      items[kept++] = items[i];
      items[kept++] = items[i + 1];
    }
  events->count = kept;
}

// Sweeps over the intervals. Returns zero unless some position saves more than `least`.
static uint32_t best_position(const Refiner *refiner, EventList *events, int64_t least) {
  keep_promising(events, least);
  sort_ranked(events->items, events->count);
  size_t best = 0;
  int64_t inside = 0;
  for (size_t i = 0; i + 1 < events->count; i++) {
    inside += change_at(events->items[i]);
    int64_t from = address_at(events->items[i]), to = address_at(events->items[i + 1]);
    if (inside <= least || from == to) continue;
    size_t at = position_from(refiner, (from + to) / 2);
    if (boundary(refiner, at) >= to && at > 1) at--;
    if (boundary(refiner, at) < from || boundary(refiner, at) >= to) continue;
    least = inside;
    best = at;
  }
  return (uint32_t)best;
}

// Chooses the unit's destination, and returns what its calls save now. Both ends count a call, so
// one whose other end is in no unit counts double.
static uint64_t consider_unit(const Refiner *refiner, Arena *arena, uint32_t unit,
                              EventList *events) {
  const Lineup *lineup = refiner->lineup;
  const UnitCall *first = refiner->unit_calls + refiner->first_calls[unit],
                 *end = refiner->unit_calls + refiner->first_calls[unit + 1],
                 *last = refiner->unit_calls + refiner->first_calls[refiner->count];
  int64_t now = 0, all = 0, size = lineup->sizes.items[unit];
  int64_t start = address_of(lineup, refiner->starts, (CallEnd){0, unit});
  uint64_t doubled = 0;
  events->count = 0;
  VEC_RESERVE(arena, *events, 2 * (size_t)(end - first) + 1);
  for (const UnitCall *call = first; call < end; call++) {
    if (last - call > AHEAD && call[AHEAD].other != NO_UNIT)
      fetch(&refiner->starts[call[AHEAD].other]);
    int64_t other = address_of(lineup, refiner->starts, (CallEnd){call->other_offset, call->other});
    int64_t offset = call->offset;
    int64_t saving = in_reach(start + offset, other, call->reach) ? call->saving : 0;
    doubled += (uint64_t)saving << (call->other == NO_UNIT);
    if (offset >= call->reach && size - offset >= call->reach) continue;
    now += saving;
    all += call->saving;
    events->items[events->count++] =
        event(other + MIN(size - offset - call->reach, 0), call->saving);
    events->items[events->count++] =
        event(other + MAX(call->reach - offset, 1), -(int64_t)call->saving);
  }
  if (!unit || !refiner->bytes_per_gain) return doubled;
  int64_t least = now + size / (int64_t)refiner->bytes_per_gain;
  refiner->destinations[unit] = all > least ? best_position(refiner, events, least) : 0;
  return doubled;
}

static void consider_units(void *context, size_t task, Worker *worker) {
  const Refiner *refiner = context;
  if (!worker->state) worker->state = NEW(worker->arena, EventList);
  uint64_t saving = 0;
  for (size_t unit = task * UNITS_FOR_A_TASK;
       unit < MIN((task + 1) * UNITS_FOR_A_TASK, refiner->count); unit++)
    saving += consider_unit(refiner, worker->arena, (uint32_t)unit, worker->state);
  refiner->savings[task] = saving;
}

// Chooses all destinations, and returns what the calls save as they are.
static uint64_t consider_all(Refiner *refiner) {
  Arena scratch = {0};
  size_t tasks = (refiner->count + UNITS_FOR_A_TASK - 1) / UNITS_FOR_A_TASK;
  refiner->savings = NEW_UNSET(&scratch, uint64_t, tasks);
  find_starts(refiner->lineup, refiner->starts, refiner->bounds);
  run_workers(&scratch, refiner->threads, tasks, consider_units, refiner);
  uint64_t doubled = 0;
  for (size_t task = 0; task < tasks; task++) doubled += refiner->savings[task];
  arena_release(&scratch);
  return doubled / 2;
}

static void hold_neighbours(const Refiner *refiner, uint32_t unit) {
  const uint32_t *firsts = refiner->first_calls;
  for (uint32_t at = firsts[unit]; at < firsts[unit + 1]; at++) {
    uint32_t other = refiner->unit_calls[at].other;
    if (other != NO_UNIT && firsts[other + 1] - firsts[other] < FEW_CALLS)
      refiner->destinations[other] = 0;
  }
}

// Units move together, each as if the rest stayed, so no two of them may be neighbours.
static bool move_units(const Refiner *refiner) {
  Arena scratch = {0};
  uint32_t *order = refiner->lineup->order;
  Ranked *ranked = NEW_UNSET(&scratch, Ranked, refiner->count);
  bool has_moved = false;
  for (size_t at = 1; at < refiner->count; at++) {
    uint32_t unit = order[at], destination = refiner->destinations[unit];
    ranked[at] = (Ranked){
        destination ? 2ULL * refiner->bounds[destination] : 2ULL * refiner->bounds[at] + 1, unit};
    if (destination) hold_neighbours(refiner, unit);
    has_moved |= destination;
  }
  sort_ranked(ranked + 1, refiner->count - 1);
  for (size_t at = 1; at < refiner->count; at++) order[at] = (uint32_t)ranked[at].index;
  arena_release(&scratch);
  return has_moved;
}

uint64_t refine_lineup(Lineup *lineup, size_t threads) {
  enum { CALLS_FOR_A_THREAD = 500 };
  size_t count = lineup->sizes.count, size = count * sizeof *lineup->order;
  Refiner refiner = {lineup, count, MIN(threads, lineup->calls.count / CALLS_FOR_A_THREAD),
                     .bytes_per_gain = 256};
  assert(lineup->order[0] == 0);
  refiner.starts = NEW_UNSET(&refiner.arena, uint32_t, count);
  refiner.bounds = NEW_UNSET(&refiner.arena, uint32_t, count + 1);
  refiner.destinations = NEW_UNSET(&refiner.arena, uint32_t, count);
  list_calls_by_unit(&refiner);
  uint32_t *best = arena_copy(&refiner.arena, lineup->order, size);
  uint64_t best_saving = consider_all(&refiner);
  for (int step = 1; step <= REFINEMENTS && move_units(&refiner); step++) {
    refiner.bytes_per_gain = step < REFINEMENTS ? refiner.bytes_per_gain * 3 / 4 : 0;
    uint64_t saving = consider_all(&refiner);
    if (saving > best_saving) memcpy(best, lineup->order, size);
    best_saving = MAX(best_saving, saving);
  }
  memcpy(lineup->order, best, size);
  arena_release(&refiner.arena);
  return best_saving;
}
