// Presents the image to the ordinary passes as output sections and one more object, and checks that
// the changed objects leave its build attributes as they are.
#include "incremental/update.h"

enum { MAX_NEW_OUTPUTS = 32 };

void add_stand_in_output(Update *update, uint32_t index) {
  Arena *arena = update->link->arena;
  const ElfPart *part = state_output(&update->state, index);
  OutputSection *output = &update->outputs[index];
  *output = (OutputSection){.name = part->name,
                            .spec = NEW(arena, OutputSpec),
                            .exists = index,
                            .type = part->header.type,
                            .flags = part->header.flags,
                            .address = part->header.address,
                            .load_address = update->state.outputs.items[index].load_address,
                            .size = part->header.size,
                            .index = index};
  VEC_PUSH(arena, output->items, arena_copy(arena, &(Item){.output = output}, sizeof(Item)));
}

static bool holds_attributes(const Section *section) {
  return !section_is_allocated(section) && section->type >= SHT_LOPROC;
}

// An object with the image's flags and attributes, so that the changed ones are checked against it.
void add_stand_ins(Update *update) {
  Link *link = update->link;
  const Editor *editor = &update->state.editor;
  InputFile *others = link->internal = update->others =
      link_add_file(link, "the rest of the image");
  others->elf.header = editor->header;
  update->collected = link_add_section(link, "garbage", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, 1);
  update->collected->size = 1;
  update->collected->live = false;
  update->collected->discarded = true;
  others->sections = &update->collected;
  others->section_count = 1;
  update->output_limit = editor->parts.count + MAX_NEW_OUTPUTS;
  update->outputs = NEW_ARRAY(link->arena, OutputSection, update->output_limit);
  for (uint32_t i = 0; i < editor->parts.count; i++) {
    const ElfPart *part = editor->parts.items[i];
    add_stand_in_output(update, i);
    if (!holds_attributes(&(Section){.type = part->header.type, .flags = part->header.flags}))
      continue;
    Section *attributes = link_add_section(link, part->name, part->header.type, 0, 1);
    attributes->data = part->data;
    attributes->size = (uint32_t)part->header.size;
  }
  link->internal = NULL;
}

void check_attributes(Update *update) {
  Link *link = update->link;
  const State *state = &update->state;
  bool is_same = link->elf_flags == state->editor.header.flags;
  FOR_EACH (Section *section, link->sections) {
    if (!section->live || !holds_attributes(section)) continue;
    Bytes old = part_bytes(state_output(state, editor_find(&state->editor, section->name)));
    if (old.data)
      is_same &= old.size == section->size && !memcmp(old.data, section->data, old.size);
    section->live = false;
  }
  if (!is_same) refuse(update, "the build attributes have changed");
}
