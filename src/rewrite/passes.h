// The rewriting passes, and what they share.
#pragma once

#include "rewrite/rewrite.h"
#include "safety/safety.h"

void remove_dead_functions(Program *program); // prune.c
void fold_sections(Program *program);         // fold.c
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
void verify_folds(const Program *program); // folds.c
