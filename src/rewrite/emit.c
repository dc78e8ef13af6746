#include "rewrite/emit.h"

static void delete_up_to(Program *program, Code *code, uint32_t *covered, uint32_t end) {
  if (end <= *covered) return;
  section_delete(program->link, code->section, *covered, end - *covered);
  *covered = end;
}

// The input that no instruction covers any more is deleted here, and the target does the rest.
static void emit(Program *program, Code *code) {
  uint32_t covered = 0;
  FOR_EACH_IN_CODE (const Insn *insn, code) {
    // No deletion spans a function's start, where the target may align it.
    delete_up_to(program, code, &covered, insn->function->start);
    delete_up_to(program, code, &covered, insn->offset);
    covered = insn->offset + insn->size;
  }
  delete_up_to(program, code, &covered, code->section->size);
  program->rewriter->emit(program, code);
}

static void sort_edits(void *context, Code *code, Worker *worker) {
  (void)context, (void)worker;
  section_sort_edits(code->section);
}

void emit_program(Program *program) {
  FOR_EACH (Code *code, program->codes)
    if (code_is_decoded(code)) emit(program, code);
  each_code(program, NULL, sort_edits, NULL);
  program->link->code_rewritten = true;
}
