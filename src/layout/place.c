// Puts the live sections into their patterns in the script's order, and sums up output sections.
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

void absorb_section(OutputSection *output, const Section *section) {
  // These flags hold for the whole only if they hold for every part.
  const uint64_t common = SHF_MERGE | SHF_STRINGS | (SHF_MASKPROC & ~SHF_EXCLUDE);
  uint64_t flags = section->flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR | SHF_TLS | common);
  if (output->type == SHT_NULL) {
    output->type = section->type;
    output->flags = flags;
    output->entry_size = section->entry_size;
  }
  bool is_special =
      output->type == SHT_NOBITS || output->type == SHT_NOTE || output->type >= SHT_LOPROC;
  if (is_special && output->type != section->type && section->type != SHT_NOBITS)
    output->type = SHT_PROGBITS;
  if (output->entry_size != section->entry_size ||
      (output->flags ^ flags) & (SHF_MERGE | SHF_STRINGS)) {
    output->entry_size = 0;
    flags &= ~(uint64_t)(SHF_MERGE | SHF_STRINGS);
  }
  output->flags = ((output->flags | flags) & ~common) | (output->flags & flags & common);
  output->alignment = MAX(output->alignment, section->alignment);
}

// GNU ld takes a section without inputs for writable unless a data command is what creates it.
static bool starts_with_data(const OutputSection *output) {
  FOR_EACH (const Item *item, output->items)
    if (item->statement->kind != STATEMENT_PATTERN) return item->statement->kind == STATEMENT_DATA;
  return false;
}

// These have their type even if .ctors or plain data comes first.
static uint32_t type_by_name(const char *name) {
  if (text_equal(name, ".preinit_array")) return SHT_PREINIT_ARRAY;
  if (text_equal(name, ".init_array")) return SHT_INIT_ARRAY;
  return text_equal(name, ".fini_array") ? SHT_FINI_ARRAY : SHT_PROGBITS;
}

bool summarize_output(Link *link, OutputSection *output) {
  output->type = SHT_NULL;
  output->flags = output->entry_size = 0;
  output->alignment = MAX(output->least_alignment, 1);
  bool has_data = false, needed = false;
  FOR_EACH (const Item *item, output->items) {
    has_data |= item->statement->kind == STATEMENT_DATA;
    FOR_EACH_SECTION (const Section *section, item->sections) {
      if (is_unused_stub(link, section)) continue;
      absorb_section(output, section);
      needed |= section->keep;
    }
  }
  if (has_data) {
    bool writable = output->type == SHT_NULL && !starts_with_data(output);
    absorb_section(output, &(Section){.type = SHT_PROGBITS,
                                      .flags = SHF_ALLOC | (writable ? SHF_WRITE : 0),
                                      .alignment = 1});
  }
  if (output->type == SHT_NULL) return false;
  if (output->type == SHT_PROGBITS) output->type = type_by_name(output->name);
  if (output->spec->kind == OUTPUT_NOLOAD) output->type = SHT_NOBITS;
  if (output->spec->kind == OUTPUT_NOT_ALLOCATED) output->flags &= ~(uint64_t)SHF_ALLOC;
  if (output->spec->read_only) output->flags &= ~(uint64_t)SHF_WRITE;
  return needed;
}

// Constructors in .ctors run from the end, and those in .init_array from the start.
static bool runs_backwards(const Section *section) {
  const char *output = section->output->name;
  return (starts_with(section->name, ".ctors") && text_equal(output, ".init_array")) ||
         (starts_with(section->name, ".dtors") && text_equal(output, ".fini_array"));
}

static void reverse_pointers(Link *link, Section *section) {
  uint32_t size = link->target->is_64bit ? 8 : 4;
  if (!section->data || section->size % size) return;
  uint8_t *reversed = arena_alloc(link->arena, section->size);
  for (uint32_t at = 0; at < section->size; at += size)
    memcpy(reversed + section->size - size - at, section->data + at, size);
  RelocList relocs = {0};
  for (size_t i = section->relocs.count; i--;) {
    Reloc reloc = section->relocs.items[i];
    if (reloc.offset % size || link->target->reloc_types[reloc.type].size != size)
      return; // no list of pointers
    reloc.offset = section->size - size - reloc.offset;
    VEC_PUSH(link->arena, relocs, reloc);
  }
  section->data = reversed;
  section->relocs = relocs;
}

// A section in the same region as the one before it also loads where that one does.
static void inherit_load_regions(Link *link) {
  const OutputSpec *previous = NULL;
  FOR_EACH (OutputSection *output, link->outputs) {
    OutputSpec *spec = output->spec;
    const Region *region = spec->region ? find_region(link, spec->region) : NULL;
    if (previous && !spec->load_region && !spec->load_address && !spec->address &&
        region == (previous->region ? find_region(link, previous->region) : NULL))
      spec->load_region = previous->load_region;
    previous = spec;
  }
}

static void bind_bounds(Link *link, OutputSection *output) {
  if (!is_c_identifier(output->name) || find_declared_output(link, output->name) != output) return;
  Symbol *start = symbol_find(link, arena_format(link->arena, "__start_%s", output->name));
  Symbol *stop = symbol_find(link, arena_format(link->arena, "__stop_%s", output->name));
  if (start && start->provided && !start->script_defined) output->start_symbol = start;
  if (stop && stop->provided && !stop->script_defined) output->stop_symbol = stop;
}

// Assembly may give a section no flags. Among others that are loaded, it is part of the program.
static void spread_allocation(const OutputSection *output) {
  if (!output_is_allocated(output)) return;
  FOR_EACH (const Item *item, output->items)
    FOR_EACH_SECTION (Section *section, item->sections)
      if (!section_is_allocated(section) && !section_is_debug(section)) section->flags |= SHF_ALLOC;
}

void place_sections(Link *link) {
  SectionList orphans = {0};
  FOR_EACH_SECTION (Section *section, link->sections) {
    if (!section->live) continue;
    if (!section->item) {
      VEC_PUSH(link->arena, orphans, section);
      continue;
    }
    section->output = section->item->output;
    VEC_PUSH(link->arena, section->item->sections, section);
    if (runs_backwards(section)) reverse_pointers(link, section);
  }
  FOR_EACH (Item *top, link->items) {
    if (!top->output) continue;
    FOR_EACH (Item *item, top->output->items) sort_pattern(link, item);
    summarize_output(link, top->output);
    spread_allocation(top->output);
  }
  apply_inserts(link);
  place_orphans(link, &orphans);
  FOR_EACH (Item *item, link->items) {
    if (!item->output || item->output->disabled) continue;
    VEC_PUSH(link->arena, link->outputs, item->output);
    bind_bounds(link, item->output);
  }
  inherit_load_regions(link);
}
