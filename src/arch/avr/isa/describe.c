// Describes an AVR instruction from its row in the table.
//
// The row gives the registers in the instruction's fields and the flags. Its kind picks the code
// here that adds the computation, the access or the transfer. Last come the registers that have an
// address, so that `in r28, SPL` is both a load from a port and a move of the stack pointer's low
// byte.
//
// A call pushes its return address and a return pops it, but neither shows that as an access or as
// a change of the stack: seen from the caller, the two cancel.
#include "arch/avr/isa/table.h"

// An instruction, and what stands in for its immediate if anything does.
typedef struct Instruction {
  AvrCore core;
  const Encoding *encoding;
  uint16_t word, second_word;
  uint8_t rd, rr;
  Source replacement;
} Instruction;

static Registers registers_at(unsigned number, unsigned count) {
  return number == NO_REGISTER ? 0 : ((1ULL << count) - 1) << number;
}

static Source field(const Instruction *instruction, uint32_t value) {
  return instruction->replacement.kind ? instruction->replacement
                                       : immediate_source((int32_t)value);
}

// Rr, or the immediate.
static Source second_operand(const Instruction *instruction) {
  uint16_t word = instruction->word;
  switch (instruction->encoding->form) {
  case FORM_UPPER: return field(instruction, immediate_of(word));
  case FORM_UPPER_PAIR: return field(instruction, pair_immediate_of(word));
  default: return instruction->rr == NO_REGISTER ? (Source){0} : register_source(instruction->rr);
  }
}

static void compute(Operation *operation, Operator which, Source first, Source second) {
  operation->op = (uint8_t)which;
  operation->sources[0] = first;
  operation->sources[1] = second;
}

static void describe_computation(const Instruction *instruction, Operation *operation) {
  Operator which = instruction->encoding->detail;
  Source none = {0}, zero = immediate_source(0);
  if (which == OPERATOR_MOVE) {
    compute(operation, which, second_operand(instruction), none);
  } else if (cancels_itself(instruction->word)) {
    operation->reads = instruction->encoding->reads;
    if (which == OPERATOR_SUBTRACT_WITH_BORROW) compute(operation, which, zero, zero);
    else compute(operation, OPERATOR_MOVE, zero, none);
  } else {
    compute(operation, which,
            instruction->rd == NO_REGISTER ? none : register_source(instruction->rd),
            second_operand(instruction));
  }
}

// The row's use of Rd tells a load from a store.
static void access(const Instruction *instruction, Operation *operation, Source base) {
  static const uint8_t KINDS[] = {
      [USE_READ] = ACCESS_STORE, [USE_WRITE] = ACCESS_LOAD, [USE_UPDATE] = ACCESS_UPDATE};
  MemoryOperand *memory = &operation->memory;
  memory->kind = KINDS[instruction->encoding->use];
  memory->width = memory->size = 1;
  memory->base = base;
  if (memory->kind == ACCESS_UPDATE) {
    operation->op = OPERATOR_UNKNOWN;
  } else {
    memory->registers = registers_at(instruction->rd, 1);
    operation->result = NO_REGISTER;
  }
}

static void access_through(const Instruction *instruction, Operation *operation, unsigned pointer,
                           int32_t offset, int32_t step) {
  MemoryOperand *memory = &operation->memory;
  Registers pair = registers_at(pointer, 2);
  access(instruction, operation, register_source(pointer));
  memory->offset = offset;
  memory->base_change = step;
  operation->reads |= pair;
  if (!step) return;
  operation->writes |= pair;
  if (!(memory->registers & pair)) return;
  // The manual leaves it undefined what a pointer that steps loads into itself, or stores of
  // itself.
  memory->registers = 0;
  memory->base_change = 0;
  operation->op = OPERATOR_UNKNOWN;
}

// The address is `first` plus the field.
static void access_at(const Instruction *instruction, Operation *operation, int32_t first,
                      uint32_t value) {
  Source source = field(instruction, value);
  bool is_constant = source.kind == SOURCE_IMMEDIATE;
  access(instruction, operation,
         is_constant ? immediate_source(first + source.immediate)
         : first     ? immediate_source(first)
                     : source);
  if (!is_constant && first) operation->memory.index = source;
}

