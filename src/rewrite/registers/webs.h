// Splits a function's registers into webs: the writes that reach a common read, with their reads.
#pragma once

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
  uint32_t live; // before it, and without what only passes through calls
} Mention;

typedef struct Web {
  uint8_t original, current; // its register
  uint32_t allowed;
  uint32_t last_mention;                  // for match_registers.c
  uint32_t first_conflict, first_mention; // each list ends where the next web's starts
} Web;

typedef struct Webs {
  Function *function;
  VEC(Mention) mentions; // by instruction
  VEC(Web) webs;         // and one more, to end the lists
  VEC(uint32_t) conflicts, mentioned_in;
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
// webs.c. The worker's next use overwrites what it finds.
Webs *find_webs(const Program *program, Worker *worker, Function *function);
Webs *copy_webs(Arena *arena, const Webs *webs);
// rename.c. The first chooses other registers for the webs, and the second gives those to the
// instructions, with memory from a lasting arena.
void choose_registers(Arena *arena, Webs *webs);
void apply_webs(const Program *program, Arena *lasting, const Webs *webs);
// match_registers.c. The webs are by function index, and NULL for one that keeps its registers.
void match_registers(Program *program, Webs **webs);
void reorder_instructions(Function *function); // reorder.c

typedef enum Verdict { VERDICT_SAME, VERDICT_DIFFERENT, VERDICT_UNKNOWN } Verdict;

// check_rework.c. Whether the function still computes the same. If so, fills the Rework.
Verdict check_rework(const Program *program, Arena *arena, const Function *function,
                     const Insn *originals, Rework *rework);
