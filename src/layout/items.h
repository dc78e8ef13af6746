// What the layout passes share about the script's items.
#pragma once

#include "layout/layout.h"

// A symbol that a script assigns.
typedef struct ScriptSymbol {
  Symbol *overridden; // a copy of an object's definition, or NULL
  ItemList assignments;
} ScriptSymbol;

ScriptSymbol *script_symbol(const Link *link, const char *name);
// The symbol that an expression means by this name, or NULL.
Symbol *script_find_symbol(Link *link, const char *name);

// A new output section, with the Item for the top level. The caller puts that in place.
Item *new_output(Link *link, OutputSpec *spec);
Item *add_item(Link *link, OutputSection *output, const Statement *statement);
// NULL if the script declares none such.
Region *find_region(const Link *link, const char *name);
// The first output section with this name, even an empty one, or NULL.
OutputSection *find_declared_output(const Link *link, const char *name);
// Where in link->items a new output section goes to follow item `after`, or -1 for the start.
size_t position_after(const Link *link, ptrdiff_t after);
void apply_inserts(Link *link);
bool section_pattern_matches(Link *link, const SectionPattern *pattern, const Section *section);
// Whether --unique=GLOB takes it away from the script.
bool section_is_unique(const Link *link, const Section *section);
void place_orphans(Link *link, const SectionList *orphans);

// Adds an input's type, flags and alignment to its output section's.
void absorb_section(OutputSection *output, const Section *section);
// Works those out afresh from all the contents. True if the contents call for the section.
bool summarize_output(Link *link, OutputSection *output);

// A linker-made section that turned out to be empty leaves no trace, not even its alignment.
static inline bool is_unused_stub(const Link *link, const Section *section) {
  return section->file == link->internal && !section->size && !section->new_size;
}

static inline bool output_is_debug(const OutputSection *output) {
  return section_is_debug(&(Section){.name = output->name, .flags = output->flags});
}

// It has addresses for the thread-local template, but takes no memory of its own.
static inline bool output_is_tbss(const OutputSection *output) {
  return output->flags & SHF_TLS && output->type == SHT_NOBITS;
}

static inline bool output_takes_memory(const OutputSection *output) {
  return output->exists && output_is_allocated(output) && output->size && !output_is_tbss(output);
}

// Sets each output section's image_region, for the present addresses.
void find_image_regions(Link *link);
// Puts a pattern's sections, which are in the order of loading, in the order that it asks for.
void sort_pattern(Link *link, Item *item);

// One walk over the script. With `report`, errors are reported. True if something moved.
bool walk_script(Link *link, bool report);
void script_error(Link *link, ScriptPlace place, const char *format, ...) PRINTF_LIKE(3);
