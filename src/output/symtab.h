#pragma once

#include "model/link.h"

typedef struct SymbolTable {
  Buffer entries, names, large_indexes;
  uint32_t count, first_global;
  bool has_large_indexes;
} SymbolTable;

// The output sections must have their indexes.
SymbolTable build_symbol_table(Link *link);
// What the values of symbols and the offsets of relocations count from in this section.
uint64_t output_origin(const Link *link, const OutputSection *output);
