// Turns an ELF object into sections and local symbols, and drops duplicate groups.
#include "base/text.h"
#include "format/compress.h"
#include "format/crel.h"
#include "input/loader.h"

enum { MAX_SECTIONS = 1 << 22, MAX_ALIGNMENT = 1 << 30 };

static _Noreturn void corrupt(Link *link, const InputFile *file, const char *what) {
  diag_fatal(link->diag, "%s: the file is corrupt: %s", file->name, what);
}

static bool holds_relocs(const ElfSection *header) {
  return header->type == SHT_REL || header->type == SHT_RELA || header->type == SHT_CREL;
}

static bool describes_object(const ElfSection *header, const char *name) {
  switch (header->type) {
  case SHT_NULL:
  case SHT_SYMTAB:
  case SHT_SYMTAB_SHNDX:
  case SHT_GROUP: return true;
  case SHT_STRTAB: return !(header->flags & SHF_ALLOC) && !starts_with(name, ".stab");
  default: return holds_relocs(header);
  }
}

static bool is_left_out(const Link *link, const Section *section) {
  if (link->options.strip != STRIP_NOTHING && section_is_debug(section)) return true;
  // The bitcode of fat objects would not describe the whole result of a partial link.
  if (link->options.relocatable) return section->type == SHT_LLVM_LTO;
  return section->flags & SHF_EXCLUDE || section == section->file->stack_note ||
         starts_with(section->name, ".gnu.warning") || starts_with(section->name, ".gnu.lto_");
}

static Bytes decompressed(Link *link, Section *section, Bytes contents) {
  const char *problem = NULL;
  if (section->flags & SHF_COMPRESSED) {
    section->flags &= ~(uint64_t)SHF_COMPRESSED;
    problem =
        section_decompress(link->arena, link->target->is_64bit, &contents, &section->alignment);
  } else {
    section->name = arena_format(link->arena, ".%s", section->name + strlen(".z"));
    problem = zdebug_decompress(link->arena, &contents);
  }
  if (problem)
    corrupt(link, section->file,
            arena_format(link->arena, "section %s %s", section->name, problem));
  return contents;
}

static Section *read_section(Link *link, InputFile *file, const ElfSection *header,
                             const char *name) {
  Section *section = NEW(link->arena, Section);
  *section = (Section){.name = name,
                       .file = file,
                       .type = header->type,
                       .flags = (uint32_t)header->flags,
                       .elf_flags = file->elf.header.flags,
                       .alignment = header->alignment,
                       .entry_size = (uint32_t)header->entry_size,
                       .id = (uint32_t)link->sections.count};
  if (text_equal(name, ".note.GNU-stack")) file->stack_note = section;
  section->discarded = is_left_out(link, section);
  section->live = !section->discarded;
  Bytes contents = elf_section_bytes(&file->elf, header);
  if (section->live && (header->flags & SHF_COMPRESSED || starts_with(name, ".zdebug")))
    contents = decompressed(link, section, contents);
  uint64_t size = contents.data ? contents.size : header->size;
  if (size > INT32_MAX)
    diag_fatal(link->diag, "%s: section %s is larger than the limit of 2 GiB", file->name, name);
  section->data = contents.data;
  section->size = section->new_size = (uint32_t)size;
  section->alignment = MAX(section->alignment, 1);
  if (!is_power_of_two(section->alignment) || section->alignment > MAX_ALIGNMENT)
    corrupt(link, file, arena_format(link->arena, "section %s has an impossible alignment", name));
  VEC_PUSH(link->arena, link->sections, section);
  return section;
}

static Section *section_at(Link *link, const InputFile *file, uint32_t index) {
  if (index >= file->section_count) corrupt(link, file, "a section index is out of range");
  return file->sections[index];
}

static void discard(Section *section) {
  section->discarded = true;
  section->live = false;
}

