// The checks' own record of the program, and what they ask of each other.
#pragma once

#include "code/read_back.h"
#include "code/rewriter.h"
#include "model/link.h"
#include "rewrite/verify/verify.h"

// A function of the listing.
typedef struct Routine {
  Section *section;
  uint32_t first, end;         // among the instructions
  uint32_t start, limit;       // its input range
  Registers read_at_return;    // whoever called it
  Registers private_registers; // callee-saved, but not merely passed through a call to it
  bool is_compiled, is_frozen, address_taken, has_unseen_callers;
  bool is_gone, is_changed; // the original has neither
} Routine;

// The routines of one section, which are none unless it was decoded.
typedef struct Unit {
  uint32_t first_routine, routine_count;
  bool was_live;
} Unit;

typedef struct Original {
  const Instruction *instructions;
  const Routine *routines;
  const Unit *units; // by section id
  size_t instruction_count, routine_count, unit_count;
  Registers private_arguments; // see Program
} Original;

// An instruction that a pass changed or deleted. Only its encoding, detail, flow and ref count.
typedef struct Revision {
  uint32_t at;
  Instruction instruction;
} Revision;

// What the passes claim. Nothing in it is believed.
typedef struct Claims {
  VEC(Revision) revisions;
  bool *is_removed;             // by routine
  Registers *private_registers; // likewise; more of them can only make a check stricter
  Registers global_registers;
} Claims;

// What an instruction and all that follows it do with the registers that they find.
typedef struct Demand {
  Registers needed; // may be read before the function returns
  Registers passed; // may still have their values when it does
} Demand;

typedef struct Verifier {
  const Program *program;
  Link *link;
  const Rewriter *rewriter;
  const Disassembler *disassembler;
  const Original *original;
  const Claims *claims;
  Bytes image;
  Arena arena;

  // The revised listing is the original with the claims put in. Each entry keeps its index.
  Instruction *instructions;
  Routine *routines;
  Demand *demands;           // by instruction
  Registers *live_at_return; // by routine
  SectionList bodies;        // by output section, then by address, with empty ones first
} Verifier;

// What a check found wrong with a routine.
typedef struct Fault {
  const char *problem; // NULL if nothing
  const Instruction *at;
  uint64_t address; // in the image, if has_address
  bool has_address;
} Fault;

#define FOR_EACH_OF(declaration, instructions, routine)                                            \
  for (uint32_t each_at = (routine)->first, each_on = 1; each_on && each_at < (routine)->end;      \
       each_on = !each_on, each_at++)                                                              \
    for (declaration = &(instructions)[each_at]; each_on; each_on = 0)

static inline bool is_call(const Instruction *instruction) {
  return instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT;
}

static inline bool is_direct(const Instruction *instruction) {
  return instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP;
}

static inline bool goes_to_cases(const Instruction *instruction) {
  return instruction->flow == FLOW_SWITCH || instruction->flow == FLOW_JUMP_INDIRECT;
}

// The first entry from this one on that is neither deleted nor padding.
static inline const Instruction *next_real(const Instruction *instruction) {
  while (instruction->is_deleted || instruction->flow == FLOW_PADDING) instruction++;
  return instruction;
}

// Of an entry of the revised listing.
static inline Registers live_before(const Verifier *verifier, const Instruction *instruction) {
  const Demand *demand = &verifier->demands[instruction - verifier->instructions];
  return demand->needed | (demand->passed & verifier->live_at_return[instruction->routine]);
}

// original.c. The index of the entry that covers an offset of the section, or NO_ENTRY.
#define NO_ENTRY UINT32_MAX
uint32_t entry_at(const Original *original, const Section *section, uint64_t offset);

// revised.c
// Makes the revised listing. It reports a claim that no check could make sense of.
void revise_listing(Verifier *verifier);
// Where an entry of the original lies once sections are folded.
uint32_t entry_after_folding(const Original *original, uint32_t at);

void find_live_registers(Verifier *verifier);    // live.c
void check_folds(const Verifier *verifier);      // sections.c
void check_removals(const Verifier *verifier);   // sections.c
void check_thumb_bits(const Verifier *verifier); // sections.c

// fault.c
void report_fault(const Verifier *verifier, Fault fault);
void report_at(const Verifier *verifier, const Section *section, uint64_t offset,
               const char *problem);
