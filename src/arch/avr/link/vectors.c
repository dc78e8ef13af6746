// --shrink-ivt: deletes the slots of the vector table that follow the last handler.
//
// avr-libc's table is one jump to __init and one to each __vector_N. Every __vector_N that the
// program leaves undefined is a weak alias of __bad_interrupt, which jumps to __vector_default,
// itself a weak alias of the reset slot.
#include "arch/avr/link/avr.h"

static bool is_alias(const Symbol *a, int64_t addend, const Symbol *b) {
  return b && a->state == SYMBOL_DEFINED && b->state == SYMBOL_DEFINED &&
         a->section == b->section && a->value + (uint64_t)addend == b->value;
}

// Zero unless the section is evenly spaced jumps and nothing else. A core with jmp may still have
// two-byte slots, so the family does not tell.
static uint32_t slot_size(const Section *table) {
  size_t count = table->relocs.count;
  if (!count || (table->size != 2 * count && table->size != 4 * count)) return 0;
  uint32_t size = table->size / (uint32_t)count;
  for (size_t i = 0; i < count; i++) {
    const Reloc *reloc = &table->relocs.items[i];
    if (reloc->offset != i * size || (reloc->type != R_AVR_CALL && reloc->type != R_AVR_13_PCREL))
      return 0;
  }
  return size;
}

static bool slot_is_needed(const Link *link, const Section *table, uint32_t slot, uint32_t size) {
  const Reloc *jump = &table->relocs.items[slot];
  const uint8_t *marks = avr_state(link)->marks[table->id] + jump->offset / 2;
  return slot < MAX(link->options.min_vector_slots, 1) ||
         !is_alias(jump->symbol, jump->addend, symbol_find(link, "__bad_interrupt")) ||
         (marks[0] | marks[size / 2 - 1]) & MARK_LABEL;
}

// Returns why the table has to stay, or NULL.
static const char *shrink(Link *link) {
  const Symbol *start = symbol_find(link, "__vectors");
  Section *table = start ? start->section : NULL;
  if (!table || !avr_state(link)->marks[table->id]) return "the program has no __vectors table";
  uint32_t size = slot_size(table);
  if (!size || start->value || !avr_has_fixed_stride(table))
    return "__vectors is not a .vectors section of evenly spaced jumps";
  if (!avr_is_relaxable(table))
    return arena_format(link->arena, "%s was not assembled for relaxation", table->file->name);
  const Symbol *fallback = symbol_find(link, "__vector_default");
  if (fallback && symbol_is_defined(fallback) && !is_alias(fallback, 0, start))
    return "the program defines __vector_default (BADISR_vect), which every unused slot leads to";

  uint32_t kept = table->size / size;
  while (!slot_is_needed(link, table, kept - 1, size)) kept--;
  if (kept * size < table->size)
    section_delete(link, table, kept * size, table->size - kept * size);
  return NULL;
}

void avr_shrink_vectors(Link *link) {
  const char *obstacle = link->elf_flags & AVR_FLAGS_RELAXABLE ? shrink(link) : "it needs --relax";
  if (obstacle) diag_warning(link->diag, "--shrink-ivt keeps the whole vector table: %s", obstacle);
}
