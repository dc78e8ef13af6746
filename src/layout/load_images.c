// Finds the memory region that stores each section's bytes.
//
// `AT> flash` names the region, but `AT(_etext)` gives only an address, and so does a section that
// inherits the load offset of the one before it. GNU ld then checks nothing, and initial values run
// off the end of flash in silence. Here such a load image belongs to the first of these:
//
//   1. a region that holds its first byte, and that other sections use;
//   2. a region that is full just before it, if its address was derived from a section's;
//   3. any region that holds its first byte.
//
// The second rule is for code that fills flash to the last byte. A fixed address is exempt from it,
// since it may stand for a memory that MEMORY does not declare.
#include "layout/items.h"

// Scripts align a load image to a flash page at most.
enum { LARGEST_GAP = 4096, MAX_SYMBOLS_FOLLOWED = 64 };

static bool derives_from_section(Link *link, const Expr *expr, unsigned *symbols_followed) {
  if (!expr) return false;
  if (expr->kind == EXPR_DOT || expr->kind == EXPR_ALIGN_DOT || expr->kind == EXPR_ADDR ||
      expr->kind == EXPR_LOADADDR)
    return true;
  if (expr->kind == EXPR_SYMBOL) {
    const Symbol *symbol = script_find_symbol(link, expr->name);
    const ScriptSymbol *assigned = symbol ? script_symbol(link, symbol->name) : NULL;
    if (!assigned) return symbol && symbol_output(symbol);
    return ++*symbols_followed <= MAX_SYMBOLS_FOLLOWED &&
           derives_from_section(link, VEC_LAST(assigned->assignments)->statement->assignment.value,
                                symbols_followed);
  }
  for (size_t i = 0; i < COUNT_OF(expr->operands); i++)
    if (derives_from_section(link, expr->operands[i], symbols_followed)) return true;
  return false;
}

// By region: where its contents end, or zero if it has none.
typedef uint64_t *Ends;

static void note_end(Ends ends, const Region *region, uint64_t end) {
  if (region && region->spec) ends[region->index] = MAX(ends[region->index], end);
}

// Regions may overlap, so one with room for the whole image is preferred.
static const Region *region_around(const Link *link, const OutputSection *output, Ends if_used) {
  const Region *found = NULL;
  FOR_EACH (const Region *region, link->regions) {
    if (!region_holds(region, output->load_address) || (if_used && !if_used[region->index]))
      continue;
    if (range_fits(output->load_address - region->origin, output->size, region->length))
      return region;
    if (!found) found = region;
  }
  return found;
}

// A load offset that is inherited leads on from the previous section's image, and from no other.
static const Region *region_just_before(Link *link, const OutputSection *output,
                                        const OutputSection *previous, Ends ends) {
  const Expr *given = output->spec->load_address;
  if (given && !derives_from_section(link, given, &(unsigned){0})) return NULL;
  FOR_EACH (const Region *region, link->regions)
    if ((given || (previous && previous->image_region == region)) && ends[region->index] &&
        output->load_address - ends[region->index] < LARGEST_GAP)
      return region;
  return NULL;
}

static bool names_image_region(const OutputSection *output) {
  return output->load_region || output->load_address == output->address;
}

void find_image_regions(Link *link) {
  Ends ends = NEW_ARRAY(link->arena, uint64_t, link->regions.count);
  FOR_EACH (OutputSection *output, link->outputs) {
    output->image_region = NULL;
    if (!output_takes_memory(output)) continue;
    note_end(ends, output->region, output->address + output->size);
    if (!output_is_loaded(output) || !names_image_region(output)) continue;
    output->image_region = output->load_region ? output->load_region : output->region;
    note_end(ends, output->image_region, output->load_address + output->size);
  }
  const OutputSection *previous = NULL;
  FOR_EACH (OutputSection *output, link->outputs) {
    if (!output_takes_memory(output) || !output_is_loaded(output) || names_image_region(output))
      continue;
    const Region *region = region_around(link, output, ends);
    if (!region) region = region_just_before(link, output, previous, ends);
    if (!region) region = region_around(link, output, NULL);
    output->image_region = region;
    note_end(ends, region, output->load_address + output->size);
    previous = output;
  }
}
