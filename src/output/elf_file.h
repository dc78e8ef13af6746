// An ELF file under construction, image or object.
#pragma once

#include "output/symtab.h"

typedef struct ElfWriter {
  Link *link;
  Buffer file, names;
  VEC(ElfSection) sections;
  size_t zeros_end;    // the file's spare room is known to be zero up to here
  const bool *written; // see write_output
} ElfWriter;

// Leaves room for the headers, and adds the null section. The size is only a hint.
ElfWriter writer_start(Link *link, uint64_t expected_size);
// `section` is the one to blame if the file gets too large.
void writer_grow_to(ElfWriter *writer, uint64_t size, const char *section);
ElfSection *writer_add_header(ElfWriter *writer, const char *name, ElfSection header);
// Appends the contents too.
void writer_add_table(ElfWriter *writer, const char *name, ElfSection header,
                      const Buffer *contents);
// Gives it a file_offset at the end, unless it has one.
void writer_place_output(ElfWriter *writer, OutputSection *output);
// Places it, writes the contents and adds the header.
void writer_add_output(ElfWriter *writer, OutputSection *output);
// Returns the index of .symtab.
uint32_t writer_add_symbols(ElfWriter *writer, const SymbolTable *table);
// Adds the section names, the section table and the headers.
void writer_finish(ElfWriter *writer, uint16_t type);
