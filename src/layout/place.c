// Puts the live sections into their patterns in the script's order, and lists the output sections.
#include "base/text.h"
#include "layout/items.h"

// Constructors in .ctors run from the end, and those in .init_array from the start.
static bool runs_backwards(const Section *section) {
  const char *output = section->output->name;
  return (starts_with(section->name, ".ctors") && text_equal(output, ".init_array")) ||
         (starts_with(section->name, ".dtors") && text_equal(output, ".fini_array"));
}

static void reverse_pointers(Link *link, Section *section) {
  uint32_t size = link->target->is_64bit ? 8 : 4;
  if (!section->data || section->size % size) return;
  uint8_t *reversed = arena_alloc(link->arena, section->size);
  for (uint32_t at = 0; at < section->size; at += size)
    memcpy(reversed + section->size - size - at, section->data + at, size);
  RelocList relocs = {0};
  for (size_t i = section->relocs.count; i--;) {
    Reloc reloc = section->relocs.items[i];
    if (reloc.offset % size || link->target->reloc_types[reloc.type].size != size)
      return; // no list of pointers
    reloc.offset = section->size - size - reloc.offset;
    VEC_PUSH(link->arena, relocs, reloc);
  }
  section->data = reversed;
  section->relocs = relocs;
}

// A section in the same region as the one before it also loads where that one does.
static void inherit_load_regions(Link *link) {
  const OutputSpec *previous = NULL;
  FOR_EACH (OutputSection *output, link->outputs) {
    OutputSpec *spec = output->spec;
    const Region *region = spec->region ? find_region(link, spec->region) : NULL;
    if (previous && !spec->load_region && !spec->load_address && !spec->address &&
        region == (previous->region ? find_region(link, previous->region) : NULL))
      spec->load_region = previous->load_region;
    previous = spec;
  }
}

static void bind_bounds(Link *link, OutputSection *output) {
  if (!is_c_identifier(output->name) || find_declared_output(link, output->name) != output) return;
  Symbol *start = symbol_find(link, arena_format(link->arena, "__start_%s", output->name));
  Symbol *stop = symbol_find(link, arena_format(link->arena, "__stop_%s", output->name));
  if (start && start->provided && !start->script_defined) output->start_symbol = start;
  if (stop && stop->provided && !stop->script_defined) output->stop_symbol = stop;
}

void inherit_allocation(Section *section, const OutputSection *output) {
  if (output_is_allocated(output) && !section_is_allocated(section) && !section_is_debug(section))
    section->flags |= SHF_ALLOC;
}

void place_sections(Link *link) {
  SectionList orphans = {0};
  FOR_EACH_SECTION (Section *section, link->sections) {
    if (!section->live) continue;
    if (!section->item) {
      VEC_PUSH(link->arena, orphans, section);
      continue;
    }
    section->output = section->item->output;
    VEC_PUSH(link->arena, section->item->sections, section);
    if (runs_backwards(section)) reverse_pointers(link, section);
  }
  FOR_EACH (Item *top, link->items) {
    if (!top->output) continue;
    FOR_EACH (Item *item, top->output->items) sort_pattern(link, item);
    summarize_output(link, top->output);
    FOR_EACH (const Item *item, top->output->items)
      FOR_EACH_SECTION (Section *section, item->sections) inherit_allocation(section, top->output);
  }
  apply_inserts(link);
  place_orphans(link, &orphans);
  FOR_EACH (Item *item, link->items) {
    if (!item->output || item->output->disabled) continue;
    VEC_PUSH(link->arena, link->outputs, item->output);
    bind_bounds(link, item->output);
  }
  inherit_load_regions(link);
}
