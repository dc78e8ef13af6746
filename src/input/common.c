// Gives common symbols their places, in a section named COMMON in the file that won each.
#include "input/loader.h"

typedef struct Common {
  Symbol *symbol;
  uint64_t order;
} Common;

// GNU ld allocates in the order of its hash table. Following it, at the table's initial size,
// leaves the variables of a small program at the addresses that they had.
static uint64_t gnu_bucket(const char *name) {
  uint64_t hash = 0, length = strlen(name);
  for (uint64_t i = 0; i <= length; i++) {
    hash += (i < length ? (unsigned char)name[i] : length) * 0x20001;
    hash ^= hash >> 2;
  }
  return hash % 4051;
}

static uint64_t allocation_order(const Link *link, const Symbol *symbol) {
  uint64_t alignment = MIN(symbol->value, 32);
  SortCommon sort = link->options.sort_common;
  uint64_t rank = sort == COMMON_ASCENDING    ? alignment
                  : sort == COMMON_DESCENDING ? 16 - MIN(alignment, 16)
                                              : 0;
  return rank << 32 | gnu_bucket(symbol->name);
}

static int compare_commons(const void *a, const void *b) {
  return COMPARE(((const Common *)a)->order, ((const Common *)b)->order);
}

static int compare_by_file(const void *a, const void *b) {
  return COMPARE((*(Section *const *)a)->file->id, (*(Section *const *)b)->file->id);
}

static void place(Link *link, Symbol *symbol) {
  InputFile *file = symbol->file;
  if (!file->common) {
    file->common = link_add_section(link, "COMMON", SHT_NOBITS, SHF_ALLOC | SHF_WRITE, 1);
    file->common->file = file;
    file->common->keep = false;
  }
  Section *section = file->common;
  uint64_t alignment = MAX(symbol->value, 1), offset = align_up(section->size, alignment);
  if (offset + symbol->size > INT32_MAX)
    diag_fatal(link->diag, "%s: its common symbols are larger than the limit of 2 GiB", file->name);
  section->alignment = MAX(section->alignment, alignment);
  section->size = (uint32_t)(offset + symbol->size);
  symbol->state = SYMBOL_DEFINED;
  symbol->section = section;
  symbol->value = offset;
  symbol->type = STT_OBJECT;
}

void place_common_symbols(Link *link) {
  VEC(Common) commons = {0};
  for (size_t i = link->globals.count; i--;) {
    Symbol *symbol = link->globals.items[i];
    if (symbol->state == SYMBOL_COMMON)
      VEC_PUSH(link->arena, commons, (Common){symbol, allocation_order(link, symbol)});
  }
  if (!commons.count) return;
  VEC_SORT(commons, compare_commons);
  FOR_EACH (Common common, commons) place(link, common.symbol);
  VEC_SORT(link->sections, compare_by_file);
  for (size_t i = 0; i < link->sections.count; i++) link->sections.items[i]->id = (uint32_t)i;
}
