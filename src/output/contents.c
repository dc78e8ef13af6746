#include "output/contents.h"

#include "debug/debug.h"
#include "output/debug_sections.h"

static Fixup fixup_at(Link *link, Section *section, const Reloc *reloc, uint64_t offset,
                      uint8_t *out) {
  Fixup fixup = {link, section, reloc, section->address + offset, .bytes = out + offset};
  OutputPlace location = reloc_locate(link, reloc);
  fixup.dead = !location.is_live;
  if (!fixup.dead) fixup.target = location.address;
  else if (!section_is_allocated(section)) fixup.target = debug_dead_marker(link, section);
  return fixup;
}

static void write_edit(Link *link, Section *section, const Edit *edit, uint8_t *out) {
  uint8_t *place = out + edit->new_offset;
  if (edit->kind == EDIT_SITE) {
    Fixup fixup = fixup_at(link, section, &edit->reloc, edit->new_offset, out);
    if (!fixup.dead && link->target->size_site(&fixup, edit, edit->new_size) > edit->new_size)
      fixup_error(&fixup, "moved out of reach after the code was shortened");
    else link->target->write_site(&fixup, edit);
  } else if (edit->kind == EDIT_BYTES) {
    if (edit->bytes) memcpy(place, edit->bytes, edit->new_size);
  } else if (edit->bytes) {
    memset(place, edit->bytes[0], edit->new_size);
  } else {
    link->target->write_nops(place, edit->new_size);
  }
}

static void copy_through_edits(Link *link, Section *section, uint8_t *out) {
  uint32_t from = 0, to = 0;
  FOR_EACH_REF (const Edit *edit, section->edits) {
    if (edit->offset < from || !range_fits(edit->offset, edit->old_size, section->size))
      diag_fatal(link->diag, "%s: the file is corrupt: relocations overlap in %s",
                 section->file->name, section->name);
    from = edit->offset + edit->old_size;
  }
  from = 0;
  FOR_EACH_EDIT (const Edit *edit, section) {
    if (section->data) memcpy(out + to, section->data + from, edit->offset - from);
    write_edit(link, section, edit, out);
    from = edit->offset + edit->old_size;
    to = edit->new_offset + edit->new_size;
  }
  if (section->data) memcpy(out + to, section->data + from, section->size - from);
}

static void relocate(Link *link, Section *section, const Reloc *reloc, uint8_t *out) {
  uint64_t offset = reloc->offset;
  if (section->edits.count) {
    if (section_edit_at(section, offset)) return;
    offset = section_map(section, offset);
    if (!range_fits(offset, link->target->reloc_types[reloc->type].size, section->new_size))
      diag_fatal(link->diag, "%s: the file is corrupt: relocations overlap in %s",
                 section->file->name, section->name);
  }
  Fixup fixup = fixup_at(link, section, reloc, offset, out);
  link->target->relocate(&fixup);
}

void write_section(Link *link, Section *section, uint8_t *out) {
  if (section->pieces.count) {
    if (section->new_size) memcpy(out, section->merged_data, section->new_size);
    return;
  }
  if (write_plain_debug_section(link, section, out)) return;
  copy_through_edits(link, section, out);
  if (link->options.relocatable) return;
  FOR_EACH_RELOC (const Reloc *reloc, section) relocate(link, section, reloc, out);
  for (size_t i = 0, count = section->relocs_loaded ? 0 : section_raw_reloc_count(link, section);
       i < count; i++) {
    Reloc reloc = section_raw_reloc(link, section, i);
    relocate(link, section, &reloc, out);
  }
  if (section->finish) section->finish(link, section, out);
}

typedef struct Filler {
  uint8_t *out;
  uint64_t base, filled_to;
  const Fill *fill;
  uint64_t value; // of the fill's expression
} Filler;

// The pattern starts afresh in each gap.
static uint8_t *fill_up_to(Filler *filler, uint64_t address, uint64_t size) {
  const Fill *fill = filler->fill;
  for (uint64_t i = 0; fill && filler->filled_to + i < address; i++)
    filler->out[filler->filled_to - filler->base + i] =
        fill->pattern.size ? fill->pattern.data[i % fill->pattern.size]
                           : (uint8_t)(filler->value >> (24 - i % 4 * 8));
  filler->filled_to = address + size;
  return filler->out + (address - filler->base);
}

void write_output(Link *link, const OutputSection *output, uint8_t *out, const bool *written) {
  Filler filler = {out, output->address, output->address, output->spec->fill, output->fill_value};
  FOR_EACH (const Item *item, output->items) {
    const Statement *statement = item->statement;
    uint8_t *place = fill_up_to(&filler, item->address,
                                statement->kind == STATEMENT_DATA ? statement->data.size : 0);
    if (statement->kind == STATEMENT_DATA) store_le(place, statement->data.size, item->value);
    if (statement->kind == STATEMENT_FILL) {
      filler.fill = statement->fill;
      filler.value = item->value;
    }
    FOR_EACH_REFERRER (Section *section, item->sections) {
      place = fill_up_to(&filler, section->address, section->new_size);
      if (!written || !written[section->id]) write_section(link, section, place);
    }
  }
  fill_up_to(&filler, output->address + output->size, 0);
}
