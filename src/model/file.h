#pragma once

#include "base/map.h"
#include "model/symbol.h"

typedef struct SectionGroup {
  const char *signature;
  Section *first; // of the ring of members
  bool is_comdat;
} SectionGroup;

// An object that is part of the link.
struct InputFile {
  const char *name;    // for messages: "libc.a(printf.o)"
  const char *path;    // the object's path, or its name within the archive
  const char *archive; // the archive's path, or NULL
  ElfFile elf;
  uint32_t id; // position in Link.files
  bool just_symbols;
  bool from_lto;             // the plugin compiled it, so its path is a temporary one
  bool is_ir;                // stands in for a compiler's IR until that is compiled
  const Section *stack_note; // .note.GNU-stack, whose flags say if code runs on the stack

  Section **sections; // by ELF index; NULL for tables that only describe the object
  uint32_t section_count;
  VEC(SectionGroup) groups;
  Section *common; // holds the common symbols that this file won

  ElfSymbolTable symbol_table;
  Symbol *null_symbol;
  VEC(Symbol) named_locals; // may lack section symbols and the assembler's .L labels
  Symbol **local_symbols; // by ELF index; NULL for one of those until a loaded relocation names it
  Symbol **globals;       // by ELF index less first_global, after resolution and --wrap
  uint32_t first_global, symbol_count;

  // Why an archive member was extracted. Without a file, an option or a script asked.
  Symbol *extracted_for;
  InputFile *extracted_by;

  struct SourceLines *source_lines; // decoded when a message first needs them
  struct Extents *extents;          // likewise
};

// NULL for a label that nothing has needed yet.
static inline Symbol *file_symbol(const InputFile *file, uint32_t index) {
  return index < file->first_global ? file->local_symbols[index]
                                    : file->globals[index - file->first_global];
}

// Reads such a label.
static inline void file_read_label(const InputFile *file, uint32_t index, Symbol *label) {
  ElfSymbol from = elf_symbol(&file->symbol_table, index);
  *label = (Symbol){.name = (const char *)file->symbol_table.names.data + from.name,
                    .file = (InputFile *)file,
                    .section = file->sections[from.section],
                    .value = from.value,
                    .state = SYMBOL_DEFINED,
                    .binding = STB_LOCAL,
                    .type = from.type,
                    .other = from.other};
}

// The first section with this name, or NULL.
Section *file_find_section(const InputFile *file, const char *name);
