// Inserting a byte into an ELF file moves everything after it, and most bytes in a script are a
// syntax error. The linker would refuse nearly every such input at once. So one part of a file
// changes in place, and a script changes by whole words.
#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "format/elf.h"
#include "fuzz.h"

enum { WINDOW = 256 };

typedef struct Part {
  size_t offset, size;
} Part;

static Part choose_part(const ElfFile *file, const char *pattern, unsigned *seed) {
  const ElfHeader *header = &file->header;
  if (!strcmp(pattern, "*") && rand_r(seed) % 4 == 0)
    return rand_r(seed) % 8 ? (Part){header->sections_offset,
                                     header->section_count * elf_section_size(header->is_64bit)}
                            : (Part){0, elf_header_size(header->is_64bit)};
  Part chosen = {0};
  for (uint32_t i = 0, matches = 0; i < header->section_count; i++) {
    ElfSection section = elf_section(file, i);
    const char *name = elf_string(file->section_names, section.name);
    if (name && elf_section_bytes(file, &section).size && !fnmatch(pattern, name, FNM_EXTMATCH) &&
        (uint32_t)rand_r(seed) % ++matches == 0)
      chosen = (Part){section.offset, section.size};
  }
  return chosen;
}

// Where sizes, offsets and indexes tend to go wrong.
static uint64_t edgy_number(uint64_t old, unsigned *seed) {
  uint64_t power = 1ULL << rand_r(seed) % 64, small = (uint64_t)rand_r(seed) % 9;
  const uint64_t choices[] = {small,       -small, old + small, old - small,
                              old ^ power, power,  power - 1,   (uint64_t)rand_r(seed)};
  return choices[(size_t)rand_r(seed) % COUNT_OF(choices)];
}

static void change_field(uint8_t *data, size_t size, unsigned *seed) {
  size_t width = (size_t)1 << rand_r(seed) % 3;
  if (width > size) return;
  uint8_t *field = data + (size_t)rand_r(seed) % (size / width) * width;
  store_le(field, width, edgy_number(load_le(field, width), seed));
}

bool mutate_elf(uint8_t *data, size_t size, const char *pattern, unsigned seed) {
  ElfFile file;
  if (elf_open((Bytes){data, size}, &file)) return false;
  Part part = choose_part(&file, pattern, &seed);
  if (!part.size) return false;
  size_t length = 1 + (size_t)rand_r(&seed) % MIN(part.size, WINDOW);
  size_t skip = (size_t)rand_r(&seed) % (part.size - length + 1);
  if (rand_r(&seed) % 4) change_field(data + part.offset, part.size, &seed);
  else LLVMFuzzerMutate(data + part.offset + skip, length, length);
  if (rand_r(&seed) % 16 == 0) data[OPTION_BYTE] = (uint8_t)rand_r(&seed);
  return true;
}

static bool is_in_word(uint8_t byte) { return isalnum(byte) || byte == '_' || byte == '.'; }

// The word at a random place, or the line.
static Part choose_text(const uint8_t *data, size_t size, bool whole_line, unsigned *seed) {
  size_t start = (size_t)rand_r(seed) % size, end = start;
  while (start && (whole_line ? data[start - 1] != '\n' : is_in_word(data[start - 1]))) start--;
  while (end < size && (whole_line ? data[end] != '\n' : is_in_word(data[end]))) end++;
  return (Part){start, end - start};
}

size_t mutate_words(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  if (!size || rand_r(&seed) % 4 == 0) return 0;
  bool whole_line = rand_r(&seed) % 3 == 0;
  Part old = choose_text(data, size, whole_line, &seed);
  Part other = choose_text(data, size, whole_line, &seed);
  char text[WINDOW];
  size_t length = MIN(other.size, sizeof text);
  memcpy(text, data + other.offset, length);
  if (old.size && isdigit(data[old.offset]))
    length = (size_t)snprintf(text, sizeof text, "%#" PRIx64, edgy_number(0x1000, &seed));
  if (whole_line && rand_r(&seed) % 2) old.size = 0; // the line is added
  if (size - old.size + length > capacity) return 0;
  memmove(data + old.offset + length, data + old.offset + old.size, size - old.offset - old.size);
  memcpy(data + old.offset, text, length);
  return size - old.size + length;
}