static void describe_displaced(const Instruction *instruction, Operation *operation) {
  Source displacement = field(instruction, displacement_of(instruction->word));
  bool is_constant = displacement.kind == SOURCE_IMMEDIATE;
  access_through(instruction, operation, instruction->encoding->detail,
                 is_constant ? displacement.immediate : 0, 0);
  if (!is_constant) operation->memory.index = displacement;
}

// What spm does to which bytes depends on a control register.
static void describe_program_access(const Instruction *instruction, Operation *operation) {
  MemoryOperand *memory = &operation->memory;
  bool names_register = instruction->rd != NO_REGISTER;
  access_through(instruction, operation, REGISTER_Z, 0, instruction->encoding->detail);
  memory->space = SPACE_PROGRAM;
  if (memory->kind == ACCESS_STORE) {
    operation->effect = EFFECT_SYSTEM;
    memory->width = memory->size = 2;
  } else if (!names_register) {
    memory->registers = instruction->encoding->writes;
  }
  bool is_extended = instruction->word & (names_register ? 0x02 : 0x10);
  if (is_extended || memory->kind == ACCESS_STORE) memory->index.kind = SOURCE_UNKNOWN;
}

static void describe_port_bit(const Instruction *instruction, Operation *operation) {
  access_at(instruction, operation, avr_port_base(instruction->core),
            bit_port_of(instruction->word));
  operation->memory.kind = instruction->encoding->detail;
  if (operation->memory.kind != ACCESS_LOAD) return;
  operation->transfer.kind = TRANSFER_SKIP;
  operation->transfer.condition = CONDITION_UNKNOWN;
}

static void transfer(const Instruction *instruction, Operation *operation, TransferKind kind,
                     Source target) {
  operation->transfer.kind = (uint8_t)kind;
  operation->transfer.target = instruction->replacement.kind ? instruction->replacement : target;
}

static void describe_branch(const Instruction *instruction, Operation *operation) {
  // By the flag's number, and then by whether the branch is taken if it is clear.
  static const uint8_t RELATIONS[8][2] = {
      [0] = {CONDITION_LESS_UNSIGNED, CONDITION_NOT_LESS_UNSIGNED},
      [1] = {CONDITION_EQUAL, CONDITION_NOT_EQUAL},
      [4] = {CONDITION_LESS, CONDITION_NOT_LESS}};
  uint16_t word = instruction->word;
  uint8_t relation = RELATIONS[word & 7][(word & BRANCH_INVERTS) != 0];
  transfer(instruction, operation, TRANSFER_JUMP, pc_source(2 + (int32_t)relative_distance(word)));
  operation->transfer.condition = CONDITION_FLAGS;
  operation->transfer.relation = relation ? relation : CONDITION_UNKNOWN;
  operation->reads = FLAG_C << (word & 7);
}

