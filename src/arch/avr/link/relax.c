// Relaxation: each call and jmp becomes a site, which takes two bytes when rcall or rjmp reaches.
// A call before a ret becomes a jump, and a ret that nothing can reach any more is deleted.
#include "arch/avr/link/avr.h"

static bool is_transfer(const Section *section, const Reloc *reloc) {
  if (reloc->offset % 2 || (reloc->type != R_AVR_CALL && reloc->type != R_AVR_13_PCREL))
    return false;
  uint16_t word = load16(section->data + reloc->offset);
  return reloc->type == R_AVR_CALL ? is_call(word) || is_jmp(word)
                                   : is_rcall(word) || is_rjmp(word);
}

// A call of the next instruction makes room on the stack or spends time.
static bool calls_next(const Section *section, const Reloc *reloc, uint32_t next) {
  return reloc->symbol->section == section &&
         reloc->symbol->value + (uint64_t)reloc->addend == next;
}

// What precedes a section's first instruction is not known.
static bool may_be_skipped(const Section *section, uint32_t offset) {
  return offset < 2 || is_skip(load16(section->data + offset - 2));
}

Transfer avr_plan_transfer(const Link *link, const Section *section, const Reloc *reloc) {
  const uint8_t *marks = avr_state(link)->marks[section->id];
  uint32_t at = reloc->offset, size = avr_reloc_types[reloc->type].size, next = at + size;
  uint16_t word = load16(section->data + at);
  bool before_ret = next + 2 <= section->size && load16(section->data + next) == OP_RET;
  if ((is_call(word) || is_rcall(word)) &&
      (!before_ret || link->options.no_call_ret_replacement || calls_next(section, reloc, next)))
    return (Transfer){OP_RCALL, size};
  bool ret_goes = before_ret && !marks[next / 2] && !may_be_skipped(section, at);
  return (Transfer){OP_RJMP, ret_goes ? size + 2 : size};
}

// Returns where the bytes that it has dealt with end.
static uint32_t relax_transfer(Link *link, Section *section, const Reloc *reloc) {
  uint32_t at = reloc->offset, size = avr_reloc_types[reloc->type].size;
  uint16_t word = load16(section->data + at);
  if (avr_has_fixed_stride(section)) {
    if (is_jmp(word)) avr_add_site(link, section, *reloc, size, OP_RJMP | SITE_FILLS_SLOT);
    return at + size;
  }
  const uint8_t *marks = avr_state(link)->marks[section->id] + at / 2;
  if ((marks[0] | marks[size / 2 - 1]) & MARK_PINNED) return at + size;
  Transfer plan = avr_plan_transfer(link, section, reloc);
  if (size == 4) avr_add_site(link, section, *reloc, size, plan.opcode);
  else if (plan.opcode != with_jump_distance(word, 0))
    avr_add_site(link, section, *reloc, size, plan.opcode | SITE_STAYS_SHORT);
  if (plan.size > size) section_delete(link, section, at + size, 2);
  return at + plan.size;
}

// Rewriting and --shrink-ivt have made their edits already.
static void relax_section(Link *link, Section *section) {
  section_sort_edits(section);
  Section earlier = *section;
  earlier.edits.items =
      arena_copy(link->arena, section->edits.items, section->edits.count * sizeof(Edit));
  uint32_t done = 0;
  FOR_EACH_REF (const Reloc *reloc, section->relocs)
    if (reloc->offset >= done && is_transfer(section, reloc) &&
        !section_edit_at(&earlier, reloc->offset))
      done = relax_transfer(link, section, reloc);
}

void avr_relax(Link *link) {
  const AvrState *state = avr_state(link);
  FOR_EACH_WITH_CONTENTS (Section *section, link->sections)
    if (state->marks[section->id] && avr_is_relaxable(section)) relax_section(link, section);
  FOR_EACH (Padding padding, state->paddings)
    if (padding.section->edits.count) section_add_edit(link, padding.section, padding.edit);
  FOR_EACH_WITH_CONTENTS (Section *section, link->sections) section_sort_edits(section);
}
