// The Operation of an AVR Insn, by the rules in code/isa.h.
#include "arch/avr/rewrite/rewriter.h"

static Source byte_of_address(unsigned byte, unsigned modifiers) {
  Source source = reference_source(PART_BYTE_0 + byte);
  source.modifiers = (uint8_t)modifiers;
  return source;
}

// A gs() pointer may lead to a stub, but that only jumps on to the address.
static Source source_named_by(uint32_t type) {
  // The relocations for the three bytes of an address have consecutive numbers.
  static const uint8_t MODIFIERS[] = {0, ADDRESS_NEGATED, ADDRESS_IN_WORDS,
                                      ADDRESS_IN_WORDS | ADDRESS_NEGATED};
  if (type >= R_AVR_LO8_LDI && type <= R_AVR_HH8_LDI_PM_NEG)
    return byte_of_address((type - R_AVR_LO8_LDI) % 3, MODIFIERS[(type - R_AVR_LO8_LDI) / 3]);
  switch (type) {
  case R_AVR_MS8_LDI: return byte_of_address(3, 0);
  case R_AVR_MS8_LDI_NEG: return byte_of_address(3, ADDRESS_NEGATED);
  case R_AVR_LO8_LDI_GS:
  case R_AVR_HI8_LDI_GS: return byte_of_address(type - R_AVR_LO8_LDI_GS, ADDRESS_IN_WORDS);
  default: return reference_source(PART_WHOLE);
  }
}

static bool names_address(uint32_t type) {
  return type == R_AVR_16 || (type >= R_AVR_LDS_STS_16 && type <= R_AVR_PORT5);
}

// `rcall .+0` only makes room on the stack.
static void describe_stack_room(const Link *link, Operation *operation) {
  int32_t size = avr_return_address_size(link);
  *operation = empty_operation(2);
  operation->reads = operation->writes = STACK_POINTER;
  operation->stack_change = -size;
  operation->memory = (MemoryOperand){.kind = ACCESS_STORE,
                                      .width = (uint8_t)size,
                                      .size = (uint8_t)size,
                                      .base = register_source(REGISTER_SP),
                                      .offset = 1 - size,
                                      .base_change = -size};
}

// A site that enters libgcc's routine stands for a whole prologue or epilogue.
static void add_effects_of_routine(const Insn *insn, Operation *operation) {
  operation->reads |= insn->reads | STACK_POINTER;
  operation->writes |= insn->writes;
  operation->op = OPERATOR_UNKNOWN;
  if (!(insn->operand & SITE_SAVES)) return;
  operation->writes |= STACK_POINTER | POINTER_X | POINTER_Y | POINTER_Z;
  operation->memory.kind = ACCESS_UNKNOWN;
  operation->stack_change = insn->stack_change;
}

const Reloc *avr_operation_of(const Link *link, const Insn *insn, Operation *operation) {
  const Reloc *ref = &insn->ref;
  AvrCore core = avr_core(link);
  uint32_t code = (uint32_t)insn->key;
  if (insn_is_site(insn)) {
    avr_describe_with(core, insn_word(insn), reference_source(PART_WHOLE), operation);
    if (insn->operand & (SITE_SAVES | SITE_RESTORES)) add_effects_of_routine(insn, operation);
    return ref;
  }
  if (is_rcall(insn_word(insn))) {
    describe_stack_room(link, operation);
    return NULL;
  }
  if (!ref->symbol || ref->type == R_AVR_NONE) {
    avr_describe(core, code, operation);
    return NULL;
  }
  // A port that a symbol names may be SREG or the stack pointer.
  bool is_number =
      names_address(ref->type) && !ref->symbol->section && ref->symbol->state == SYMBOL_DEFINED;
  avr_describe_with(core, code,
                    is_number ? immediate_source((uint16_t)reloc_offset(ref))
                              : source_named_by(ref->type),
                    operation);
  return is_number ? NULL : ref;
}

const Reloc *avr_describe_insn(const Program *program, const Insn *insn, Operation *operation) {
  return avr_operation_of(program->link, insn, operation);
}

// The reduced core's lds and sts reach only RAM.
int32_t avr_port_in(const Link *link, const Insn *insn, const Operation *operation) {
  const MemoryOperand *memory = &operation->memory;
  if (memory->kind <= ACCESS_UNKNOWN || memory->base.kind == SOURCE_REGISTER ||
      is_short_lds_or_sts(insn_word(insn)))
    return PORT_NONE;
  if (memory->base.kind == SOURCE_REFERENCE || memory->index.kind == SOURCE_REFERENCE)
    return insn->ref.symbol->section ? PORT_NONE : PORT_UNKNOWN;
  return memory->base.immediate - avr_port_base(avr_core(link));
}

int32_t insn_port(const Link *link, const Insn *insn) {
  if (!insn_loads_or_stores(insn)) return PORT_NONE;
  Operation operation;
  avr_operation_of(link, insn, &operation);
  return avr_port_in(link, insn, &operation);
}
