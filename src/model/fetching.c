#include "model/fetching.h"

#include "base/sort.h"
#include "model/file.h"

static uint64_t id_of(const void *section) { return (*(Section *const *)section)->id; }

void sections_sort_if_many(SectionList *list) {
  enum { MANY = 512 };
  if (list->count > MANY) VEC_RANK(*list, id_of);
}

typedef struct SymbolBatch {
  const Symbol *symbols[2 * FETCH_BATCH * FETCH_BATCH];
  size_t count;
} SymbolBatch;

static inline void add_symbol(SymbolBatch *batch, const Symbol *symbol) {
  fetch(symbol);
  batch->symbols[batch->count++] = symbol;
}

static void add_relocs(SymbolBatch *batch, const Section *section, size_t first) {
  for (size_t at = first; at < MIN(first + FETCH_BATCH, section->relocs.count); at++)
    if (section->relocs.items[at].symbol != section->file->null_symbol)
      add_symbol(batch, section->relocs.items[at].symbol);
}

static void add_edits(SymbolBatch *batch, const Section *section, size_t first) {
  for (size_t at = first; at < MIN(first + FETCH_BATCH, section->edits.count); at++)
    if (section->edits.items[at].kind == EDIT_SITE)
      add_symbol(batch, section->edits.items[at].reloc.symbol);
}

static void fetch_places(const SymbolBatch *batch) {
  for (size_t i = 0; i < batch->count; i++) fetch(batch->symbols[i]->section);
  for (size_t i = 0; i < batch->count; i++) fetch_edits(batch->symbols[i]->section);
}

static void fetch_contents(const Section *section) {
  if (!section->live) return;
  fetch_edits(section);
  fetch(section->data);
  if (section->relocs.count) fetch(section->relocs.items);
  if (section->relocs.count) fetch(&VEC_LAST(section->relocs).addend);
}

void fetch_contents_of_sections(const SectionList *list, size_t first) {
  size_t next = MIN(first + FETCH_BATCH, list->count), later = MIN(next + FETCH_BATCH, list->count);
  for (size_t at = later; at < MIN(later + FETCH_BATCH, list->count); at++) {
    fetch(list->items[at]);
    fetch(&list->items[at]->output);
    fetch(&list->items[at]->data);
  }
  for (size_t at = next; at < later; at++) fetch_contents(list->items[at]);
}

void fetch_targets_of_sections(const SectionList *list, size_t first) {
  fetch_contents_of_sections(list, first);
  SymbolBatch batch;
  batch.count = 0;
  for (size_t at = first; at < MIN(first + FETCH_BATCH, list->count); at++) {
    if (!list->items[at]->live) continue;
    add_relocs(&batch, list->items[at], 0);
    add_edits(&batch, list->items[at], 0);
  }
  fetch_places(&batch);
}

void fetch_targets_of_relocs(const Section *section, size_t first) {
  SymbolBatch batch;
  batch.count = 0;
  if (first) add_relocs(&batch, section, first);
  fetch_places(&batch);
}

void fetch_targets_of_edits(const Section *section, size_t first) {
  SymbolBatch batch;
  batch.count = 0;
  if (first) add_edits(&batch, section, first);
  fetch_places(&batch);
}

static void fetch_name_and_section(const Symbol *symbol) {
  fetch(symbol->name);
  fetch(symbol->section);
  if (symbol->section) fetch(&symbol->section->output);
}

void fetch_places_of_symbols(const SymbolList *list, size_t first) {
  size_t next = MIN(first + FETCH_BATCH, list->count), later = MIN(next + FETCH_BATCH, list->count);
  for (size_t at = later; at < MIN(later + FETCH_BATCH, list->count); at++) fetch(list->items[at]);
  for (size_t at = next; at < later; at++) fetch_name_and_section(list->items[at]);
  for (size_t at = first; at < next; at++) fetch_edits(list->items[at]->section);
}

void fetch_places_of_locals(const InputFile *file, size_t first) {
  const Symbol *locals = file->named_locals.items;
  size_t count = file->named_locals.count, next = MIN(first + FETCH_BATCH, count);
  for (size_t at = first ? next : 0; at < MIN(next + FETCH_BATCH, count); at++)
    fetch_name_and_section(&locals[at]);
  for (size_t at = first; at < next; at++) fetch_edits(locals[at].section);
}
