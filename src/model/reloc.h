// Reading relocations, and what a target needs to apply them.
#pragma once

#include "model/symbol.h"

// Fills section->relocs, sorted by offset, unless that is done. A malformed entry is fatal.
void section_load_relocs(Link *link, Section *section);
// For raw relocations with addends where the ABI has none, or the reverse: replaces them with
// entries whose addends mean what a Reloc's does.
void section_adopt_relocs(Link *link, Section *section, bool is_compact);
// Debug sections have most of the relocations, so they are read one at a time and not stored.
size_t section_raw_reloc_count(const Link *link, const Section *section);
Reloc section_raw_reloc(Link *link, const Section *section, size_t index);
// The index of the first loaded relocation at or after the offset.
size_t section_first_reloc(const Section *section, uint64_t offset);
// The first one that is at the very offset, or NULL.
const Reloc *section_reloc_at(const Section *section, uint64_t offset);
bool section_has_relocs_in(const Section *section, uint64_t start, uint64_t end);

// As section_first_reloc, for one who goes forwards: `*last` is the answer before, or zero, and
// gets this one.
static inline size_t section_next_reloc(const Section *section, uint64_t offset, size_t *last) {
  const RelocList *relocs = &section->relocs;
  size_t at = *last;
  at += at < relocs->count && relocs->items[at].offset < offset;
  bool is_right = (!at || relocs->items[at - 1].offset < offset) &&
                  (at == relocs->count || relocs->items[at].offset >= offset);
  return *last = is_right ? at : section_first_reloc(section, offset);
}

// Whether an addend to this symbol, which has a section, counts input bytes and not output bytes.
bool addend_is_an_offset(const Link *link, const Symbol *symbol);
// Symbol plus addend in the current layout, without the Thumb bit.
OutputPlace reloc_locate(const Link *link, const Reloc *reloc);
static inline uint64_t reloc_target(const Link *link, const Reloc *reloc) {
  return reloc_locate(link, reloc).address;
}
// The same, for as long as no edit is added. It has no section if the target cannot be put so.
Bearing reloc_bearing(const Link *link, const Reloc *reloc);

// What a reference means, whichever symbol it is made through: equal for folded sections and for
// merged constants. It has no padding, so it can be hashed.
typedef struct Referent {
  const void *base; // a section, or a symbol that has none
  uint64_t offset;
  int64_t addend;
} Referent;

Referent reloc_referent(const Reloc *reloc);

// A relocation or a site with its addresses in the current layout.
typedef struct Fixup {
  Link *link;
  Section *section;
  const Reloc *reloc;
  uint64_t address, target;
  uint8_t *bytes; // the place in the output; NULL while sites are sized
  bool dead;      // a passive or debug section refers to dropped code: `target` is a marker
} Fixup;

// Reports an error that names the place, the relocation and its target.
void fixup_error(const Fixup *fixup, const char *format, ...) PRINTF_LIKE(2);
// Each of these reports a value that does not pass, and returns whether it passed.
bool fixup_check_range(const Fixup *fixup, int64_t value, int64_t min, int64_t max);
bool fixup_check_signed(const Fixup *fixup, int64_t value, unsigned width);
bool fixup_check_multiple(const Fixup *fixup, int64_t value, unsigned multiple);
