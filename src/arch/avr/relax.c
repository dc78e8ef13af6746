// Relaxation: each call and jmp becomes a site that takes two bytes when rcall or rjmp reaches.
//
// Sites start short and the layout loop grows those that do not reach, so a wrapped jump is judged
// at its final distance and needs no safety margin. A call before a ret becomes a jump, and a ret
// that nothing can reach any more is deleted.
#include "arch/avr/avr.h"

// A site's operand.
enum { SITE_CALLS = 1, SITE_FILLS_SLOT = 2 };

static void add_site(Link *link, Section *section, const Reloc *reloc, uint32_t operand) {
  uint32_t size = avr_reloc_types[reloc->type].size;
  section_add_edit(link, section,
                   (Edit){.kind = EDIT_SITE,
                          .offset = reloc->offset,
                          .old_size = size,
                          .new_size = operand & SITE_FILLS_SLOT ? size : 2,
                          .operand = operand,
                          .reloc = *reloc});
}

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

// Returns where the bytes that it looked at end.
static uint32_t relax_transfer(Link *link, Section *section, const Reloc *reloc) {
  const uint8_t *marks = avr_state(link)->marks[section->id];
  uint32_t at = reloc->offset, next = at + avr_reloc_types[reloc->type].size;
  uint16_t word = load16(section->data + at);
  bool called = is_call(word) || is_rcall(word);
  bool before_ret = next + 2 <= section->size && load16(section->data + next) == OP_RET;
  bool calls = called && (!before_ret || link->options.no_call_ret_replacement ||
                          calls_next(section, reloc, next));
  if (marks[at / 2] & MARK_PINNED) return next;
  if (reloc->type == R_AVR_CALL || calls != called)
    add_site(link, section, reloc, calls ? SITE_CALLS : 0);
  if (calls || !before_ret || marks[next / 2] || may_be_skipped(section, at)) return next;
  section_delete(link, section, next, 2);
  return next + 2;
}

static void relax_section(Link *link, Section *section) {
  bool has_slots = avr_has_fixed_stride(section);
  // Only the vector table has an edit already: the deletion of its end.
  uint32_t done = 0, end = section->edits.count ? section->edits.items[0].offset : section->size;
  FOR_EACH_REF (const Reloc *reloc, section->relocs) {
    if (reloc->offset < done || reloc->offset >= end || !is_transfer(section, reloc)) continue;
    if (!has_slots) {
      done = relax_transfer(link, section, reloc);
    } else if (is_jmp(load16(section->data + reloc->offset))) {
      add_site(link, section, reloc, SITE_FILLS_SLOT); // rjmp is a cycle faster
      done = reloc->offset + 4;
    }
  }
}

void avr_relax(Link *link) {
  FOR_EACH (InputFile *file, link->files) {
    if (!(file->elf.header.flags & AVR_FLAGS_RELAXABLE)) continue;
    for (uint32_t i = 0; i < file->section_count; i++) {
      Section *section = file->sections[i];
      if (section && avr_state(link)->marks[section->id]) relax_section(link, section);
    }
    avr_keep_alignments(link, file);
    for (uint32_t i = 0; i < file->section_count; i++)
      if (file->sections[i]) section_sort_edits(file->sections[i]);
  }
}

static bool short_form_reaches(const Fixup *fixup) {
  return fits_signed(avr_short_distance(fixup), 13);
}

uint32_t avr_size_site(const Fixup *fixup, const Edit *site, uint32_t at_least) {
  bool may_shrink = at_least <= 2 && !(site->operand & SITE_FILLS_SLOT);
  return may_shrink && short_form_reaches(fixup) ? 2 : site->old_size;
}

void avr_write_site(const Fixup *fixup, const Edit *site) {
  bool calls = site->operand & SITE_CALLS;
  if (site->new_size == 2) {
    avr_write_short(fixup, calls ? OP_RCALL : OP_RJMP);
  } else if (site->operand & SITE_FILLS_SLOT && short_form_reaches(fixup)) {
    avr_write_short(fixup, OP_RJMP);
    store16(fixup->bytes + 2, OP_NOP);
  } else {
    avr_write_long(fixup, calls ? OP_CALL : OP_JMP);
  }
}
