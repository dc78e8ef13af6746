// The types and flags that well-known section names imply.
#pragma once

#include <stdint.h>

typedef struct KnownSection {
  const char *glob;
  uint32_t type;
  uint64_t flags; // besides SHF_ALLOC
} KnownSection;

// NULL for any other name.
const KnownSection *known_section(const char *name);
