#include "output/relocs.h"

#include "debug/debug.h"

typedef struct RelocTable {
  Link *link;
  uint8_t *contents;    // of the output section
  uint32_t first_index; // of an output section
  bool has_addends;
  Buffer entries;
} RelocTable;

static bool lists_relocs(const Section *section) { return !section->pieces.count; }

void mark_relocated_symbols(Link *link) {
  FOR_EACH_SECTION (Section *section, link->sections) {
    if (!section->live || !lists_relocs(section)) continue;
    section_load_relocs(link, section);
    FOR_EACH (Reloc reloc, section->relocs) reloc.symbol->relocated = true;
    FOR_EACH (Edit edit, section->edits)
      if (edit.kind == EDIT_SITE) edit.reloc.symbol->relocated = true;
  }
}

// False if the entry is better left out.
static bool aim(RelocTable *table, const Section *section, const Reloc *reloc, ElfReloc *entry) {
  Link *link = table->link;
  const Symbol *symbol = reloc->symbol;
  if (symbol_is_dead(symbol)) {
    if (section_is_allocated(section)) return false;
    entry->addend = (int64_t)debug_dead_marker(link, section);
    return true;
  }
  const OutputSection *home = symbol_output(symbol);
  uint64_t base = symbol_address(symbol);
  entry->symbol = symbol->table_index;
  if (!entry->symbol) {
    // The symbol table starts with one symbol for each output section.
    entry->symbol = home && home->exists ? home->index - table->first_index + 1 : 0;
    base = entry->symbol ? home->address : 0;
  }
  entry->addend = (int64_t)(reloc_target(link, reloc) - base);
  return true;
}

static void put_entry(RelocTable *table, const Section *section, const Reloc *reloc, uint32_t type,
                      uint64_t offset) {
  Link *link = table->link;
  ElfReloc entry = {.offset = section->address + offset - output_origin(link, section->output),
                    .type = type};
  if (!aim(table, section, reloc, &entry)) return;
  elf_put_reloc(&table->entries, link->target->is_64bit, table->has_addends, &entry);
  if (table->has_addends || !link->options.relocatable) return;
  uint8_t *place = table->contents + entry.offset;
  if (link->target->read_addend(type, place) != entry.addend &&
      !link->target->write_addend(type, place, entry.addend))
    diag_error(link->diag, "%s cannot hold its addend once -r has joined the sections\n  at %s",
               target_reloc_name(link->target, type),
               link_describe_place(link, section, reloc->offset));
}

// A relaxed instruction is listed as what it has become.
static void put_place(RelocTable *table, const Section *section, const Reloc *reloc,
                      uint64_t offset, uint32_t size) {
  const Target *target = table->link->target;
  Bytes code = {table->contents + (section->address - section->output->address) + offset, size};
  bool may_differ = target->final_reloc_type && !table->link->options.relocatable;
  put_entry(table, section, reloc,
            may_differ ? target->final_reloc_type(reloc->type, code) : reloc->type, offset);
}

static void put_section(RelocTable *table, const Section *section) {
  const Edit *listed = NULL;
  FOR_EACH_REF (const Reloc *reloc, section->relocs) {
    const Edit *edit = section_edit_at(section, reloc->offset);
    if (!edit)
      put_place(table, section, reloc, section_map(section, reloc->offset),
                table->link->target->reloc_types[reloc->type].size);
    else if (edit != listed && edit->kind == EDIT_SITE && edit->new_size)
      put_place(table, section, &edit->reloc, edit->new_offset, edit->new_size);
    listed = edit;
  }
}

static uint32_t first_output_index(const Link *link) {
  FOR_EACH (const OutputSection *output, link->outputs)
    if (output->exists) return output->index;
  return 0;
}

uint32_t add_reloc_table(ElfWriter *writer, const OutputSection *output, uint32_t symtab_index) {
  Link *link = writer->link;
  if (output->type == SHT_NOBITS) return 0;
  RelocTable table = {link,
                      writer->file.data + output->file_offset,
                      first_output_index(link),
                      !link->target->read_addend,
                      {.arena = link->arena}};
  FOR_EACH (const Item *item, output->items)
    FOR_EACH (const Section *section, item->sections)
      if (lists_relocs(section)) put_section(&table, section);
  if (!table.entries.size) return 0;
  bool is_64bit = link->target->is_64bit;
  writer_add_table(
      writer, arena_format(link->arena, ".rel%s%s", table.has_addends ? "a" : "", output->name),
      (ElfSection){.type = table.has_addends ? SHT_RELA : SHT_REL,
                   .flags = SHF_INFO_LINK,
                   .link = symtab_index,
                   .info = output->index,
                   .alignment = is_64bit ? 8 : 4,
                   .entry_size = elf_reloc_size(is_64bit, table.has_addends)},
      &table.entries);
  return (uint32_t)writer->sections.count - 1;
}
