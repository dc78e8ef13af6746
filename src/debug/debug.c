#include "debug/debug.h"

#include "base/text.h"

// No function is this long, so a dropped one that claims address zero ends below it.
enum { LOW_MEMORY_END = 1 << 20 };

static bool uses_low_memory(const Link *link) {
  FOR_EACH (const OutputSection *output, link->outputs)
    if (output->exists && output_is_allocated(output) && output->size &&
        output->address < LOW_MEMORY_END)
      return true;
  return false;
}

// Every reader takes zero for dropped code, unless something is there; then it is the last address.
// In the lists of DWARF 4, zero would end the list and the last address would set a base.
uint64_t debug_dead_marker(const Link *link, const Section *debug_section) {
  const char *name = debug_section->name;
  if (!starts_with(name, ".debug")) return 0;
  bool is_old_list = text_equal(name, ".debug_ranges") || text_equal(name, ".debug_loc");
  return uses_low_memory(link) ? UINT64_MAX - is_old_list : is_old_list;
}

void debug_follow_edits(Link *link) { (void)link; }