// Debug information in a dropped copy, such as macro tables, is found in the copy that stays.
static void discard_group(Section *first, Section *kept_first) {
  Section *member = first;
  do {
    discard(member);
    Section *kept = kept_first;
    do {
      if (!section_is_allocated(member) && kept->size == member->size &&
          text_equal(kept->name, member->name))
        member->replacement = kept;
      kept = kept->next_in_group;
    } while (kept != kept_first);
    member = member->next_in_group;
  } while (member != first);
}

static const char *group_signature(Link *link, const InputFile *file, uint32_t index) {
  if (index >= file->symbol_count) corrupt(link, file, "a section group has no signature");
  ElfSymbol symbol = elf_symbol(&file->symbol_table, index);
  const Section *section =
      symbol.type == STT_SECTION ? section_at(link, file, symbol.section) : NULL;
  const char *name = section ? section->name : elf_string(file->symbol_table.names, symbol.name);
  if (!name) corrupt(link, file, "a section group has no signature");
  return name;
}

static void read_group(Loader *loader, InputFile *file, const ElfSection *header) {
  Link *link = loader->link;
  Bytes words = elf_section_bytes(&file->elf, header);
  Section *first = NULL, *last = NULL;
  for (size_t at = 4; at + 4 <= words.size; at += 4) {
    Section *member = section_at(link, file, load32(words.data + at));
    if (!member) continue;
    if (member->next_in_group) corrupt(link, file, "a section is in two groups");
    if (last) last->next_in_group = member;
    else first = member;
    member->next_in_group = first;
    last = member;
  }
  if (!first) return;
  SectionGroup group = {group_signature(link, file, header->info), first,
                        load32(words.data) & GRP_COMDAT};
  VEC_PUSH(link->arena, file->groups, group);
  if (!group.is_comdat) return;
  void **kept = map_slot(link->arena, &loader->comdat_groups, text_key(group.signature));
  if (*kept) discard_group(first, *kept);
  else *kept = first;
}

static void attach_relocs(Link *link, InputFile *file, const ElfSection *header) {
  Section *section = section_at(link, file, header->info);
  bool is_64bit = link->target->is_64bit, is_compact = header->type == SHT_CREL;
  bool has_addends = header->type == SHT_RELA;
  if (!section || !header->size) return;
  Bytes entries = elf_section_bytes(&file->elf, header);
  Buffer expanded = {.arena = link->arena};
  bool is_sound = is_compact ? crel_expand(entries, is_64bit, &expanded, &has_addends)
                             : entries.size % elf_reloc_size(is_64bit, has_addends) == 0;
  if (!is_sound || section->raw_relocs.size)
    corrupt(link, file,
            arena_format(link->arena, "the relocations of %s are malformed", section->name));
  section->raw_relocs = is_compact ? buffer_bytes(&expanded) : entries;
  section->raw_relocs_have_addends = has_addends;
  if (has_addends != !link->target->read_addend) section_adopt_relocs(link, section, is_compact);
}

static void read_sections(Loader *loader, InputFile *file) {
  Link *link = loader->link;
  file->section_count = file->elf.header.section_count;
  if (link->sections.count + file->section_count > MAX_SECTIONS)
    diag_fatal(link->diag, "%s: the link has more than the limit of %d sections", file->name,
               MAX_SECTIONS);
  file->sections = NEW_ARRAY(link->arena, Section *, file->section_count);
  for (uint32_t i = 1; i < file->section_count; i++) {
    ElfSection header = elf_section(&file->elf, i);
    const char *name = elf_string(file->elf.section_names, header.name);
    if (!name) corrupt(link, file, "a section's name is out of range");
    if (describes_object(&header, name)) continue;
    file->sections[i] = read_section(link, file, &header, name);
    if (header.flags & SHF_GROUP || !starts_with(name, ".gnu.linkonce.")) continue;
    void **kept = map_slot(link->arena, &loader->link_once_names, text_key(name));
    if (*kept) discard(file->sections[i]);
    else *kept = file->sections[i];
  }
  for (uint32_t i = 1; i < file->section_count; i++) {
    ElfSection header = elf_section(&file->elf, i);
    if (header.type == SHT_GROUP) read_group(loader, file, &header);
    else if (holds_relocs(&header)) attach_relocs(link, file, &header);
    else if (header.flags & SHF_LINK_ORDER && file->sections[i])
      file->sections[i]->link_order = section_at(link, file, header.link);
  }
}

