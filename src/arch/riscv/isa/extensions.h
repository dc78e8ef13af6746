// The instruction set that an object is built for, as Tag_RISCV_arch spells it.
#pragma once

#include <stdbool.h>

#include "base/vec.h"

typedef struct Extension {
  const char *name;
  unsigned long major, minor;
} Extension;

typedef VEC(Extension) Isa;

// False if the text is malformed, or is for the other register width.
bool isa_parse(Arena *arena, const char *text, bool is_64bit, Isa *isa);
// Sorts the extensions into their canonical order.
const char *isa_text(Arena *arena, Isa *isa, bool is_64bit);
bool isa_has(const Isa *isa, const char *name);
// Adds the extensions of `other`, each in the later of its versions.
void isa_unite(Arena *arena, Isa *isa, const Isa *other);
// Whether no core can run the code of both. If so, names what each has that excludes the other.
bool isas_conflict(const Isa *a, const Isa *b, const char **a_has, const char **b_has);
