#include "layout/known_sections.h"

#include "base/text.h"
#include "layout/items.h"

const KnownSection *known_section(const char *name) {
  static const KnownSection known[] = {
      {".text", SHT_PROGBITS, SHF_EXECINSTR},
      {".text.*", SHT_PROGBITS, SHF_EXECINSTR},
      {".init", SHT_PROGBITS, SHF_EXECINSTR},
      {".fini", SHT_PROGBITS, SHF_EXECINSTR},
      {".rodata", SHT_PROGBITS, 0},
      {".rodata.*", SHT_PROGBITS, 0},
      {".data", SHT_PROGBITS, SHF_WRITE},
      {".data.*", SHT_PROGBITS, SHF_WRITE},
      {".data1", SHT_PROGBITS, SHF_WRITE},
      {".got", SHT_PROGBITS, SHF_WRITE},
      {".persistent", SHT_PROGBITS, SHF_WRITE},
      {".persistent.*", SHT_PROGBITS, SHF_WRITE},
      {".bss", SHT_NOBITS, SHF_WRITE},
      {".bss.*", SHT_NOBITS, SHF_WRITE},
      {".noinit", SHT_NOBITS, SHF_WRITE},
      {".noinit.*", SHT_NOBITS, SHF_WRITE},
      {".preinit_array", SHT_PREINIT_ARRAY, SHF_WRITE},
      {".init_array", SHT_INIT_ARRAY, SHF_WRITE},
      {".fini_array", SHT_FINI_ARRAY, SHF_WRITE},
  };
  for (size_t i = 0; i < COUNT_OF(known); i++)
    if (glob_matches(known[i].glob, name)) return &known[i];
  return NULL;
}
