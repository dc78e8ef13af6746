// The places where a shared body may go.
#pragma once

#include "analysis/analysis.h"

typedef struct Slot {
  uint32_t group;
  uint64_t address;
  const Code *after;
} Slot;

typedef VEC(Slot) SlotList;

// By group, and then by estimated address.
SlotList find_slots(const Program *program, Arena *arena);
// The last in the group that is not past the address, or failing that the next one, or NULL. The
// search starts from `near`, if there is one.
const Slot *slot_before(const SlotList *slots, const Slot *near, uint32_t group, uint64_t address);
