// The one layout loop. Each round walks the script, then lets every site choose its size afresh
// for the addresses that resulted. Shrinking can lengthen a distance, through alignment or a fixed
// address, so two sites could flip each other for ever. A site that has had to grow therefore
// stays grown. The loop ends on a round that changes nothing, so every site was checked against
// the final addresses.
#include "layout/items.h"

enum {
  FREE_ROUNDS = 3,       // while most of the image still moves, growth is not held against a site
  SHRINKING_ROUNDS = 40, // long chains of one saving making room for the next are not followed
  MAX_ROUNDS = 1000,
  MAX_WALKS = 100,
};

static int compare_link_order(const void *left, const void *right) {
  const Section *a = *(Section *const *)left, *b = *(Section *const *)right;
  return COMPARE(section_address_of(a->link_order, 0), section_address_of(b->link_order, 0));
}

// Sections that describe other sections follow those sections' order. True if any moved.
static bool sort_link_order(Link *link, OutputSection *output) {
  SectionList sorted = {0};
  FOR_EACH (const Item *item, output->items)
    FOR_EACH (Section *section, item->sections)
      if (section->link_order) VEC_PUSH(link->arena, sorted, section);
  if (sorted.count < 2) return false;
  VEC_SORT(sorted, compare_link_order);
  size_t next = 0;
  bool moved = false;
  FOR_EACH (Item *item, output->items)
    FOR_EACH_REF (Section **slot, item->sections) {
      if (!(*slot)->link_order) continue;
      moved |= *slot != sorted.items[next];
      *slot = sorted.items[next++];
      (*slot)->item = item;
    }
  return moved;
}

void assign_addresses(Link *link) {
  for (unsigned walks = 0;; walks++) {
    bool moved = walk_script(link, false);
    if (link->headers_size) {
      size_t count = link->segments.count;
      build_segments(link);
      moved |= link->segments.count > count;
    }
    if (!moved) return;
    if (walks == MAX_WALKS)
      diag_fatal(link->diag,
                 "the script's addresses never settle: an expression depends on its own result");
  }
}

static bool size_sites(Link *link, Section *section, unsigned round) {
  bool changed = false;
  FOR_EACH_REF (Edit *site, section->edits) {
    if (site->kind != EDIT_SITE) continue;
    Fixup fixup = {link, section, &site->reloc, section->address + site->new_offset,
                   .target = reloc_target(link, &site->reloc)};
    site->wanted_size = link->target->size_site(
        &fixup, site, round < SHRINKING_ROUNDS ? site->floor : site->new_size);
    if (site->wanted_size > site->new_size && round >= FREE_ROUNDS) site->floor = site->wanted_size;
    changed |= site->wanted_size != site->new_size;
  }
  return changed;
}

// Sizes change together, after all are chosen, so that each choice sees one consistent layout.
static bool resize_sites(Link *link, unsigned round) {
  bool changed = false;
  FOR_EACH (Section *section, link->sections)
    if (section->live) changed |= size_sites(link, section, round);
  if (!changed) return false;
  FOR_EACH (Section *section, link->sections)
    FOR_EACH_REF (Edit *site, section->edits)
      if (site->kind == EDIT_SITE && section->live) site->new_size = site->wanted_size;
  return true;
}

void lay_out(Link *link) {
  FOR_EACH (Section *section, link->sections) section_sort_edits(section);
  for (unsigned round = 0; round < MAX_ROUNDS; round++) {
    assign_addresses(link);
    bool changed = false;
    FOR_EACH (OutputSection *output, link->outputs) changed |= sort_link_order(link, output);
    if (changed) assign_addresses(link);
    changed = link->target->after_round && link->target->after_round(link);
    if (changed) assign_addresses(link);
    if (!resize_sites(link, round) && !changed) return;
  }
  diag_fatal(link->diag, "the layout did not settle in %d rounds", MAX_ROUNDS);
}
