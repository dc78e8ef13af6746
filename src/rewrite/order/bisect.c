// Recursive graph bisection (Dhulipala and others, 2016), with nodes of different sizes.
//
// The nodes are split into halves of about equal size. Nodes then change sides while that makes the
// affinities more one-sided, as measured by n log n for the n members on each side. The same is
// done within each half. All arithmetic is on integers, so the order is the same on every host.
#include "rewrite/order/bisect.h"

#include <stdbool.h>

#include "base/parallel.h"

enum { SWEEPS = 6, FRACTION_BITS = 8, MEMBERS_FOR_A_THREAD = 2000 };

// Once a tally has been copied into a half, its count holds this bit and the copy's index.
static const uint32_t RENUMBERED = 1U << 31;

typedef struct Tally {
  uint32_t on_side[2], weight;
} Tally;

// Some nodes, with a copy of the affinities that have two or more members among them. So each half
// works in less memory than the whole did, and the halves share nothing.
typedef struct Part {
  uint32_t *nodes; // within the result
  size_t count;
  const uint32_t *sizes; // by position
  uint32_t *firsts;      // likewise, among the memberships; and the end
  uint32_t *memberships; // indexes of tallies
  Tally *tallies;
  size_t tally_count;
} Part;

typedef struct Bisector {
  int32_t *steps; // steps[n]: what a member adds to a side that has n
  uint64_t least;
  Part *parts; // for the threads
} Bisector;

static int64_t fixed_log2(uint32_t value) {
  int whole = 31 - __builtin_clz(value);
  uint64_t rest = (uint64_t)value << 30 >> whole;
  int64_t result = whole;
  for (int bit = 0; bit < 2 * FRACTION_BITS; bit++) {
    rest = rest * rest >> 30;
    result = result * 2 + (int64_t)(rest >> 31);
    rest >>= rest >> 31;
  }
  return result;
}

#define FOR_EACH_TALLY(tally, part, at)                                                            \
  for (uint32_t member = (part)->firsts[at], end = (part)->firsts[(at) + 1]; member < end;         \
       member++)                                                                                   \
    for (Tally *tally = &(part)->tallies[(part)->memberships[member]]; tally; tally = NULL)

static int64_t gain_of_moving(const Bisector *bisector, const Part *part, size_t at, bool side) {
  int64_t gain = 0;
  FOR_EACH_TALLY (tally, part, at)
    gain += (int64_t)tally->weight *
            (bisector->steps[tally->on_side[!side]] - bisector->steps[tally->on_side[side] - 1]);
  return gain;
}

// Moves each node that gains by it, unless its side would be left with under 3/8 of the bytes.
static bool sweep(const Bisector *bisector, const Part *part, bool *is_right, uint64_t sides[2]) {
  bool moved = false;
  for (size_t at = 0; at < part->count; at++) {
    uint32_t size = part->sizes[at];
    bool side = is_right[at];
    if (sides[side] - size < (sides[0] + sides[1]) * 3 / 8 ||
        gain_of_moving(bisector, part, at, side) <= 0)
      continue;
    FOR_EACH_TALLY (tally, part, at) {
      tally->on_side[side]--;
      tally->on_side[!side]++;
    }
    is_right[at] = !side;
    sides[side] -= size;
    sides[!side] += size;
    moved = true;
  }
  return moved;
}

static Part half_of(Arena *arena, const Part *part, const bool *is_right, bool side) {
  size_t count = 0, members = 0, tallies = 0;
  for (size_t at = 0; at < part->count; at++) count += is_right[at] == side;
  for (size_t i = 0; i < part->tally_count; i++) {
    uint32_t on_side = part->tallies[i].on_side[side];
    members += on_side > 1 ? on_side : 0;
    tallies += on_side > 1;
  }
  uint32_t *sizes = NEW_UNSET(arena, uint32_t, count);
  Part half = {NEW_UNSET(arena, uint32_t, count),
               0,
               sizes,
               NEW_UNSET(arena, uint32_t, count + 1),
               NEW_UNSET(arena, uint32_t, members),
               NEW_UNSET(arena, Tally, tallies),
               0};
  members = 0;
  for (size_t at = 0; at < part->count; at++) {
    if (is_right[at] != side) continue;
    half.nodes[half.count] = part->nodes[at];
    sizes[half.count] = part->sizes[at];
    half.firsts[half.count++] = (uint32_t)members;
    FOR_EACH_TALLY (tally, part, at) {
      uint32_t *slot = &tally->on_side[side];
      if (*slot == 1) continue;
      if (!(*slot & RENUMBERED)) {
        half.tallies[half.tally_count] = (Tally){.weight = tally->weight};
        *slot = RENUMBERED | (uint32_t)half.tally_count++;
      }
      half.memberships[members++] = *slot & ~RENUMBERED;
    }
  }
  half.firsts[half.count] = (uint32_t)members;
  return half;
}

