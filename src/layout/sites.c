#include "layout/sites.h"

#include "base/parallel.h"

enum {
  FREE_ROUNDS = 3,       // while most of the image still moves, growth is not held against a site
  SHRINKING_ROUNDS = 40, // long chains of one saving making room for the next are not followed
  SITES_FOR_A_TASK = 256,
  TASKS_FOR_A_THREAD = 8,
  AHEAD = 8,
};

typedef struct Site {
  Section *section;
  Edit *edit;
  Bearing target;
  const Symbol *symbol; // that the bearing was taken for,
  int64_t addend;       // with this
  bool is_resized;
} Site;

typedef struct Round {
  const Sizer *sizer;
  bool *has_resized; // by task
} Round;

void sizer_open(Sizer *sizer, Link *link) {
  *sizer = (Sizer){.link = link};
  size_t edits = 0;
  FOR_EACH_SECTION (const Section *section, link->sections)
    if (section->live && section_is_allocated(section)) edits += section->edits.count;
  VEC_RESERVE(&sizer->arena, sizer->sites, edits);
  FOR_EACH_SECTION (Section *section, link->sections)
    FOR_EACH_REF (Edit *edit, section->edits)
      if (edit->kind == EDIT_SITE && section->live)
        VEC_PUSH(&sizer->arena, sizer->sites, (Site){section, .edit = edit});
}

static void fetch_ahead(const Site *site, bool has_bearing) {
  const Site *far = site + 3 * (size_t)AHEAD, *middle = far - AHEAD, *near = middle - AHEAD;
  fetch(far->edit);
  fetch(far->section);
  if (has_bearing) {
    fetch(middle->target.section);
    if (middle->target.edit) fetch(middle->target.edit);
    return;
  }
  fetch(middle->edit->reloc.symbol);
  fetch(near->edit->reloc.symbol->section);
  fetch_edits(near[-AHEAD / 2].edit->reloc.symbol->section);
}

static uint64_t target_of(const Link *link, Site *site) {
  const Reloc *reloc = &site->edit->reloc;
  if (site->symbol != reloc->symbol || site->addend != reloc->addend) {
    site->symbol = reloc->symbol;
    site->addend = reloc->addend;
    site->target = reloc_bearing(link, reloc);
  }
  return site->target.section ? bearing_address(site->target) : reloc_target(link, reloc);
}

static bool choose_size(const Sizer *sizer, Site *site) {
  Link *link = sizer->link;
  Edit *edit = site->edit;
  Fixup fixup = {link, site->section, &edit->reloc, site->section->address + edit->new_offset,
                 .target = target_of(link, site)};
  uint32_t wanted = link->target->size_site(
      &fixup, edit, sizer->round < SHRINKING_ROUNDS ? edit->floor : edit->new_size);
  if (wanted == edit->new_size) return false;
  edit->wanted_size = wanted;
  if (wanted > edit->new_size && sizer->round >= FREE_ROUNDS) edit->floor = wanted;
  return site->is_resized = true;
}

static size_t end_of_task(const Sizer *sizer, size_t task) {
  return MIN((task + 1) * SITES_FOR_A_TASK, sizer->sites.count);
}

static void choose_sizes(void *context, size_t task) {
  const Round *round = context;
  const Sizer *sizer = round->sizer;
  bool has_resized = false;
  for (size_t at = task * SITES_FOR_A_TASK, end = end_of_task(sizer, task); at < end; at++) {
    if (at + 3 * (size_t)AHEAD < end) fetch_ahead(&sizer->sites.items[at], sizer->round > 0);
    has_resized |= choose_size(sizer, &sizer->sites.items[at]);
  }
  round->has_resized[task] = has_resized;
}

static void apply_size(Site *site) {
  site->is_resized = false;
  site->edit->new_size = site->edit->wanted_size;
  site->section->placement = 0;
}

// Sizes change together, after all are chosen, so that each choice sees one consistent layout.
bool sizer_run(Sizer *sizer) {
  size_t tasks = (sizer->sites.count + SITES_FOR_A_TASK - 1) / SITES_FOR_A_TASK;
  Round round = {sizer, NEW_ARRAY(&sizer->arena, bool, tasks)};
  run_parallel(threads_for(sizer->link->options.threads, tasks / TASKS_FOR_A_THREAD), tasks,
               choose_sizes, &round);
  sizer->round++;
  bool has_resized = false;
  for (size_t task = 0; task < tasks; task++) {
    if (!round.has_resized[task]) continue;
    has_resized = true;
    for (size_t at = task * SITES_FOR_A_TASK; at < end_of_task(sizer, task); at++)
      if (sizer->sites.items[at].is_resized) apply_size(&sizer->sites.items[at]);
  }
  FOR_EACH (const OutputSection *output, sizer->link->outputs)
    FOR_EACH (Item *item, output->items)
      if (has_resized && item->has_edits) item->placement = 0;
  return has_resized;
}

void sizer_close(Sizer *sizer) { arena_release(&sizer->arena); }
