#include "base/partition.h"

#include <stdbool.h>

#include "unit.h"

enum { NODES = 40, LABELS = 3, NOWHERE = NODES };

typedef struct Graph {
  uint32_t count, classes[NODES], targets[NODES][LABELS];
  bool differ[NODES + 1][NODES + 1];
} Graph;

static uint32_t below(uint64_t *seed, uint32_t limit) {
  *seed = *seed * 6364136223846793005 + 1442695040888963407;
  return (uint32_t)(*seed >> 33) % limit;
}

// Few classes, few labels and near targets, so that many nodes are equal or nearly so.
static ArcList make_graph(Arena *arena, uint64_t *seed, Graph *graph) {
  *graph = (Graph){.count = 1 + below(seed, NODES)};
  uint32_t labels = 1 + below(seed, LABELS), spread = 1 + below(seed, 3);
  ArcList arcs = {0};
  for (uint32_t node = 0; node < graph->count; node++) {
    graph->classes[node] = below(seed, 10) ? 0 : graph->count - 1;
    for (uint32_t label = 0; label < LABELS; label++) {
      bool has_arc = label < labels && below(seed, 20);
      uint32_t to = has_arc ? (node + label + 1 + below(seed, spread)) % graph->count : NOWHERE;
      graph->targets[node][label] = to;
      if (has_arc) VEC_PUSH(arena, arcs, (Arc){node, to, label});
    }
  }
  return arcs;
}

static bool find_more_differences(Graph *graph) {
  bool found = false;
  for (uint32_t a = 0; a < graph->count; a++)
    for (uint32_t b = 0; b < graph->count; b++) {
      bool differ = graph->classes[a] != graph->classes[b];
      for (int label = 0; label < LABELS; label++) {
        uint32_t left = graph->targets[a][label], right = graph->targets[b][label];
        differ |= (left == NOWHERE) != (right == NOWHERE) || graph->differ[left][right];
      }
      found |= differ && !graph->differ[a][b];
      graph->differ[a][b] = differ;
    }
  return found;
}

TEST(random_graphs_agree_with_comparing_each_pair) {
  uint64_t seed = 1;
  size_t equal_pairs = 0;
  for (int i = 0; i < 2000; i++) {
    Graph graph;
    ArcList arcs = make_graph(arena, &seed, &graph);
    while (find_more_differences(&graph)) continue;
    refine_partition(graph.classes, graph.count, arcs);
    for (uint32_t a = 0; a < graph.count; a++) {
      assert_true(graph.classes[a] < graph.count);
      for (uint32_t b = 0; b < a; b++) {
        assert_int_equal(graph.classes[a] != graph.classes[b], graph.differ[a][b]);
        equal_pairs += !graph.differ[a][b];
      }
    }
  }
  assert_true(equal_pairs > 10000);
}

int main(void) {
  const struct CMUnitTest partition[] = {
      cmocka_unit_test(random_graphs_agree_with_comparing_each_pair)};
  return cmocka_run_group_tests(partition, NULL, NULL);
}