static void describe_by_kind(const Instruction *instruction, Operation *operation) {
  uint16_t word = instruction->word;
  uint8_t detail = instruction->encoding->detail;
  Source rd = register_source(instruction->rd);
  switch ((Kind)instruction->encoding->kind) {
  case KIND_COMPUTE: describe_computation(instruction, operation); break;
  case KIND_STEP: compute(operation, detail, rd, immediate_source(1)); break;
  case KIND_NEGATE: compute(operation, OPERATOR_SUBTRACT, immediate_source(0), rd); break;
  case KIND_SWAP: compute(operation, OPERATOR_ROTATE_RIGHT, rd, immediate_source(4)); break;
  case KIND_SET_FLAG:
    operation->writes = FLAG_C << bits(word, 6, 4);
    if (operation->writes == FLAG_I) operation->effect = EFFECT_SYSTEM;
    break;
  case KIND_EFFECT: operation->effect = detail; break;
  case KIND_DISPLACED: describe_displaced(instruction, operation); break;
  case KIND_INCREMENT: access_through(instruction, operation, detail, 0, 1); break;
  case KIND_DECREMENT: access_through(instruction, operation, detail, -1, -1); break;
  case KIND_POINTED: access_through(instruction, operation, detail, 0, 0); break;
  case KIND_PROGRAM: describe_program_access(instruction, operation); break;
  case KIND_STACK: // the stack pointer points at the first free byte
    operation->stack_change = is_pop(word) ? 1 : -1;
    access_through(instruction, operation, REGISTER_SP, is_pop(word), operation->stack_change);
    break;
  case KIND_DIRECT:
    access_at(instruction, operation, 0,
              instruction->core == CORE_REDUCED ? short_address_of(word)
                                                : instruction->second_word);
    break;
  case KIND_PORT:
    access_at(instruction, operation, avr_port_base(instruction->core), port_of(word));
    break;
  case KIND_PORT_BIT: describe_port_bit(instruction, operation); break;
  case KIND_SKIP:
    compute(operation, OPERATOR_NONE, rd, second_operand(instruction));
    operation->transfer.kind = TRANSFER_SKIP;
    operation->transfer.condition = detail;
    break;
  case KIND_BRANCH: describe_branch(instruction, operation); break;
  case KIND_RELATIVE:
    transfer(instruction, operation, detail, pc_source(2 + (int32_t)relative_distance(word)));
    break;
  case KIND_ABSOLUTE:
    transfer(instruction, operation, detail,
             immediate_source((int32_t)absolute_target(word, instruction->second_word)));
    break;
  case KIND_INDIRECT: transfer(instruction, operation, detail, register_source(REGISTER_Z)); break;
  case KIND_RETURN:
    transfer(instruction, operation, TRANSFER_RETURN, (Source){.kind = SOURCE_UNKNOWN});
    operation->effect = detail;
    // An XMEGA keeps track of handlers in its interrupt controller instead.
    if (word == OP_RETI && instruction->core != CORE_XMEGA) operation->writes = FLAG_I;
    break;
  case KIND_BREAK:
    operation->transfer.kind = TRANSFER_TRAP;
    operation->effect = EFFECT_SYSTEM;
    break;
  }
}

// The registers that have this address in the data space.
static Registers registers_mapped_at(AvrCore core, int32_t address) {
  int32_t port = address - avr_port_base(core);
  if (port == PORT_SREG) return ALL_FLAGS;
  if (port == PORT_SPL || port == PORT_SPH) return 1ULL << (REGISTER_SP + port - PORT_SPL);
  return port < 0 && address >= 0 ? 1ULL << address : 0;
}

static void add_mapped_registers(const Instruction *instruction, Operation *operation) {
  const MemoryOperand *memory = &operation->memory;
  if (memory->base.kind != SOURCE_IMMEDIATE || memory->index.kind) return;
  Registers mapped = registers_mapped_at(instruction->core, memory->base.immediate);
  if (!mapped) return;
  bool loads = memory->kind == ACCESS_LOAD;
  *(loads ? &operation->reads : &operation->writes) |= mapped;
  operation->has_unknown_stack_change = operation->writes & STACK_POINTER;
  if (mapped == ALL_FLAGS || instruction->rd == NO_REGISTER) return;
  uint8_t number = (uint8_t)__builtin_ctzll(mapped);
  compute(operation, OPERATOR_MOVE, register_source(loads ? number : instruction->rd), (Source){0});
  operation->result = loads ? instruction->rd : number;
}

void avr_describe_with(AvrCore core, uint32_t code, Source value, Operation *operation) {
  uint16_t word = (uint16_t)code;
  const Encoding *encoding = avr_find_encoding(core, word);
  if (!encoding) {
    *operation = unknown_operation(0);
    return;
  }
  Form form = encoding->form;
  Instruction instruction = {
      core, encoding, word, code >> 16, form_rd(form, word), form_rr(form, word), value};
  unsigned width = form_width(form);
  Registers rd = registers_at(instruction.rd, width);
  *operation = empty_operation(instruction_size(word));
  operation->bits = (uint8_t)(8 * width);
  operation->reads = encoding->reads | registers_at(instruction.rr, width);
  operation->writes = encoding->writes;
  if (encoding->use & USE_READ) operation->reads |= rd;
  if (encoding->use & USE_WRITE) {
    operation->writes |= rd;
    operation->result = instruction.rd;
  }
  describe_by_kind(&instruction, operation);
  add_mapped_registers(&instruction, operation);
}

void avr_describe(AvrCore core, uint32_t code, Operation *operation) {
  avr_describe_with(core, code, (Source){0}, operation);
}
