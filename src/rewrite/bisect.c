// Recursive graph bisection (Dhulipala and others, 2016), with nodes of different sizes.
//
// The nodes are split into halves of about equal size. Nodes then change sides while that makes the
// affinities more one-sided, as measured by n log n for the n members on each side. The same is
// done within each half. All arithmetic is on integers, so the order is the same on every host.
#include "rewrite/bisect.h"

#include <stdbool.h>

enum { SWEEPS = 6, FRACTION_BITS = 8 };

typedef struct Bisector {
  const uint32_t *sizes;
  const Affinity *affinities;
  VEC(uint32_t) *memberships; // by node
  uint32_t (*on_side)[2];     // by affinity
  int32_t *steps;             // steps[n]: what a member adds to a side that has n
  bool *is_right;             // by node
  uint32_t *spare;
  uint64_t least;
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

static void count_sides(Bisector *bisector, const uint32_t *nodes, size_t count, uint32_t change) {
  for (size_t i = 0; i < count; i++)
    FOR_EACH (uint32_t affinity, bisector->memberships[nodes[i]])
      bisector->on_side[affinity][bisector->is_right[nodes[i]]] += change;
}

static int64_t gain_of_moving(const Bisector *bisector, uint32_t node) {
  int64_t gain = 0;
  bool side = bisector->is_right[node];
  FOR_EACH (uint32_t affinity, bisector->memberships[node]) {
    const uint32_t *members = bisector->on_side[affinity];
    gain += (int64_t)bisector->affinities[affinity].weight *
            (bisector->steps[members[!side]] - bisector->steps[members[side] - 1]);
  }
  return gain;
}

// A move may unbalance the sides only so far.
static bool sweep(Bisector *bisector, const uint32_t *nodes, size_t count, uint64_t sides[2]) {
  bool moved = false;
  for (size_t i = 0; i < count; i++) {
    uint32_t node = nodes[i], size = bisector->sizes[node];
    bool side = bisector->is_right[node];
    if (sides[side] - size < (sides[0] + sides[1]) * 3 / 8 || gain_of_moving(bisector, node) <= 0)
      continue;
    count_sides(bisector, &node, 1, UINT32_MAX);
    bisector->is_right[node] = !side;
    count_sides(bisector, &node, 1, 1);
    sides[side] -= size;
    sides[!side] += size;
    moved = true;
  }
  return moved;
}

static void split(Bisector *bisector, uint32_t *nodes, size_t count) {
  uint64_t total = 0, sides[2] = {0};
  for (size_t i = 0; i < count; i++) total += bisector->sizes[nodes[i]];
  if (count < 3 || total <= bisector->least) return;
  for (size_t i = 0; i < count; i++) {
    bool right = bisector->is_right[nodes[i]] =
        i + 1 == count || (i && (sides[1] || 2 * sides[0] + bisector->sizes[nodes[i]] > total));
    sides[right] += bisector->sizes[nodes[i]];
  }
  count_sides(bisector, nodes, count, 1);
  for (int i = 0; i < SWEEPS && sweep(bisector, nodes, count, sides); i++) continue;
  count_sides(bisector, nodes, count, UINT32_MAX);
  size_t left = 0, right = 0;
  for (size_t i = 0; i < count; i++) {
    if (bisector->is_right[nodes[i]]) bisector->spare[right++] = nodes[i];
    else nodes[left++] = nodes[i];
  }
  memcpy(nodes + left, bisector->spare, right * sizeof *nodes);
  if (!left || !right) return;
  split(bisector, nodes, left);
  split(bisector, nodes + left, right);
}

uint32_t *bisect(Arena *arena, const uint32_t *sizes, size_t count, const AffinityList *affinities,
                 uint64_t least) {
  Bisector bisector = {sizes, affinities->items, .is_right = NEW_ARRAY(arena, bool, count),
                       .spare = NEW_ARRAY(arena, uint32_t, count), .least = least};
  bisector.memberships = arena_alloc(arena, count * sizeof *bisector.memberships);
  bisector.on_side = arena_alloc(arena, affinities->count * sizeof *bisector.on_side);
  size_t most = 0;
  for (uint32_t i = 0; i < affinities->count; i++) {
    most = MAX(most, affinities->items[i].members.count);
    FOR_EACH (uint32_t node, affinities->items[i].members)
      VEC_PUSH(arena, bisector.memberships[node], i);
  }
  bisector.steps = NEW_ARRAY(arena, int32_t, most + 1);
  for (uint32_t n = 0; n <= most; n++)
    bisector.steps[n] =
        (int32_t)(((n + 1) * fixed_log2(n + 2) - n * fixed_log2(n + 1)) >> FRACTION_BITS);
  uint32_t *nodes = NEW_ARRAY(arena, uint32_t, count), *ranks = NEW_ARRAY(arena, uint32_t, count);
  for (uint32_t i = 0; i < count; i++) nodes[i] = i;
  split(&bisector, nodes, count);
  for (uint32_t i = 0; i < count; i++) ranks[nodes[i]] = i;
  return ranks;
}
