// Walks that ask ahead for what their bodies will read.
//
// A target's address lies three pointers away: symbol, section, edit. In a large link none of them
// is in the cache, and fetching each step for many at once is several times faster than waiting.
#pragma once

#include "model/symbol.h"

enum { FETCH_BATCH = 16 };

// Into load order, which is that of memory too. For a list whose order makes no difference.
void sections_sort_if_many(SectionList *list);

void fetch_contents_of_sections(const SectionList *list, size_t first);
void fetch_targets_of_sections(const SectionList *list, size_t first);
void fetch_targets_of_relocs(const Section *section, size_t first);
void fetch_targets_of_edits(const Section *section, size_t first);
void fetch_places_of_symbols(const SymbolList *list, size_t first);
void fetch_places_of_locals(const InputFile *file, size_t first);

#define FETCHING(fetch_batch, from, item)                                                          \
  (each_at % FETCH_BATCH ? (void)0 : fetch_batch(from, each_at), item)

// For a body that reads the bytes, relocations or edits of live sections.
#define FOR_EACH_WITH_CONTENTS(declaration, list)                                                  \
  FOR_EACH_AS(declaration, list,                                                                   \
              FETCHING(fetch_contents_of_sections, &(list), (list).items[each_at]))

// For a body that follows the references of live sections. It covers the first few of each section,
// and the next two cover the rest.
#define FOR_EACH_REFERRER(declaration, list)                                                       \
  FOR_EACH_AS(declaration, list,                                                                   \
              FETCHING(fetch_targets_of_sections, &(list), (list).items[each_at]))
#define FOR_EACH_RELOC(declaration, section)                                                       \
  FOR_EACH_AS(declaration, (section)->relocs,                                                      \
              FETCHING(fetch_targets_of_relocs, section, &(section)->relocs.items[each_at]))
#define FOR_EACH_EDIT(declaration, section)                                                        \
  FOR_EACH_AS(declaration, (section)->edits,                                                       \
              FETCHING(fetch_targets_of_edits, section, &(section)->edits.items[each_at]))

// For a body that asks where each symbol is.
#define FOR_EACH_SYMBOL(declaration, list)                                                         \
  FOR_EACH_AS(declaration, list, FETCHING(fetch_places_of_symbols, &(list), (list).items[each_at]))
#define FOR_EACH_LOCAL(declaration, file)                                                          \
  FOR_EACH_AS(declaration, (file)->named_locals,                                                   \
              FETCHING(fetch_places_of_locals, file, &(file)->named_locals.items[each_at]))
