// Sorts the sections of one pattern, as SORT and its relatives in the script ask.
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "layout/items.h"

typedef struct Sortable {
  Section *section;
  const Section *as; // the one by whose name or alignment it is sorted
  SortKey keys[2], by_file;
} Sortable;

// .ctors.N and .dtors.N count down from 65535. Negative if the name holds no priority.
static long init_priority(const char *name) {
  const char *dot = strrchr(name, '.');
  if (!dot || !isdigit((unsigned char)dot[1])) return -1;
  char *end;
  long priority = strtol(dot + 1, &end, 10);
  if (*end) return -1;
  return starts_with(name, ".ctors.") || starts_with(name, ".dtors.") ? 65535 - priority : priority;
}

static int compare_by(SortKey key, const Section *a, const Section *b) {
  if (key == SORT_BY_NAME_REVERSED) return compare_by(SORT_BY_NAME, b, a);
  if (key == SORT_BY_INIT_PRIORITY_REVERSED) return compare_by(SORT_BY_INIT_PRIORITY, b, a);
  if (key == SORT_BY_ALIGNMENT) return COMPARE(b->alignment, a->alignment);
  if (key == SORT_BY_INIT_PRIORITY) {
    long first = init_priority(a->name), second = init_priority(b->name);
    if (first >= 0 && second >= 0 && first != second) return COMPARE(first, second);
  }
  return key == SORT_BY_NAME || key == SORT_BY_INIT_PRIORITY ? strcmp(a->name, b->name) : 0;
}

static int compare_sortables(const void *left, const void *right) {
  const Sortable *a = left, *b = right;
  int order = 0;
  if (a->by_file) {
    const InputFile *first = a->section->file, *second = b->section->file;
    order = strcmp(first->archive ? first->archive : first->path,
                   second->archive ? second->archive : second->path);
    if (!order) order = strcmp(first->path, second->path);
    if (a->by_file == SORT_BY_NAME_REVERSED) order = COMPARE(0, order);
  }
  for (size_t i = 0; i < 2 && !order; i++) order = compare_by(b->keys[i], a->as, b->as);
  return order;
}

// --sort-section adds its key after the pattern's own.
static Sortable sortable(Link *link, const Item *item, Section *section) {
  const InputPattern *input = &item->statement->pattern;
  Sortable entry = {section, section, .by_file = input->sort_files};
  FOR_EACH_REF (const SectionPattern *pattern, input->sections) {
    if (input->sections.count > 1 && !section_pattern_matches(link, pattern, section)) continue;
    memcpy(entry.keys, pattern->sort, sizeof entry.keys);
    bool runs_in_sequence =
        text_equal(pattern->glob, ".init") || text_equal(pattern->glob, ".fini");
    bool by_priority =
        entry.keys[0] == SORT_BY_INIT_PRIORITY || entry.keys[0] == SORT_BY_INIT_PRIORITY_REVERSED;
    if (entry.keys[0] != SORT_NEVER && !by_priority && !entry.keys[1] && !runs_in_sequence)
      entry.keys[entry.keys[0] != SORT_UNSPECIFIED] = link->options.sort_section;
    break;
  }
  return entry;
}

typedef VEC(Sortable) SortableList;

static bool has_key(const Sortable *entry) { return entry->keys[0] > SORT_NEVER; }

// False if the keys are too mixed. Beside one kind of key, a section without any stays behind the
// greatest that came before it.
static bool give_one_key(const SortableList *list) {
  Sortable greatest = list->items[0];
  FOR_EACH (Sortable entry, *list)
    if (has_key(&entry)) memcpy(greatest.keys, entry.keys, sizeof entry.keys);
  FOR_EACH (Sortable entry, *list)
    if ((has_key(&entry) || (entry.by_file && has_key(&greatest))) &&
        memcmp(entry.keys, greatest.keys, sizeof entry.keys) != 0)
      return false;
  FOR_EACH_REF (Sortable *entry, *list) {
    if (compare_sortables(entry, &greatest) > 0) greatest.as = entry->as;
    if (has_key(entry)) continue;
    entry->as = greatest.as;
    memcpy(entry->keys, greatest.keys, sizeof entry->keys);
  }
  return true;
}

typedef struct TreeNode {
  const Sortable *entry;
  struct TreeNode *sides[2];
} TreeNode;

// Mixed keys are no ordering. GNU ld's result is that of a search tree, which each section
// descends by its own key.
static void list_by_tree(Arena *arena, const SortableList *list, Section **sorted) {
  TreeNode *node = NULL;
  FOR_EACH_REF (const Sortable *entry, *list) {
    TreeNode **place = &node;
    while (*place) place = &(*place)->sides[compare_sortables((*place)->entry, entry) <= 0];
    *place = NEW(arena, TreeNode);
    (*place)->entry = entry;
  }
  VEC(TreeNode *) path = {0};
  for (; node || path.count; node = node->sides[1]) {
    for (; node; node = node->sides[0]) VEC_PUSH(arena, path, node);
    node = path.items[--path.count];
    *sorted++ = node->entry->section;
  }
}

void sort_pattern(Link *link, Item *item) {
  if (item->sections.count < 2 || !item_is_sorted(link, item)) return;
  SortableList list = {0};
  FOR_EACH (Section *section, item->sections)
    VEC_PUSH(link->arena, list, sortable(link, item, section));
  if (!give_one_key(&list)) {
    list_by_tree(link->arena, &list, item->sections.items);
    return;
  }
  VEC_SORT(list, compare_sortables);
  for (size_t i = 0; i < list.count; i++) item->sections.items[i] = list.items[i].section;
}
