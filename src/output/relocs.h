// Relocations in the output, for -r and --emit-relocs.
#pragma once

#include "output/elf_file.h"

// Adds a table for an output section that is written already, if it has any relocations.
// Returns its index, or 0.
uint32_t add_reloc_table(ElfWriter *writer, const OutputSection *output, uint32_t symtab_index);
// Sets `relocated` on the symbols that the tables will name.
void mark_relocated_symbols(Link *link);
