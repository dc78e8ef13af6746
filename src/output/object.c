#include "output/object.h"

#include "output/relocs.h"

typedef struct Group {
  const SectionGroup *input;
  Symbol *signature;
} Group;

typedef VEC(Group) GroupList;

static GroupList list_groups(Link *link) {
  GroupList groups = {0};
  FOR_EACH (const InputFile *file, link->files)
    FOR_EACH_REF (const SectionGroup *group, file->groups) {
      if (link->script.force_group_allocation) return groups;
      Section *member = group->first;
      while (!member->live && member->next_in_group != group->first) member = member->next_in_group;
      if (!member->live) continue;
      Symbol *signature = symbol_add_local(link, group->signature, member, 0, 0, STT_NOTYPE);
      signature->relocated = true;
      VEC_PUSH(link->arena, groups, (Group){group, signature});
    }
  return groups;
}

static void add_member(ElfWriter *writer, Buffer *words, uint32_t index) {
  put_le(words, 4, index);
  writer->sections.items[index].flags |= SHF_GROUP;
}

// A group's header has to precede those of its members, so its place was reserved.
static void fill_group(ElfWriter *writer, uint32_t index, Group group, const uint32_t *reloc_tables,
                       uint32_t symtab) {
  Buffer words = {.arena = writer->link->arena};
  put_le(&words, 4, group.input->is_comdat ? GRP_COMDAT : 0);
  const Section *member = group.input->first;
  do {
    uint32_t own = member->live ? member->output->index : 0;
    if (own) add_member(writer, &words, own);
    if (reloc_tables[own]) add_member(writer, &words, reloc_tables[own]);
    member = member->next_in_group;
  } while (member != group.input->first);
  writer_add_table(writer, ".group",
                   (ElfSection){.type = SHT_GROUP,
                                .link = symtab,
                                .info = group.signature->table_index,
                                .alignment = 4,
                                .entry_size = 4},
                   &words);
  writer->sections.items[index] = writer->sections.items[--writer->sections.count];
}

// What only the final link heeds.
static uint64_t flags_to_pass_on(const OutputSection *output) {
  uint64_t any = 0, all = ~0ULL;
  FOR_EACH (const Item *item, output->items)
    FOR_EACH (const Section *section, item->sections) {
      any |= section->flags;
      all &= section->flags;
    }
  return any & (SHF_GNU_RETAIN | (all & SHF_EXCLUDE));
}

// GNU's tools heed their own flags and kinds of symbol only in an object that says it has them.
static bool has_gnu_extensions(const Link *link, const SymbolTable *symbols) {
  ElfSymbolTable table = {link->target->is_64bit, .entries = buffer_bytes(&symbols->entries)};
  for (uint32_t i = 0; i < symbols->count; i++) {
    ElfSymbol symbol = elf_symbol(&table, i);
    if (symbol.type == STT_GNU_IFUNC || symbol.binding == STB_GNU_UNIQUE) return true;
  }
  FOR_EACH (const OutputSection *output, link->outputs)
    if (output->exists && output->flags & SHF_GNU_RETAIN) return true;
  return false;
}

Bytes build_object(Link *link) {
  ElfWriter writer = writer_start(link, 0);
  GroupList groups = list_groups(link);
  uint32_t count = (uint32_t)groups.count;
  for (uint32_t i = 0; i < count; i++) VEC_PUSH(link->arena, writer.sections, (ElfSection){0});
  FOR_EACH (OutputSection *output, link->outputs) output->index = output->exists ? ++count : 0;
  FOR_EACH (OutputSection *output, link->outputs) {
    output->flags |= flags_to_pass_on(output);
    if (output->exists) writer_add_output(&writer, output);
  }
  mark_relocated_symbols(link);
  SymbolTable symbols = build_symbol_table(link);
  uint32_t symtab = writer_add_symbols(&writer, &symbols);
  uint32_t *reloc_tables = NEW_ARRAY(link->arena, uint32_t, count + 1);
  FOR_EACH (const OutputSection *output, link->outputs)
    if (output->exists) reloc_tables[output->index] = add_reloc_table(&writer, output, symtab);
  for (uint32_t i = 0; i < groups.count; i++)
    fill_group(&writer, i + 1, groups.items[i], reloc_tables, symtab);
  if (has_gnu_extensions(link, &symbols)) link->os_abi = ELFOSABI_GNU;
  writer_finish(&writer, ET_REL);
  diag_stop_on_errors(link->diag);
  return buffer_bytes(&writer.file);
}
