#include "model/extents.h"

#include "base/sort.h"

// Places have the section's id in their upper half.
typedef struct Extent {
  uint64_t start, end;
  uint64_t furthest_end; // of this one and those before
  uint32_t index;
} Extent;

typedef struct Extents {
  VEC(Extent) by_start;
} Extents;

static uint64_t place_in(const Section *section, uint64_t offset) {
  return (uint64_t)section->id << 32 | MIN(offset, UINT32_MAX);
}

static uint64_t start_of(const void *extent) { return ((const Extent *)extent)->start; }

static Extents *read_extents(Arena *arena, const InputFile *file) {
  Extents *extents = NEW(arena, Extents);
  for (uint32_t i = 1; i < file->symbol_table.count; i++) {
    ElfSymbol symbol = elf_symbol(&file->symbol_table, i);
    const Section *section =
        symbol.section < file->section_count ? file->sections[symbol.section] : NULL;
    uint64_t start = symbol.type == STT_FUNC ? symbol.value & ~1ULL : symbol.value;
    if (section && symbol.size)
      VEC_PUSH(
          arena, extents->by_start,
          (Extent){place_in(section, start), place_in(section, start + symbol.size), .index = i});
  }
  VEC_RANK(extents->by_start, start_of);
  uint64_t furthest = 0;
  FOR_EACH_REF (Extent *extent, extents->by_start)
    extent->furthest_end = furthest = MAX(furthest, extent->end);
  return extents;
}

uint32_t enclosing_symbol(Link *link, const Section *section, uint64_t offset) {
  InputFile *file = section->file;
  if (!file->extents) file->extents = read_extents(link->arena, file);
  const Extent *all = file->extents->by_start.items;
  uint64_t place = place_in(section, offset);
  size_t at = 0;
  SKIP_WHILE(at, file->extents->by_start.count, all[at].start <= place);
  uint32_t first = 0;
  while (at-- && all[at].furthest_end > place)
    if (all[at].end > place && (!first || all[at].index < first)) first = all[at].index;
  return first;
}
