// The rewriting passes, and what they share.
#pragma once

#include "model/code_tasks.h"
#include "rewrite/rewrite.h"

// program.c
void decode_program(Program *program);
// The decoded instruction that covers what a reference names, or NULL.
Insn *referenced_insn(const Program *program, const Reloc *ref);
// What runs after it if it does not branch. NULL if nothing does, or if that is unknown.
Insn *next_to_run(const Insn *insn);
// Whether control may go on from it into data or out of the section.
bool runs_off(const Insn *insn);
void remove_dead_sections(Program *program);
bool is_exempt(const Link *link, const Section *section);

static inline bool code_is_decoded(const Code *code) {
  return code && code->section->live && !code->opaque;
}

// targets.c. Compacts the code that was touched, lists the functions and their exits, and sets
// every Insn.target. The second is for a pass that may change instructions or costs anywhere.
void resolve_targets(Program *program);
void resolve_all_targets(Program *program);

void find_entries(Program *program);          // entries.c
void freeze_unproven(Program *program);       // freeze.c
void protect_loops(Program *program);         // freeze.c
void remove_dead_functions(Program *program); // prune.c
void fold_sections(Program *program);         // fold.c
void find_arguments(Program *program);        // arguments.c
void compute_liveness(Program *program);      // liveness.c
void rework_functions(Program *program);      // rework.c

void inline_calls(Program *program);   // simplify.c
void remove_padding(Program *program); // simplify.c
// Whether a call to it can be replaced by its first instruction, or by nothing if that returns.
bool is_inlinable(const Insn *call, const Insn *callee);
void order_data(Program *program); // order_data.c
// Lists new bodies in their patterns, and estimates all costs and addresses.
void estimate_layout(Program *program); // estimate.c
// The first is a fresh start, and the second improves the present order.
void order_functions(Program *program, bool for_sharing); // order.c
void refine_order(Program *program);                      // order.c
void choose_neighbours(Program *program);                 // neighbours.c
// One round. Returns the bytes that it expects to have saved.
uint64_t share_repeats(Program *program); // share.c
void cross_jumps(Program *program);       // cross_jumps.c
// Or a later call to the same function would be taken for it. That it may go is still checked.
void expect_no_call(const Program *program, const Insn *call);
void remember_original(Program *program);  // verify.c
void verify_folds(const Program *program); // verify_folds.c
