// The one layout loop. Each round walks the script, then lets every site choose its size afresh
// for the addresses that resulted. Shrinking can lengthen a distance, through alignment or a fixed
// address, so two sites could flip each other for ever. A site that has had to grow therefore
// stays grown. The loop ends on a round that changes nothing, so every site was checked against
// the final addresses.
#include "base/parallel.h"
#include "layout/items.h"

enum {
  FREE_ROUNDS = 3,       // while most of the image still moves, growth is not held against a site
  SHRINKING_ROUNDS = 40, // long chains of one saving making room for the next are not followed
  MAX_ROUNDS = 1000,
  MAX_WALKS = 100,
  SITES_AT_ONCE = 32,
  SECTIONS_FOR_A_TASK = 16,
};

static int compare_link_order(const void *left, const void *right) {
  const Section *a = *(Section *const *)left, *b = *(Section *const *)right;
  return COMPARE(section_address_of(a->link_order, 0), section_address_of(b->link_order, 0));
}

// Sections that describe other sections follow those sections' order. Each stays in its pattern,
// which the script may have put between two symbols. True if any moved.
static bool sort_link_order(Link *link, Item *item) {
  SectionList sorted = {0};
  FOR_EACH (Section *section, item->sections)
    if (section->link_order) VEC_PUSH(link->arena, sorted, section);
  if (sorted.count < 2) return false;
  VEC_SORT(sorted, compare_link_order);
  size_t next = 0;
  bool moved = false;
  FOR_EACH_REF (Section **slot, item->sections) {
    if (!(*slot)->link_order) continue;
    moved |= *slot != sorted.items[next];
    *slot = sorted.items[next++];
  }
  return moved;
}

void assign_addresses(Link *link) {
  link->placement++;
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

typedef struct Site {
  Section *section;
  Edit *edit;
} Site;

typedef struct Sizer {
  Link *link;
  unsigned round;
  SectionList sections; // that have edits
  bool *has_resized;    // by task
} Sizer;

// A target's address lies three pointers away. Fetching each step for many sites at once is
// several times faster than waiting for them one by one.
static void fetch_targets(const Site *sites, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const Section *section = sites[i].edit->reloc.symbol->section;
    if (!section) continue;
    __builtin_prefetch(section);
    __builtin_prefetch(&section->pieces.count);
  }
  for (size_t i = 0; i < count; i++) {
    const Section *section = sites[i].edit->reloc.symbol->section;
    if (section) __builtin_prefetch(section->edits.items);
  }
}

static bool size_batch(const Sizer *sizer, const Site *batch, size_t count) {
  Link *link = sizer->link;
  bool has_resized = false;
  fetch_targets(batch, count);
  for (size_t i = 0; i < count; i++) {
    Section *section = batch[i].section;
    Edit *site = batch[i].edit;
    Fixup fixup = {link, section, &site->reloc, section->address + site->new_offset,
                   .target = reloc_target(link, &site->reloc)};
    uint32_t wanted = link->target->size_site(
        &fixup, site, sizer->round < SHRINKING_ROUNDS ? site->floor : site->new_size);
    if (site->wanted_size != wanted) site->wanted_size = wanted;
    if (wanted > site->new_size && sizer->round >= FREE_ROUNDS) site->floor = wanted;
    has_resized |= wanted != site->new_size;
  }
  return has_resized;
}

static SectionList sections_of(const Sizer *sizer, size_t task) {
  size_t first = task * SECTIONS_FOR_A_TASK;
  return (SectionList){sizer->sections.items + first,
                       .count = MIN(SECTIONS_FOR_A_TASK, sizer->sections.count - first)};
}

static void choose_sizes(void *context, size_t task) {
  const Sizer *sizer = context;
  const SectionList sections = sections_of(sizer, task);
  Site batch[SITES_AT_ONCE];
  size_t count = 0;
  bool has_resized = false;
  FOR_EACH (Section *section, sections)
    FOR_EACH_REF (Edit *edit, section->edits) {
      if (edit->kind != EDIT_SITE) continue;
      __builtin_prefetch(&edit->reloc.symbol->section);
      batch[count++] = (Site){section, edit};
      if (count < SITES_AT_ONCE) continue;
      has_resized |= size_batch(sizer, batch, count);
      count = 0;
    }
  sizer->has_resized[task] = size_batch(sizer, batch, count) || has_resized;
}

static void apply_sizes(void *context, size_t task) {
  const Sizer *sizer = context;
  const SectionList sections = sections_of(sizer, task);
  if (!sizer->has_resized[task]) return;
  FOR_EACH (Section *section, sections)
    FOR_EACH_REF (Edit *edit, section->edits)
      if (edit->kind == EDIT_SITE && edit->new_size != edit->wanted_size)
        edit->new_size = edit->wanted_size;
}

// Sizes change together, after all are chosen, so that each choice sees one consistent layout.
static bool resize_sites(Sizer *sizer) {
  enum { EDITS_FOR_A_THREAD = 2000 };
  Link *link = sizer->link;
  size_t edits = sizer->sections.count = 0;
  FOR_EACH (Section *section, link->sections) {
    if (!section->live || !section->edits.count) continue;
    VEC_PUSH(link->arena, sizer->sections, section);
    edits += section->edits.count;
  }
  size_t tasks = (sizer->sections.count + SECTIONS_FOR_A_TASK - 1) / SECTIONS_FOR_A_TASK;
  size_t threads = threads_for(link->options.threads, edits / EDITS_FOR_A_THREAD);
  sizer->has_resized = NEW_ARRAY(link->arena, bool, tasks);
  run_parallel(threads, tasks, choose_sizes, sizer);
  if (!memchr(sizer->has_resized, true, tasks)) return false;
  run_parallel(threads, tasks, apply_sizes, sizer);
  return true;
}

void lay_out(Link *link) {
  FOR_EACH (Section *section, link->sections) section_sort_edits(section);
  for (Sizer sizer = {.link = link}; sizer.round < MAX_ROUNDS; sizer.round++) {
    assign_addresses(link);
    bool changed = false;
    FOR_EACH (OutputSection *output, link->outputs)
      FOR_EACH (Item *item, output->items) changed |= sort_link_order(link, item);
    if (changed) assign_addresses(link);
    changed = link->target->after_round && link->target->after_round(link);
    if (changed) assign_addresses(link);
    if (!resize_sites(&sizer) && !changed) return;
  }
  diag_fatal(link->diag, "the layout did not settle in %d rounds", MAX_ROUNDS);
}
