// Remembers a function's instructions as they were, in far less memory than a copy would take.
#pragma once

#include "code/code.h"

// For each instruction, which of its eight-byte words have changed; and their old values, in order.
typedef struct UndoLog {
  const uint16_t *masks;
  const uint64_t *words;
} UndoLog;

// `before` has as many instructions as the function has now.
UndoLog make_undo_log(Arena *arena, Arena *scratch, const Function *function, const Insn *before);
// Returns a copy of `before`. The function must not have changed since the log was made.
Insn *undo_on_copy(Arena *arena, const Function *function, UndoLog log);
