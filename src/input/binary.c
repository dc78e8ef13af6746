// -b binary: a file's bytes become a .data section between two symbols.
#include <ctype.h>

#include "input/loader.h"

static void define(Link *link, InputFile *file, const char *suffix, Section *section,
                   uint64_t value) {
  char *name = arena_format(link->arena, "_binary_%s_%s", file->path, suffix);
  for (char *letter = name; *letter; letter++)
    if (!isalnum((unsigned char)*letter)) *letter = '_';
  Symbol *symbol = symbol_intern(link, name);
  if (symbol_is_defined(symbol))
    diag_error(link->diag, "%s: multiple definition of `%s'", file->name, name);
  symbol->state = SYMBOL_DEFINED;
  symbol->object_defined = true;
  symbol->file = file;
  symbol->section = section;
  symbol->value = value;
}

void load_binary(Link *link, const char *path, Bytes bytes) {
  if (bytes.size > INT32_MAX)
    diag_fatal(link->diag, "%s: the file is larger than the limit of 2 GiB", path);
  InputFile *file = link_add_file(link, path);
  Section *section = link_add_section(link, ".data", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE, 1);
  section->file = file;
  section->keep = false;
  section->data = bytes.data;
  section->size = (uint32_t)bytes.size;
  define(link, file, "start", section, 0);
  define(link, file, "end", section, bytes.size);
  define(link, file, "size", NULL, bytes.size);
}