void define_from_elf(Link *link, InputFile *file, const ElfSymbol *from, Symbol *symbol) {
  bool is_absolute =
      file->just_symbols || from->section == SHN_UNDEF || from->section >= ELF_INDEX_ABSOLUTE;
  symbol->state = from->section == ELF_INDEX_COMMON ? SYMBOL_COMMON : SYMBOL_DEFINED;
  symbol->file = file;
  symbol->section = is_absolute ? NULL : section_at(link, file, from->section);
  symbol->thumb = from->type == STT_FUNC && link->target->has_thumb_bit && from->value & 1;
  symbol->value = from->value - symbol->thumb;
  symbol->size = (uint32_t)from->size;
  symbol->binding = from->binding;
  symbol->type = from->type;
}

// Nine symbols in ten of a RISC-V object are labels that only its debug sections refer to.
static bool is_label(const InputFile *file, const ElfSymbol *symbol, const char *name) {
  bool is_temporary = symbol->type == STT_NOTYPE && is_temporary_name(name);
  return (is_temporary || symbol->type == STT_SECTION) && !symbol->size &&
         symbol->section < file->section_count && file->sections[symbol->section];
}

// The name of a section group, such as GCC gives to each table of macros, has no address.
static bool is_signature(const InputFile *file, const ElfSymbol *symbol) {
  return symbol->section && symbol->section < file->section_count &&
         !file->sections[symbol->section];
}

static void define_local(Link *link, InputFile *file, const ElfSymbol *from, Symbol *symbol) {
  symbol->name = elf_string(file->symbol_table.names, from->name);
  define_from_elf(link, file, from, symbol);
  symbol->other = from->other;
  symbol->binding = STB_LOCAL;
}

static void read_locals(Link *link, InputFile *file) {
  const Options *options = &link->options;
  bool lists_labels =
      options->relocatable || options->emit_relocs || options->discard == DISCARD_NOTHING;
  file->local_symbols = NEW_ARRAY(link->arena, Symbol *, file->first_global);
  file->local_symbols[0] = file->null_symbol = NEW(link->arena, Symbol);
  define_local(link, file, &(ElfSymbol){0}, file->null_symbol);
  size_t count = 0;
  for (uint32_t i = 1; i < file->first_global; i++) {
    ElfSymbol from = elf_symbol(&file->symbol_table, i);
    const char *name = elf_string(file->symbol_table.names, from.name);
    if (!name) corrupt(link, file, "a symbol's name is out of range");
    if (!lists_labels && (is_label(file, &from, name) || is_signature(file, &from))) continue;
    file->local_symbols[i] = file->null_symbol; // until there is room for it
    count++;
  }
  file->named_locals.items = NEW_ARRAY(link->arena, Symbol, count);
  for (uint32_t i = 1; file->named_locals.count < count; i++) {
    if (!file->local_symbols[i]) continue;
    ElfSymbol from = elf_symbol(&file->symbol_table, i);
    file->local_symbols[i] = &file->named_locals.items[file->named_locals.count++];
    define_local(link, file, &from, file->local_symbols[i]);
  }
}

void read_object(Loader *loader, InputFile *file) {
  Link *link = loader->link;
  const char *problem = elf_open_symbols(&file->elf, &file->symbol_table);
  if (problem) diag_fatal(link->diag, "%s: cannot read the object: %s", file->name, problem);
  file->symbol_count = file->symbol_table.count;
  file->first_global = file->symbol_table.first_global;
  if (!file->just_symbols) read_sections(loader, file);
  if (file->first_global) read_locals(link, file);
}