// Returns false if the part stays as it is.
static bool split(const Bisector *bisector, Arena *arena, const Part *part, Part halves[2]) {
  uint64_t total = 0, sides[2] = {0};
  for (size_t at = 0; at < part->count; at++) total += part->sizes[at];
  if (part->count < 3 || total <= bisector->least) return false;
  bool *is_right = NEW_UNSET(arena, bool, part->count);
  for (size_t at = 0; at < part->count; at++) {
    bool right = is_right[at] =
        at + 1 == part->count || (at && (sides[1] || 2 * sides[0] + part->sizes[at] > total));
    sides[right] += part->sizes[at];
    FOR_EACH_TALLY (tally, part, at) tally->on_side[right]++;
  }
  for (int i = 0; i < SWEEPS && sweep(bisector, part, is_right, sides); i++) continue;
  for (int side = 0; side < 2; side++) halves[side] = half_of(arena, part, is_right, side);
  if (!halves[0].count || !halves[1].count) return false;
  halves[0].nodes = memcpy(part->nodes, halves[0].nodes, halves[0].count * sizeof(uint32_t));
  halves[1].nodes =
      memcpy(part->nodes + halves[0].count, halves[1].nodes, halves[1].count * sizeof(uint32_t));
  return true;
}

static void split_fully(const Bisector *bisector, const Part *part) {
  Arena arena = {0};
  Part halves[2];
  if (split(bisector, &arena, part, halves))
    for (int side = 0; side < 2; side++) split_fully(bisector, &halves[side]);
  arena_release(&arena);
}

static void run_task(void *context, size_t index) {
  const Bisector *bisector = context;
  split_fully(bisector, &bisector->parts[index]);
}

static Part whole_of(Arena *arena, const Graph *graph, uint32_t *order) {
  const AffinityList *affinities = &graph->affinities;
  uint32_t *firsts = NEW_ARRAY(arena, uint32_t, graph->count + 2);
  FOR_EACH (Affinity affinity, *affinities)
    for (uint32_t i = 0; i < affinity.count; i++) firsts[affinity.members[i] + 2]++;
  for (uint32_t node = 0; node < graph->count; node++) {
    order[node] = node;
    firsts[node + 2] += firsts[node + 1];
  }
  Part whole = {order,
                graph->count,
                graph->sizes,
                firsts,
                NEW_UNSET(arena, uint32_t, firsts[graph->count + 1]),
                NEW_UNSET(arena, Tally, affinities->count),
                affinities->count};
  for (uint32_t index = 0; index < affinities->count; index++) {
    Affinity affinity = affinities->items[index];
    whole.tallies[index] = (Tally){.weight = affinity.weight};
    for (uint32_t i = 0; i < affinity.count; i++)
      whole.memberships[firsts[affinity.members[i] + 1]++] = index;
  }
  return whole;
}

void bisect(const Graph *graph, uint64_t least, size_t threads, uint32_t *order) {
  Arena arena = {0};
  uint32_t most = 0;
  FOR_EACH (Affinity affinity, graph->affinities) most = MAX(most, affinity.count);
  Part whole = whole_of(&arena, graph, order), halves[2];
  Bisector bisector = {NEW_UNSET(&arena, int32_t, most + 1), least, halves};
  for (uint32_t n = 0; n <= most; n++)
    bisector.steps[n] =
        (int32_t)(((n + 1) * fixed_log2(n + 2) - n * fixed_log2(n + 1)) >> FRACTION_BITS);
  if (split(&bisector, &arena, &whole, halves))
    run_parallel(MIN(threads, whole.firsts[whole.count] / MEMBERS_FOR_A_THREAD), 2, run_task,
                 &bisector);
  arena_release(&arena);
}
