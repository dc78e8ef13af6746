// A pointer to code is a 16-bit word address, so it spans 128 KiB; EIND supplies the bits above.
// Where gs() names code beyond that, the pointer goes to a stub in .trampolines that jumps there.
// There is one stub for each such address, so that pointers to one function compare equal.
#include <inttypes.h>

#include "arch/avr/link/avr.h"

enum { STUB_SIZE = 4, POINTER_SPAN = 0x20000 };

// Start-up code points EIND at the span that holds the vectors: in a bootloader, not the first.
bool avr_pointer_reaches(const Link *link, uint64_t address) {
  if (address < POINTER_SPAN) return true;
  const Symbol *vectors = symbol_find(link, "__vectors");
  return vectors && symbol_address(vectors) / POINTER_SPAN == address / POINTER_SPAN;
}

static bool needs_stub(const Link *link, uint64_t target) {
  return target < AVR_DATA_SPACE && !avr_pointer_reaches(link, target);
}

static bool is_pointer(uint32_t type) {
  return type == R_AVR_16_PM || type == R_AVR_LO8_LDI_GS || type == R_AVR_HI8_LDI_GS;
}

void avr_find_pointers(Link *link) {
  AvrState *state = avr_state(link);
  FOR_EACH_WITH_CONTENTS (Section *section, link->sections) {
    if (!section->live || !section_is_allocated(section)) continue;
    FOR_EACH (Reloc reloc, section->relocs)
      if (is_pointer(reloc.type) && !section_edit_at(section, reloc.offset))
        VEC_PUSH(link->arena, state->pointers, reloc);
  }
  VEC_RESERVE(link->arena, state->stubs, state->pointers.count); // so that stubs never move
}

static void **stub_slot(Link *link, uint64_t target) {
  const void *key = arena_copy(link->arena, &target, sizeof target);
  return map_slot(link->arena, &avr_state(link)->stubs_by_target, key_of(key, sizeof target));
}

// Code starts at its smallest and only moves up, so a stub that is added stays needed.
bool avr_add_stubs(Link *link) {
  AvrState *state = avr_state(link);
  if (!state->stub_section) return false;
  size_t old_count = state->stubs.count;
  state->stubs_by_target = (Map){0};
  FOR_EACH_REF (Reloc *stub, state->stubs) *stub_slot(link, reloc_target(link, stub)) = stub;
  FOR_EACH_REF (const Reloc *pointer, state->pointers) {
    uint64_t target = reloc_target(link, pointer);
    if (!needs_stub(link, target)) continue;
    void **slot = stub_slot(link, target);
    if (*slot) continue;
    VEC_PUSH(link->arena, state->stubs, *pointer);
    *slot = &VEC_LAST(state->stubs);
  }
  state->stub_section->size = (uint32_t)state->stubs.count * STUB_SIZE;
  return state->stubs.count > old_count;
}

void avr_write_stubs(Link *link, Section *section, uint8_t *contents) {
  (void)section;
  FOR_EACH_REF (const Reloc *stub, avr_state(link)->stubs) {
    store_jmp_or_call(contents, OP_JMP, reloc_target(link, stub));
    contents += STUB_SIZE;
  }
}

uint64_t avr_pointer_target(const Fixup *fixup) {
  const AvrState *state = avr_state(fixup->link);
  uint64_t target = fixup->target;
  if (!state->stub_section || fixup->dead || !section_is_allocated(fixup->section) || target % 2 ||
      !needs_stub(fixup->link, target))
    return target;
  const Reloc *stub = map_get(&state->stubs_by_target, key_of(&target, sizeof target));
  if (!stub || !state->stub_section->live) {
    fixup_error(fixup, "needs a stub, but the script discards .trampolines");
    return target;
  }
  uint64_t address = state->stub_section->address + STUB_SIZE * (size_t)(stub - state->stubs.items);
  if (!avr_pointer_reaches(fixup->link, address))
    fixup_error(fixup,
                "needs a stub, but the stub at 0x%" PRIx64 " is itself beyond a pointer's reach\n"
                "  place .trampolines in the first 128 KiB, ahead of PROGMEM data",
                address);
  return address;
}
