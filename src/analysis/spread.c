#include "analysis/spread.h"

// Instructions are numbered from 1.
typedef struct Worklist {
  uint32_t *stack;
  bool *is_waiting;
  size_t count;
} Worklist;

static void add(Worklist *work, uint32_t number) {
  if (work->is_waiting[number]) return;
  work->is_waiting[number] = true;
  work->stack[work->count++] = number;
}

void spread_backwards(const Function *function, UpdateSet *update, void *context) {
  Arena scratch = {0};
  Insn *insns = function->first;
  uint32_t count = (uint32_t)(function->last - insns);
  Worklist work = {NEW_UNSET(&scratch, uint32_t, count),
                   .is_waiting = NEW_ARRAY(&scratch, bool, count + 1)};
  uint32_t *first_jump_to = NEW_ARRAY(&scratch, uint32_t, count);
  uint32_t *next_jump = NEW_UNSET(&scratch, uint32_t, count + 1);
  for (uint32_t number = 1; number <= count; number++) {
    add(&work, number);
    if (!is_local_jump(&insns[number - 1])) continue;
    uint32_t *first = &first_jump_to[insns[number - 1].target - insns];
    next_jump[number] = *first;
    *first = number;
  }
  while (work.count) {
    uint32_t number = work.stack[--work.count];
    work.is_waiting[number] = false;
    if (!update(context, &insns[number - 1])) continue;
    if (number > 1) add(&work, number - 1);
    for (uint32_t jump = first_jump_to[number - 1]; jump; jump = next_jump[jump]) add(&work, jump);
  }
  arena_release(&scratch);
}
