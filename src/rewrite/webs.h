// Splits a function's registers into webs: the writes that reach a common read, with their reads.
#pragma once

#include "base/parallel.h"
#include "rewrite/passes.h"

#define FOR_EACH_REGISTER(reg, set)                                                                \
  for (Registers left = (set), reg; left && (reg = __builtin_ctzll(left), 1); left &= left - 1)

// Webs below this number are the registers themselves. They stand for all that cannot be renamed.
enum { FIRST_FREE_WEB = 64, NO_WEB = NO_REGISTER & (FIRST_FREE_WEB - 1) };

// An instruction as renaming sees it.
typedef struct Mention {
  Operands operands;
  bool has_operands;
  uint32_t webs[3];
  Registers live; // before it, and without what only passes through calls
} Mention;

typedef struct Web {
  uint8_t original, current; // its register
  Registers allowed;
  uint32_t last_mention;                  // for match_registers.c
  uint32_t first_conflict, first_mention; // each list ends where the next web's starts
} Web;

typedef VEC(Function *) FunctionList;

typedef struct Webs {
  Function *function;
  VEC(Mention) mentions; // by instruction
  VEC(Web) webs;         // and one more, to end the lists
  VEC(uint32_t) conflicts, mentioned_in;
  // Reused from one function to the next.
  VEC(uint32_t) parents, joins, pairs, numbers;
  VEC(uint8_t) registers;
} Webs;

// Whether other functions may come here.
static inline bool is_entry(const Insn *insn) {
  return insn == insn->function->first ||
         (insn->flags & (INSN_BOUNDARY | INSN_ENTERED)) == INSN_BOUNDARY;
}

// conventions.c
// Sets each function's private_registers and own_registers.
void find_conventions(Program *program);
// What an instruction without operands needs in the very registers that it had, and may change.
Registers fixed_reads(const Program *program, const Insn *insn);
Registers fixed_writes(const Program *program, const Insn *insn);

void mark_saves(const Program *program, Function *function); // saves.c
// How many threads these passes should use.
size_t threads_for_functions(const Program *program, const FunctionList *functions); // rework.c
// Finds them in the worker's own Webs, which its next use overwrites.
Webs *find_webs(const Program *program, Worker *worker, Function *function); // webs.c
// A copy with only the lists that renaming reads.
Webs *copy_webs(Arena *arena, const Webs *webs);                        // webs.c
void rename_registers(Program *program, const FunctionList *functions); // rename.c
void match_registers(Program *program, const FunctionList *functions);  // match_registers.c
void reorder_instructions(const FunctionList *functions);               // reorder.c
// check_rework.c. Whether the function still computes the same. If so, adds to its Rework.
bool check_rework(const Program *program, Arena *lasting, const Function *function,
                  const Insn *originals);
