// Inserting a byte into an ELF file moves everything after it, and the linker would refuse nearly
// every such input at once. So one part changes in place.
#include <fnmatch.h>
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

bool mutate_elf(uint8_t *data, size_t size, const char *pattern, unsigned seed) {
  ElfFile file;
  if (elf_open((Bytes){data, size}, &file)) return false;
  Part part = choose_part(&file, pattern, &seed);
  if (!part.size) return false;
  size_t length = MIN(part.size, 1 + (size_t)rand_r(&seed) % WINDOW);
  size_t skip = MIN((size_t)rand_r(&seed) % part.size, part.size - length);
  LLVMFuzzerMutate(data + part.offset + skip, length, length);
  if (rand_r(&seed) % 16 == 0) data[OPTION_BYTE] = (uint8_t)rand_r(&seed);
  return true;
}
