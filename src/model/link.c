#include "model/link.h"

#include "base/text.h"

InputFile *link_add_file(Link *link, const char *path) {
  InputFile *file = NEW(link->arena, InputFile);
  *file = (InputFile){.name = path, .path = path, .id = (uint32_t)link->files.count};
  VEC_PUSH(link->arena, link->files, file);
  return file;
}

Section *link_add_section(Link *link, const char *name, uint32_t type, uint64_t flags,
                          uint64_t alignment) {
  Section *section = NEW(link->arena, Section);
  *section = (Section){.name = name,
                       .file = link->internal,
                       .type = type,
                       .flags = (uint32_t)flags,
                       .elf_flags = link->elf_flags,
                       .alignment = alignment,
                       .id = (uint32_t)link->sections.count,
                       .relocs_loaded = true,
                       .live = true,
                       .keep = true};
  VEC_PUSH(link->arena, link->sections, section);
  return section;
}

Section *file_find_section(const InputFile *file, const char *name) {
  for (uint32_t i = 0; i < file->section_count; i++)
    if (file->sections[i] && text_equal(file->sections[i]->name, name)) return file->sections[i];
  return NULL;
}

bool item_is_sorted(const Link *link, const Item *item) {
  const InputPattern *input = &item->statement->pattern;
  FOR_EACH_REF (const SectionPattern *pattern, input->sections)
    if (pattern->sort[0] > SORT_NEVER) return true;
  return input->sort_files || link->options.sort_section;
}

OutputSection *output_find(const Link *link, const char *name) {
  OutputSection *output = map_get(&link->outputs_by_name, text_key(name));
  return output && output->exists ? output : NULL;
}

void output_insert_after(Link *link, Section *anchor, Section *section) {
  Item *item = anchor->item;
  size_t at = item->sections.count;
  while (item->sections.items[at - 1] != anchor) at--;
  VEC_INSERT(link->arena, item->sections, at, section);
  section->item = item;
  section->output = anchor->output;
  section->output->alignment = MAX(section->output->alignment, section->alignment);
  section_place(section, align_up(anchor->address + anchor->new_size, section->alignment));
}
