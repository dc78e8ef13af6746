#include "base/text.h"
#include "layout/layout.h"
#include "rewrite/passes.h"

enum { MAX_SHARING_ROUNDS = 6 };

static bool shares_code(const Options *options) {
  return pass_is_on(options, PASS_OUTLINE) || pass_is_on(options, PASS_MERGE_TAILS) ||
         pass_is_on(options, PASS_SPRINGBOARDS);
}

static bool any_pass_is_on(const Options *options) {
  for (Pass pass = 0; pass < PASS_COUNT; pass++)
    if (pass_is_on(options, pass)) return true;
  return icf_mode(options) != ICF_NONE || options->verify || options->zcmt || options->outline_tp;
}

static void end_pass(const Program *program, const char *name) {
  stats_end_pass(program->link->stats, name);
}

Program *rewrite_start(Link *link) {
  if (!any_pass_is_on(&link->options) || !link->target->rewriter) return NULL;
  Program *program = NEW(link->arena, Program);
  *program = (Program){.link = link, .rewriter = link->target->rewriter};
  // Start-up code may copy a section a word at a time.
  FOR_EACH (OutputSection *output, link->outputs) output->least_alignment = output->alignment;
  decode_program(program);
  end_pass(program, "decode");
  find_entries(program);
  freeze_unproven(program);
  if (program->rewriter->inspect) program->rewriter->inspect(program);
  find_arguments(program);
  end_pass(program, "find what may change");
  // Without --gc-sections, unused functions may be there for a debugger or another image.
  if (link->options.gc_sections && pass_is_on(&link->options, PASS_REMOVE_DEAD_CODE))
    remove_dead_functions(program);
  end_pass(program, "remove dead code");
  return program;
}

static void update_liveness(Program *program) {
  compute_liveness(program);
  end_pass(program, "find live registers");
}

static void improve(Program *program, bool after_sharing) {
  if (!program->rewriter->improve) return;
  update_liveness(program);
  if (!after_sharing) assign_addresses(program->link);
  if (program->rewriter->improve(program, after_sharing)) resolve_all_targets(program);
  end_pass(program, "simplify");
}

static void simplify(Program *program) {
  if (!program->rewriter->simplify) return;
  protect_loops(program);
  program->rewriter->simplify(program);
  resolve_all_targets(program);
  end_pass(program, "simplify");
  update_liveness(program);
}

// Calls to bodies are instructions like any other, so each round finds more.
static void share_code(Program *program) {
  uint64_t total = 0;
  protect_loops(program);
  if (program->rewriter->crosses_jumps) cross_jumps(program);
  end_pass(program, "share code");
  for (int round = 0; round < MAX_SHARING_ROUNDS; round++) {
    update_liveness(program);
    uint64_t saved = share_repeats(program);
    total += saved;
    end_pass(program, "share code");
    estimate_layout(program);
    if (saved && pass_is_on(&program->link->options, PASS_ORDER_FUNCTIONS)) refine_order(program);
    end_pass(program, "order functions");
    if (saved <= total / 128) break;
  }
}

static void delete_up_to(Program *program, Code *code, uint32_t *covered, uint32_t end) {
  if (end <= *covered) return;
  section_delete(program->link, code->section, *covered, end - *covered);
  *covered = end;
}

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

void rewrite_code(Program *program) {
  if (!program) return;
  Link *link = program->link;
  const Options *options = &link->options;
  fold_sections(program);
  end_pass(program, "fold");
  update_liveness(program);
  rework_functions(program);
  end_pass(program, "rename and reorder");
  simplify(program);
  if (options->verify) remember_original(program);
  if (pass_is_on(options, PASS_REMOVE_PADDING)) remove_padding(program);
  if (pass_is_on(options, PASS_ORDER_DATA)) order_data(program);
  estimate_layout(program);
  if (pass_is_on(options, PASS_INLINE_CALLS)) inline_calls(program);
  end_pass(program, "simplify");
  improve(program, false);
  estimate_layout(program);
  if (pass_is_on(options, PASS_ORDER_FUNCTIONS)) order_functions(program, shares_code(options));
  end_pass(program, "order functions");
  if (shares_code(options)) share_code(program);
  improve(program, true);
  estimate_layout(program);
  if (pass_is_on(options, PASS_ORDER_FUNCTIONS)) choose_neighbours(program);
  end_pass(program, "order functions");
  FOR_EACH (Code *code, program->codes)
    if (code_is_decoded(code)) emit(program, code);
  each_code(program, NULL, sort_edits, NULL);
  link->code_rewritten = true;
  end_pass(program, "rewrite");
}

void rewrite_name_bodies(Program *program) {
  if (!program) return;
  size_t serial = 0;
  FOR_EACH (const Code *code, program->codes) {
    if (!code->shared) continue;
    Symbol *symbol = code->symbols.items[0];
    symbol->name = arena_format(program->link->arena, "%s.%zu.%u", symbol->name, ++serial,
                                code->section->new_size);
  }
}
