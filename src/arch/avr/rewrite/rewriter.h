// The AVR side of -Os and -Oz.
//
// A direct jump, call or branch has its short form without the distance as its key, and a site's
// flags as its operand. Any other instruction has its own bytes as its key.
#pragma once

#include "arch/avr/isa/register_fields.h"
#include "arch/avr/link/avr.h"
#include "code/rewriter.h"

extern const Rewriter avr_rewriter;

static inline uint16_t insn_word(const Insn *insn) { return (uint16_t)insn->key; }

static inline bool insn_is_site(const Insn *insn) {
  return (insn->flow == FLOW_JUMP || insn->flow == FLOW_CALL) && !is_skip(insn_word(insn));
}

static inline int32_t avr_return_address_size(const Link *link) {
  return avr_has(link, AVR_LONG_PC) ? 3 : 2;
}

// What insn_port gives for an access to RAM or to no address at all, and for an address that only
// layout decides.
enum { PORT_NONE = -0x100, PORT_UNKNOWN = -0x101 };

// lift.c
const char *avr_decode(const Program *program, Arena *arena, Code *code);
// Sets the flow, the registers and the effects of an Insn from its key and its reference.
void avr_lift(const Link *link, Insn *insn);
// Makes it the site of a direct jump, call or branch, which has this short form.
void avr_lift_transfer(const Link *link, Insn *insn, uint16_t opcode);

// facts.c
TargetFacts avr_facts(const Link *link);

// operation.c
const Reloc *avr_describe_insn(const Program *program, const Insn *insn, Operation *operation);
// The same, for a link whose Program may not be complete.
const Reloc *avr_operation_of(const Link *link, const Insn *insn, Operation *operation);
// Gives the I/O address that an instruction names. Those of memory-mapped registers are negative.
int32_t avr_port_in(const Link *link, const Insn *insn, const Operation *operation);
int32_t insn_port(const Link *link, const Insn *insn);

// inspect.c
void avr_inspect(Program *program);

// branches.c
// By index in the function: whether anything but the previous instruction leads there.
bool *avr_find_labels(Arena *arena, const Function *function);
void avr_join_returns(Program *program);
// This is the last step before emitting.
void avr_relay_branches(Program *program, Code *code);

// simplify.c
void avr_simplify(Program *program);

// saves.c
#define AVR_SAVES_ROUTINE "__prologue_saves__"
void avr_share_saves(Program *program);

// restores.c
void avr_share_restores(Program *program);

// bases.c
void avr_use_bases(Program *program);

// stack.c
uint32_t avr_added_stack(const Link *link);

extern const struct Disassembler avr_disassembler; // read_back.c
