// Finds the words of code that the program refers to, and those whose size must not change.
//
// Only allocated sections count as referring, so that -g cannot change the image. An object's
// link-relax flag promises a relocation on every branch, but instructions written as `.word` and
// some compilers break that promise, so the code is also read.
#include "arch/avr/link/avr.h"
#include "base/text.h"

bool avr_has_fixed_stride(const Section *section) {
  const char *name = section->name;
  return text_equal(name, ".vectors") || starts_with(name, ".jumptables") ||
         starts_with(name, ".progmem.gcc_sw_table") || starts_with(name, ".trampolines");
}

// The marked code that holds a symbol, or NULL.
static const Section *code_of_symbol(const Link *link, const Symbol *symbol) {
  const Section *section = symbol->section ? section_home_of(symbol->section, symbol->value) : NULL;
  return section && avr_state(link)->marks[section->id] ? section : NULL;
}

static void pin(uint8_t *marks, uint64_t from, uint64_t to) {
  for (uint64_t at = MIN(from, to); at < MAX(from, to); at += 2) marks[at / 2] |= MARK_PINNED;
}

// The sign of a narrow difference is not recorded. If both readings fit, neither span may change.
static void mark_difference(uint8_t *marks, const Section *section, uint64_t end, Bytes field) {
  uint64_t value = load_le(field.data, field.size);
  uint64_t before = end - value, after = end - (uint64_t)sign_extend(value, 8 * field.size);
  marks[end / 2] |= MARK_MEASURED;
  if (before <= section->size) marks[before / 2] |= MARK_LABEL;
  if (after <= section->size) marks[after / 2] |= MARK_LABEL;
  if (before <= section->size && after <= section->size) pin(marks, before, after);
}

static void mark_reference(Link *link, const Section *from, const Reloc *reloc) {
  const Symbol *symbol = reloc->symbol;
  // Most name a global that starts its section, and that place is marked anyway.
  if (symbol->binding != STB_LOCAL && !reloc->addend && !avr_is_difference(reloc->type) &&
      !symbol->value)
    return;
  const Section *section = code_of_symbol(link, symbol);
  if (!section) return;
  uint8_t *marks = avr_state(link)->marks[section->id];
  uint64_t offset = reloc->symbol->value + (uint64_t)reloc->addend;
  if (offset > section->size) {
    pin(marks, 0, section->size); // there is no telling which instruction is meant
    return;
  }
  marks[offset / 2] |= MARK_LABEL;
  if (avr_is_difference(reloc->type))
    mark_difference(marks, section, offset,
                    (Bytes){from->data + reloc->offset, avr_reloc_types[reloc->type].size});
  // `table - 2` may mean the instruction there, or a distance that an index makes up for.
  else if (symbol->type != STT_SECTION && !avr_only_transfers(reloc->type))
    pin(marks, MIN(symbol->value, section->size), offset);
}

static void mark_symbol(Link *link, const Symbol *symbol) {
  const Section *section = code_of_symbol(link, symbol);
  if (section && symbol->value <= section->size)
    avr_state(link)->marks[section->id][symbol->value / 2] |= MARK_LABEL;
}

static uint32_t size_at(const Link *link, const Section *section, uint32_t offset) {
  return avr_has(link, AVR_REDUCED) ? 2 : instruction_size(load16(section->data + offset));
}

static void pin_resolved_branches(const Link *link, const Section *section, uint8_t *marks) {
  for (uint32_t at = 0; at + 2 <= section->size; at += size_at(link, section, at)) {
    uint16_t word = load16(section->data + at);
    if (!(is_branch(word) || is_rjmp(word) || is_rcall(word)) || section_reloc_at(section, at))
      continue;
    uint64_t target = at + 2 + (uint64_t)relative_distance(word);
    if (target > section->size) continue;
    marks[target / 2] |= MARK_LABEL;
    pin(marks, at + 2, target);
  }
}

// A jump that nothing names and nothing falls into is reached by arithmetic: it is in a table.
static void pin_jump_tables(const Link *link, const Section *section, uint8_t *marks) {
  uint32_t start = 0; // of the run of jumps and returns
  bool is_table = false, skipped = false;
  for (uint32_t at = 0, next; at + 2 <= section->size; at = next) {
    uint16_t word = load16(section->data + at);
    next = MIN(at + size_at(link, section, at), section->size);
    bool jumps = is_jmp(word) || is_rjmp(word);
    if (skipped || !(jumps || word == OP_RET || word == OP_RETI || (is_table && word == OP_NOP))) {
      start = next;
      is_table = false;
    } else if (is_table || (jumps && at > start && !(marks[at / 2] & MARK_LABEL))) {
      pin(marks, is_table ? at : start, next);
      is_table = true;
    }
    skipped = is_skip(word);
  }
}

static bool is_live_code(const Section *section) {
  return section->live && section_is_allocated(section) && section_is_code(section) &&
         section->data;
}

void avr_mark_code(Link *link) {
  uint8_t **marks = avr_state(link)->marks =
      NEW_ARRAY(link->arena, uint8_t *, link->sections.count);
  FOR_EACH_SECTION (Section *section, link->sections)
    if (is_live_code(section)) marks[section->id] = arena_alloc(link->arena, section->size / 2 + 1);
  FOR_EACH_SYMBOL (Symbol *symbol, link->globals) mark_symbol(link, symbol);
  FOR_EACH (InputFile *file, link->files)
    FOR_EACH_LOCAL (Symbol *symbol, file)
      if (symbol->type == STT_FUNC) mark_symbol(link, symbol);
  FOR_EACH_REFERRER (Section *section, link->sections)
    if (section->live && section_is_allocated(section))
      FOR_EACH_RELOC (const Reloc *reloc, section) mark_reference(link, section, reloc);
  FOR_EACH_WITH_CONTENTS (Section *section, link->sections) {
    if (!marks[section->id]) continue;
    pin_resolved_branches(link, section, marks[section->id]);
    pin_jump_tables(link, section, marks[section->id]);
  }
}
