// Output sections are relieved in the script's order, each by giving up its last inputs. That is
// GNU ld's result wherever GNU ld succeeds: once one input is too large, all that follow it go too.
// Where GNU ld fails, because something that cannot move comes later in the region, the output
// sections before it give up more.
#include "layout/spill.h"

#include "layout/items.h"

// Zero unless the section runs or is stored in the region.
static uint64_t end_in_region(const OutputSection *output, const Region *region) {
  if (!output_takes_memory(output)) return 0;
  uint64_t start = output->region == region ? output->address : 0;
  if (output->image_region == region) start = MAX(start, output->load_address);
  bool is_there = output->region == region || output->image_region == region;
  return is_there && start >= region->origin ? start - region->origin + output->size : 0;
}

uint64_t region_usage(const Link *link, const Region *region) {
  uint64_t used = 0;
  FOR_EACH (const OutputSection *output, link->outputs)
    used = MAX(used, end_in_region(output, region));
  return used;
}

static bool would_use(const OutputSection *output, const Region *region, const Section *section) {
  return output->region == region ||
         (section->type != SHT_NOBITS &&
          (output->load_region == region || output->image_region == region));
}

// The section's later patterns, from the first that takes it out of the region. There may be none.
static ItemList ways_out(const Link *link, const Section *section, const Region *region) {
  if (section->file == link->internal || !section->size) return (ItemList){0};
  ItemList ways = link->later_patterns[section->id];
  for (; ways.count && would_use(ways.items[0]->output, region, section); ways.count--)
    ways.items++;
  return ways;
}

static void measure(Link *link) {
  assign_addresses(link);
  find_image_regions(link);
}

bool may_have_to_spill(Link *link) {
  enum { ROOM_FOR_VENEERS = 1024 };
  if (!link->later_patterns) return false;
  bool any = false;
  FOR_EACH (const Section *section, link->sections)
    any |=
        section->live && section->file != link->internal && link->later_patterns[section->id].count;
  if (!any) return false;
  measure(link);
  FOR_EACH (const Region *region, link->regions) {
    uint64_t used = region_usage(link, region);
    if (used + used / 4 + ROOM_FOR_VENEERS < region->length) continue;
    FOR_EACH (const Section *section, link->sections)
      if (section->live && end_in_region(section->output, region) &&
          ways_out(link, section, region).count)
        return true;
  }
  return false;
}

static int compare_ids(const void *a, const void *b) {
  return COMPARE((*(Section *const *)a)->id, (*(Section *const *)b)->id);
}

// Returns how many bytes the pattern lost, padding included.
static uint64_t spill_from_pattern(Link *link, Item *item, const Region *region, uint64_t wanted) {
  Section **sections = item->sections.items;
  ItemList receivers = {0};
  uint64_t freed = 0;
  for (size_t at = item->sections.count; at-- && freed < wanted;) {
    Section *section = sections[at];
    ItemList ways = ways_out(link, section, region);
    if (!ways.count) continue;
    freed += section->address + section->new_size -
             (at ? sections[at - 1]->address + sections[at - 1]->new_size : item->address);
    section->item = ways.items[0];
    section->output = section->item->output;
    link->later_patterns[section->id] = (ItemList){ways.items + 1, .count = ways.count - 1};
    VEC_PUSH(link->arena, section->item->sections, section);
    size_t known = 0;
    while (known < receivers.count && receivers.items[known] != section->item) known++;
    if (known == receivers.count) VEC_PUSH(link->arena, receivers, section->item);
  }
  size_t kept = 0;
  FOR_EACH (Section *section, item->sections)
    if (section->item == item) sections[kept++] = section;
  item->sections.count = kept;
  FOR_EACH (Item *receiver, receivers) {
    VEC_SORT(receiver->sections, compare_ids);
    sort_pattern(link, receiver);
  }
  return freed;
}

// Works backwards from output section `last`. False if nothing could go.
static bool relieve(Link *link, size_t last, const Region *region, uint64_t excess) {
  uint64_t freed = 0;
  for (size_t at = last + 1; at-- && freed < excess;) {
    const OutputSection *output = link->outputs.items[at];
    if (!end_in_region(output, region)) continue;
    for (size_t i = output->items.count; i-- && freed < excess;)
      freed += spill_from_pattern(link, output->items.items[i], region, excess - freed);
    // What lies before a fixed address makes no room after it.
    const Expr *address = output->spec->address;
    if (output->region == region && address && address->kind == EXPR_NUMBER) break;
  }
  return freed;
}

static const Region *relieve_first_overflow(Link *link, const uint64_t *budgets) {
  for (size_t at = 0; at < link->outputs.count; at++)
    FOR_EACH (const Region *region, link->regions) {
      uint64_t end = end_in_region(link->outputs.items[at], region);
      if (end > budgets[region->index] && relieve(link, at, region, end - budgets[region->index]))
        return region;
    }
  return NULL;
}

void spill_sections(Link *link, const uint64_t *budgets, bool *has_spilled) {
  for (const Region *region; measure(link), (region = relieve_first_overflow(link, budgets));)
    link->has_spilled = has_spilled[region->index] = true;
}
