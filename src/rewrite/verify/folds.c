// --verify for folding: a section has to be its survivor's equal once all addresses are known.
#include "rewrite/verify/verify.h"

static bool refer_alike(const Link *link, const Reloc *a, const Reloc *b) {
  return a->offset == b->offset && a->type == b->type && a->symbol->thumb == b->symbol->thumb &&
         reloc_target(link, a) == reloc_target(link, b);
}

static bool are_equal(const Link *link, const Section *a, const Section *b) {
  if (a->size != b->size || a->relocs.count != b->relocs.count ||
      memcmp(a->data, b->data, a->size) != 0)
    return false;
  for (size_t i = 0; i < a->relocs.count; i++)
    if (!refer_alike(link, &a->relocs.items[i], &b->relocs.items[i])) return false;
  return true;
}

void verify_folds(const Program *program) {
  Link *link = program->link;
  FOR_EACH (const Section *section, program->folded)
    if (!are_equal(link, section, section->replacement))
      diag_error(link->diag, "--verify: it was folded into %s, which differs\n  at %s",
                 link_describe_place(link, section->replacement, 0),
                 link_describe_place(link, section, 0));
}
