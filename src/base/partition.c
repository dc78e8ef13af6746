#include "base/partition.h"

#include "base/sort.h"

// A range of the members, with those that are marked at its front.
typedef struct Class {
  uint32_t first, count, marked;
} Class;

typedef struct Partition {
  Arena arena;
  uint32_t *class_of, *positions; // by node
  uint32_t *members;
  VEC(Class) classes;
  VEC(uint32_t) touched;
} Partition;

static void put_member(const Partition *partition, uint32_t position, uint32_t node) {
  partition->members[position] = node;
  partition->positions[node] = position;
}

static void list_members(Partition *partition, size_t count) {
  Ranked *nodes = NEW_UNSET(&partition->arena, Ranked, count);
  for (size_t node = 0; node < count; node++)
    nodes[node] = (Ranked){partition->class_of[node], node};
  sort_ranked(nodes, count);
  for (uint32_t at = 0; at < count; at++) {
    if (!at || nodes[at].rank != nodes[at - 1].rank)
      VEC_PUSH(&partition->arena, partition->classes, (Class){.first = at});
    VEC_LAST(partition->classes).count++;
    partition->class_of[nodes[at].index] = (uint32_t)partition->classes.count - 1;
    put_member(partition, at, (uint32_t)nodes[at].index);
  }
}

static void mark(Partition *partition, uint32_t node) {
  Class *class = &partition->classes.items[partition->class_of[node]];
  if (!class->marked) VEC_PUSH(&partition->arena, partition->touched, partition->class_of[node]);
  uint32_t front = class->first + class->marked++;
  put_member(partition, partition->positions[node], partition->members[front]);
  put_member(partition, front, node);
}

// The smaller part becomes the new class, so a node is in few classes that are yet to be visited.
static void split_touched(Partition *partition) {
  FOR_EACH (uint32_t number, partition->touched) {
    Class *class = &partition->classes.items[number];
    Class marked = {class->first, .count = class->marked},
          rest = {class->first + class->marked, .count = class->count - class->marked};
    Class smaller = marked.count <= rest.count ? marked : rest;
    *class = marked.count <= rest.count ? rest : marked;
    for (uint32_t at = smaller.first; at < smaller.first + smaller.count; at++)
      partition->class_of[partition->members[at]] = (uint32_t)partition->classes.count;
    if (smaller.count) VEC_PUSH(&partition->arena, partition->classes, smaller);
  }
  partition->touched.count = 0;
}

static uint64_t target_of(const void *arc) { return ((const Arc *)arc)->to; }

void refine_partition(uint32_t *classes, size_t count, ArcList arcs) {
  Partition partition = {.class_of = classes};
  Arena *arena = &partition.arena;
  partition.positions = NEW_UNSET(arena, uint32_t, count);
  partition.members = NEW_UNSET(arena, uint32_t, count);
  list_members(&partition, count);
  VEC_RANK(arcs, target_of);
  uint32_t *first_arcs = NEW_ARRAY(arena, uint32_t, count + 1);
  FOR_EACH (Arc arc, arcs) first_arcs[arc.to + 1]++;
  for (size_t node = 0; node < count; node++) first_arcs[node + 1] += first_arcs[node];

  VEC(Ranked) arriving = {0};
  FOR_EACH (Class class, partition.classes) {
    arriving.count = 0;
    for (uint32_t at = class.first; at < class.first + class.count; at++)
      for (uint32_t node = partition.members[at], i = first_arcs[node]; i < first_arcs[node + 1];
           i++)
        VEC_PUSH(arena, arriving, (Ranked){arcs.items[i].label, arcs.items[i].from});
    sort_ranked(arriving.items, arriving.count);
    for (size_t i = 0; i < arriving.count; i++) {
      mark(&partition, (uint32_t)arriving.items[i].index);
      if (i + 1 == arriving.count || arriving.items[i + 1].rank != arriving.items[i].rank)
        split_touched(&partition);
    }
  }
  arena_release(arena);
}
