// Turns the linker into one with a fault, which the environment describes. Link with --wrap.
#include <stdlib.h>

#include "rewrite/registers/webs.h"

void __real_rewrite_verify(Program *program, Bytes image);
void __real_apply_webs(const Program *program, Arena *lasting, const Webs *webs);
void __real_fold_sections(Program *program);

// PLANT_BYTES="OFFSET BYTE..." overwrites part of the finished file.
void __wrap_rewrite_verify(Program *program, Bytes image) {
  char *text = getenv("PLANT_BYTES");
  for (size_t at = text ? strtoul(text, &text, 16) : 0; text && *text; at++)
    ((uint8_t *)image.data)[at] = (uint8_t)strtoul(text, &text, 16);
  __real_rewrite_verify(program, image);
}

// PLANT_SWAP=FUNCTION exchanges its first two instructions, after its second and last renaming.
void __wrap_apply_webs(const Program *program, Arena *lasting, const Webs *webs) {
  static int renamings;
  __real_apply_webs(program, lasting, webs);
  const char *name = getenv("PLANT_SWAP");
  Function *function = webs->function;
  if (!name || !function->symbol || strcmp(function->symbol->name, name) != 0 || ++renamings < 2)
    return;
  uint32_t *origins = webs->revision->origins, origin = origins[0];
  origins[0] = origins[1];
  origins[1] = origin;
  Insn first = function->first[0];
  function->first[0] = function->first[1];
  function->first[1] = first;
  function->first->history.is_reworked = true;
}

// PLANT_FOLD=FUNCTION folds it into the first code section.
void __wrap_fold_sections(Program *program) {
  __real_fold_sections(program);
  if (!getenv("PLANT_FOLD")) return;
  Section *section = symbol_find(program->link, getenv("PLANT_FOLD"))->section;
  section->replacement = program->codes.items[0]->section;
  section->live = false;
  VEC_PUSH(program->link->arena, program->folded, section);
  remove_dead_sections(program);
  resolve_targets(program);
}
