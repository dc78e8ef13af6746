// Finds the instructions that have equal tokens, on several threads at once.
//
// Each token is known by a place where it occurs. Which place that is depends on timing, so the
// caller has to number them afterwards.
#pragma once

#include <stdatomic.h>

#include "rewrite/share/token.h"

typedef struct Dictionary {
  const Program *program;
  uint32_t *answers; // by place; left alone for an instruction that cannot be shared
  struct Word *_Atomic *slots;
  unsigned shift;
} Dictionary;

// One thread's access to it.
typedef struct Inquiry Inquiry;

Dictionary make_dictionary(Arena *arena, const Program *program, uint32_t *answers, size_t places);
Inquiry *inquiry_open(const Dictionary *dictionary, Arena *arena);
// The instructions that follow are in this code.
void inquiry_enter(Inquiry *inquiry, const Code *code);
// The answer is there after the next flush at the latest.
void inquiry_add(Inquiry *inquiry, const Insn *insn, uint64_t key, uint32_t place);
void inquiry_flush(Inquiry *inquiry);
