#include "code/fetching.h"

enum { MOST_EXITS = 16 };

// The items of the batch that lies so many ahead of the one that starts at `first`.
#define FOR_BATCH(at, list, first, ahead)                                                          \
  for (size_t at = (first) + (size_t)(ahead)*FETCH_BATCH,                                          \
              end = MIN(at + FETCH_BATCH, (list)->count);                                          \
       at < end; at++)

static const Code *code_at(const Program *program, const SectionList *list, size_t at) {
  uint32_t id = list->items[at]->id;
  return id < program->by_id.count ? program->by_id.items[id] : NULL;
}

void fetch_codes_of_sections(const Program *program, const SectionList *list, size_t first) {
  FOR_BATCH (at, list, first, 3) {
    fetch(list->items[at]);
    fetch(&list->items[at]->alignment);
  }
  FOR_BATCH (at, list, first, 2)
    if (list->items[at]->id < program->by_id.count)
      fetch(&program->by_id.items[list->items[at]->id]);
  FOR_BATCH (at, list, first, 1) fetch(code_at(program, list, at));
}

static void fetch_exits(const FunctionList *list, size_t first) {
  FOR_BATCH (at, list, first, 2) fetch(list->items[at]);
  FOR_BATCH (at, list, first, 1) {
    const Function *function = list->items[at];
    fetch(function->code);
    for (size_t i = 0; i < MIN(function->exits.count, MOST_EXITS); i++)
      fetch(&function->exits.items[i].gap);
  }
}

void fetch_called_codes(const FunctionList *list, size_t first) {
  fetch_exits(list, first);
  FOR_BATCH (at, list, first, 0)
    for (size_t i = 0; i < MIN(list->items[at]->exits.count, MOST_EXITS); i++)
      fetch(list->items[at]->exits.items[i].code);
}

void fetch_callees(const FunctionList *list, size_t first) {
  fetch_exits(list, first);
  FOR_BATCH (at, list, first, 0)
    for (size_t i = 0; i < MIN(list->items[at]->exits.count, MOST_EXITS); i++) {
      const Exit *exit = &list->items[at]->exits.items[i];
      if (!exit->callee) continue;
      fetch(exit->target);
      fetch(exit->callee);
    }
}
