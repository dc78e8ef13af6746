// Holds a target's descriptions against an emulator: check MACHINE TRIALS <encodings
//
// Each line of the input is an instruction's bytes in hexadecimal. It is run for one step from
// several random states, and all that its Operation claims is compared with what happened. Then the
// step is repeated with new values in every register and flag that it is said not to read, and has
// to do the same. That also shows that what it is said to write, and not to read, is overwritten.
//
// A description that says little would pass, so the output counts each kind of claim that was
// checked, for the tests to put floors under. Disagreements are lines that start with "wrong".
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "machine.h"

#define COUNTS(X)                                                                                  \
  X(encodings)                                                                                     \
  X(unknown)                                                                                       \
  X(declined)                                                                                      \
  X(refused)                                                                                       \
  X(stepped)                                                                                       \
  X(traps) X(results) X(addresses) X(loaded) X(stored) X(stack_changes) X(targets) X(conditions)
#define AS_FIELD(name) unsigned name;
static struct { COUNTS(AS_FIELD) } counts;

static Machine machine;

typedef struct Trial {
  Operation operation;
  uint64_t pc;
  State before;
  Outcome outcome;
  bool knows_if_taken, is_taken;
} Trial;

uint64_t random_bits(void) { return (uint64_t)mrand48() << 32 ^ (uint64_t)(uint32_t)mrand48(); }

void note_touch(Outcome *outcome, Touch touch) {
  if (outcome->touch_count == MAX_TOUCHES) errx(1, "an instruction touches too many bytes");
  outcome->touches[outcome->touch_count++] = touch;
}

#define FOR_EACH_REGISTER(number, set)                                                             \
  for (uint64_t rest = (set), number; rest && (number = (uint64_t)__builtin_ctzll(rest), true);    \
       rest &= rest - 1)

// States

static uint64_t truncated(uint64_t value, unsigned bits) {
  return value & UINT64_MAX >> (64 - bits);
}

static unsigned bits_of(uint64_t number) {
  return machine.flags >> number & 1 ? 1 : machine.register_bits;
}

// A value that is wider than a register goes on in the next ones.
static uint64_t read_wide(const State *state, unsigned number, unsigned bits) {
  uint64_t value = 0;
  for (unsigned at = 0; at < bits; at += machine.register_bits)
    value |= state->registers[number++] << at;
  return truncated(value, bits);
}

static void write_wide(State *state, unsigned number, unsigned bits, uint64_t value) {
  for (unsigned at = 0; at < bits; at += machine.register_bits)
    state->registers[number++] = truncated(value >> at, machine.register_bits);
}

// Small numbers and those next to a power of two find more faults than the rest, and are often
// equal.
static uint64_t random_value(unsigned bits) {
  uint64_t choice = random_bits();
  switch (bits == 1 ? 3 : choice % 4) {
  case 0: return truncated(choice / 4 % 3 - 1, bits);
  case 1: return truncated((1ULL << choice / 8 % bits) - choice / 4 % 2, bits);
  default: return truncated(random_bits(), bits);
  }
}

static void randomize(State *state, Registers set) {
  FOR_EACH_REGISTER (number, set & machine.registers)
    state->registers[number] = random_value(bits_of(number));
  if (machine.adjust) machine.adjust(state);
}

// What a description predicts

static uint64_t value_of(const Trial *trial, Source source, unsigned bits) {
  if (source.kind <= SOURCE_UNKNOWN) return 0;
  return evaluate_source(
      source, bits,
      source.kind == SOURCE_REGISTER ? read_wide(&trial->before, source.number, bits) : trial->pc);
}

static uint64_t address_of(const Trial *trial) {
  const MemoryOperand *memory = &trial->operation.memory;
  unsigned bits = machine.address_bits;
  return truncated(value_of(trial, memory->base, bits) + value_of(trial, memory->index, bits) +
                       (uint64_t)memory->offset,
                   bits);
}

static bool knows_address(const MemoryOperand *memory) {
  return memory->kind > ACCESS_UNKNOWN && memory->base.kind != SOURCE_UNKNOWN &&
         memory->index.kind != SOURCE_UNKNOWN;
}

static bool peek_value(const Trial *trial, uint64_t address, unsigned size, uint64_t *value) {
  uint8_t bytes[8];
  for (unsigned i = 0; i < size; i++)
    if (!machine.peek(trial->operation.memory.space, address + i, &bytes[i % 8])) return false;
  *value = load_le(bytes, size < 8 ? size : 8);
  return true;
}

// It is aligned, and far from the edge of a page, where an emulator would split an access.
static uint64_t random_place(Range range) {
  enum { PAGE = 1024, ALIGNMENT = 16 };
  return range.start + random_bits() % (range.size / PAGE) * PAGE + PAGE / 4 +
         random_bits() % (PAGE / 2 / ALIGNMENT) * ALIGNMENT;
}

// Moves the registers that lead somewhere to where the emulator has memory.
static void steer(Trial *trial) {
  const Operation *operation = &trial->operation;
  const MemoryOperand *memory = &operation->memory;
  const ControlTransfer *transfer = &operation->transfer;
  unsigned bits = machine.address_bits;
  State *state = &trial->before;
  if (machine.return_address_size)
    write_wide(state, machine.stack_pointer, bits, random_place(machine.data));
  if (transfer->target.kind == SOURCE_REGISTER)
    write_wide(state, transfer->target.number, bits,
               random_place(machine.landing) / machine.code_unit | machine.code_mark);
  if (memory->index.kind == SOURCE_REGISTER && memory->base.kind != SOURCE_REGISTER)
    write_wide(state, memory->index.number, bits, random_bits() % 16);
  if (memory->base.kind != SOURCE_REGISTER) return;
  unsigned base = memory->base.number;
  uint64_t place = random_place(machine.data);
  if (memory->index.kind == SOURCE_REGISTER && memory->index.number == base)
    place /= 1 + (1U << memory->index.immediate);
  else place += read_wide(state, base, bits) - address_of(trial);
  write_wide(state, base, bits, base == machine.stack_pointer ? place & ~3ULL : place);
}

// A branch on flags is run after a comparison, so that its relation can be checked.
static void predict_condition(Trial *trial) {
  const ControlTransfer *transfer = &trial->operation.transfer;
  Condition condition = transfer->condition;
  Trial comparison = *trial;
  if (condition == CONDITION_FLAGS) {
    condition = transfer->relation;
    machine.describe(machine.comparison, &comparison.operation);
    machine.step(machine.place(machine.comparison), &comparison.before, &comparison.outcome);
    if (comparison.outcome.has_trapped) errx(1, "the comparison traps");
    if (condition != CONDITION_UNKNOWN) trial->before = comparison.outcome.state;
  }
  const Operation *deciding = &comparison.operation;
  trial->knows_if_taken = condition != CONDITION_UNKNOWN;
  trial->is_taken =
      condition == CONDITION_ALWAYS ||
      (trial->knows_if_taken &&
       evaluate_condition(condition, deciding->bits,
                          value_of(&comparison, deciding->sources[0], deciding->bits),
                          value_of(&comparison, deciding->sources[1], deciding->bits)));
}

// Each check returns what is wrong, or NULL.

static bool passes_return_address(const Operation *operation) {
  return machine.return_address_size &&
         (operation->transfer.kind == TRANSFER_CALL || operation->transfer.kind == TRANSFER_RETURN);
}

static Registers stack_pointer_set(void) {
  return ((1ULL << machine.address_bits / machine.register_bits) - 1) << machine.stack_pointer;
}

// A pushed return address is left out of descriptions.
static Registers hidden_registers(const Operation *operation) {
  return passes_return_address(operation) ? stack_pointer_set() : 0;
}

static const char *check_writes(const Trial *trial) {
  const Operation *operation = &trial->operation;
  FOR_EACH_REGISTER (number, machine.registers & ~operation->writes & ~hidden_registers(operation))
    if (trial->before.registers[number] != trial->outcome.state.registers[number])
      return "it changes a register or a flag that is not in `writes`";
  return NULL;
}

static const char *check_result(const Trial *trial) {
  const Operation *operation = &trial->operation;
  unsigned bits = operation->bits;
  if (operation->op <= OPERATOR_UNKNOWN || operation->result == NO_REGISTER ||
      operation->sources[0].kind == SOURCE_UNKNOWN || operation->sources[1].kind == SOURCE_UNKNOWN)
    return NULL;
  bool carry = machine.carry && trial->before.registers[__builtin_ctzll(machine.carry)];
  if (operation->op == OPERATOR_SUBTRACT_WITH_BORROW) carry ^= machine.borrows_if_clear;
  uint64_t value =
      evaluate_operator(operation->op, bits, value_of(trial, operation->sources[0], bits),
                        value_of(trial, operation->sources[1], bits), carry);
  unsigned whole = bits > machine.register_bits ? bits : machine.register_bits;
  counts.results++;
  return truncated((uint64_t)sign_extend(value, bits), whole) ==
                 read_wide(&trial->outcome.state, operation->result, whole)
             ? NULL
             : "the result differs";
}

// Without an operator, every register that changes has to be accounted for in another way.
static const char *check_no_other_results(const Trial *trial) {
  const Operation *operation = &trial->operation;
  const MemoryOperand *memory = &operation->memory;
  if (operation->op == OPERATOR_UNKNOWN || memory->kind == ACCESS_UNKNOWN) return NULL;
  Registers rest = operation->writes & ~machine.flags;
  unsigned count = (operation->bits + machine.register_bits - 1) / machine.register_bits;
  if (operation->op && operation->result != NO_REGISTER)
    rest &= ~(((1ULL << count) - 1) << operation->result);
  if (memory->kind == ACCESS_LOAD) rest &= ~memory->registers;
  if (memory->base_change)
    rest &= ~(stack_pointer_set() >> machine.stack_pointer << memory->base.number);
  if (operation->transfer.link != NO_REGISTER) rest &= ~(1ULL << operation->transfer.link);
  return rest & machine.registers ? "it does not say what a register gets" : NULL;
}

static const Touch *find_touch(const Outcome *outcome, uint64_t address, bool is_store) {
  for (const Touch *touch = outcome->touches; touch < outcome->touches + outcome->touch_count;
       touch++)
    if (touch->address == address && touch->is_store == is_store) return touch;
  return NULL;
}

static const char *check_touches(const Trial *trial) {
  const Operation *operation = &trial->operation;
  const MemoryOperand *memory = &operation->memory;
  const Outcome *outcome = &trial->outcome;
  if (passes_return_address(operation)) return NULL;
  bool is_data = memory->space == SPACE_DATA, is_known = knows_address(memory);
  uint64_t address = is_known ? address_of(trial) : 0, value;
  for (const Touch *touch = outcome->touches; touch < outcome->touches + outcome->touch_count;
       touch++) {
    if (!is_data || !(touch->is_store ? operation_stores(operation) : operation_loads(operation)))
      return "it accesses memory in a way that it is said not to";
    if (is_known && touch->address - address >= memory->size) return "it accesses another address";
  }
  // A store that needs a reservation has none here.
  if (!is_known || !is_data || (memory->is_exclusive && memory->kind == ACCESS_STORE) ||
      !peek_value(trial, address, memory->size, &value))
    return NULL;
  for (unsigned i = 0; i < memory->size; i++)
    if ((operation_loads(operation) && !find_touch(outcome, address + i, false)) ||
        (operation_stores(operation) && !find_touch(outcome, address + i, true)))
      return "it accesses less than it is said to";
  counts.addresses++;
  return NULL;
}

static const char *check_share(const Trial *trial, uint64_t address, uint64_t value) {
  const MemoryOperand *memory = &trial->operation.memory;
  uint64_t old;
  if (!peek_value(trial, address, memory->width, &old)) return NULL;
  if (memory->kind == ACCESS_LOAD) {
    if (memory->is_signed) old = (uint64_t)sign_extend(old, 8U * memory->width);
    counts.loaded++;
    return truncated(old, machine.register_bits) == value ? NULL : "it loads another value";
  }
  for (unsigned i = 0; i < memory->width; i++) {
    const Touch *touch = find_touch(&trial->outcome, address + i, true);
    if (!touch || touch->value != (uint8_t)(value >> 8 * i)) return "it stores another value";
  }
  counts.stored++;
  return NULL;
}

static const char *check_moved_values(const Trial *trial) {
  const Operation *operation = &trial->operation;
  const MemoryOperand *memory = &operation->memory;
  if (!knows_address(memory) || memory->kind == ACCESS_UPDATE ||
      (memory->is_exclusive && memory->kind == ACCESS_STORE))
    return NULL;
  uint64_t address = address_of(trial);
  if (memory->kind == ACCESS_STORE && !memory->registers &&
      operation->sources[0].kind == SOURCE_IMMEDIATE)
    return check_share(trial, address, value_of(trial, operation->sources[0], 64));
  const State *holder = memory->kind == ACCESS_LOAD ? &trial->outcome.state : &trial->before;
  unsigned count = (unsigned)__builtin_popcountll(memory->registers), index = 0;
  FOR_EACH_REGISTER (number, memory->registers) {
    unsigned position = memory->is_descending ? count - ++index : index++;
    const char *problem =
        check_share(trial, address + (uint64_t)position * memory->width, holder->registers[number]);
    if (problem) return problem;
  }
  return NULL;
}

static bool has_moved_by(const Trial *trial, unsigned number, int64_t change) {
  unsigned bits = machine.address_bits;
  return read_wide(&trial->outcome.state, number, bits) ==
         truncated(read_wide(&trial->before, number, bits) + (uint64_t)change, bits);
}

static const char *check_pointers(const Trial *trial) {
  const Operation *operation = &trial->operation;
  const MemoryOperand *memory = &operation->memory;
  if (memory->base_change && !has_moved_by(trial, memory->base.number, memory->base_change))
    return "the base moves by another amount";
  if (operation->has_unknown_stack_change) return NULL;
  int64_t change = operation->stack_change;
  if (operation->transfer.kind == TRANSFER_CALL) change -= machine.return_address_size;
  if (operation->transfer.kind == TRANSFER_RETURN) change += machine.return_address_size;
  counts.stack_changes += change != 0;
  return has_moved_by(trial, machine.stack_pointer, change) ? NULL : "the stack change differs";
}

static bool find_target(const Trial *trial, uint64_t *target) {
  const Operation *operation = &trial->operation;
  const ControlTransfer *transfer = &operation->transfer;
  const MemoryOperand *memory = &operation->memory;
  uint64_t loaded = 0;
  *target = trial->pc + operation->size + 2;
  if (transfer->kind == TRANSFER_SKIP) return true;
  if (transfer->target.kind == SOURCE_UNKNOWN || transfer->index.kind == SOURCE_UNKNOWN)
    return false;
  // A loaded target comes after any registers.
  if ((transfer->kind == TRANSFER_TABLE || !transfer->target.kind) &&
      !(knows_address(memory) && peek_value(trial, address_of(trial) + memory->size - memory->width,
                                            memory->width, &loaded)))
    return false;
  bool is_register = transfer->target.kind == SOURCE_REGISTER;
  unsigned bits = is_register || machine.address_bits > 32 ? machine.address_bits : 32;
  *target = value_of(trial, transfer->target, bits) + value_of(trial, transfer->index, bits) +
            (uint64_t)transfer->offset + (transfer->kind == TRANSFER_TABLE ? 2 * loaded : loaded);
  *target = truncated(*target, bits) * (is_register ? machine.code_unit : 1) & ~1ULL;
  return true;
}

static const char *check_transfer(const Trial *trial) {
  const Operation *operation = &trial->operation;
  const ControlTransfer *transfer = &operation->transfer;
  uint64_t next = trial->pc + operation->size, reached = trial->outcome.next_pc, target;
  if (transfer->kind == TRANSFER_NONE) return reached == next ? NULL : "it does not go on";
  if (transfer->link != NO_REGISTER &&
      trial->outcome.state.registers[transfer->link] != (next | machine.code_mark))
    return "the link register does not get the return address";
  if (transfer->kind == TRANSFER_UNKNOWN || !find_target(trial, &target)) return NULL;
  counts.targets++;
  if (!trial->knows_if_taken)
    return reached == next || reached == target ? NULL : "it leads elsewhere";
  counts.conditions += transfer->condition != CONDITION_ALWAYS;
  return reached == (trial->is_taken ? target : next) ? NULL : "it leads elsewhere";
}

static const char *check_reads(const Trial *trial) {
  const Operation *operation = &trial->operation;
  const Outcome *outcome = &trial->outcome;
  Trial other = *trial;
  randomize(&other.before, ~operation->reads & ~hidden_registers(operation));
  machine.step(other.pc, &other.before, &other.outcome);
  bool is_same = !other.outcome.has_trapped && other.outcome.next_pc == outcome->next_pc &&
                 other.outcome.touch_count == outcome->touch_count &&
                 other.outcome.state.others == outcome->state.others;
  FOR_EACH_REGISTER (number, operation->writes & machine.registers)
    is_same &= other.outcome.state.registers[number] == outcome->state.registers[number];
  for (unsigned i = 0; is_same && i < outcome->touch_count; i++) {
    const Touch *touch = &other.outcome.touches[i];
    is_same =
        touch->address == outcome->touches[i].address && touch->value == outcome->touches[i].value;
  }
  return is_same ? check_writes(&other)
                 : "it depends on a register or a flag that is not in `reads`";
}

static const char *check_trial(const Trial *trial) {
  static const char *(*const CHECKS[])(const Trial *) = {
      check_writes,       check_result,   check_no_other_results, check_touches,
      check_moved_values, check_pointers, check_transfer,         check_reads};
  const char *problem = NULL;
  for (size_t i = 0; !problem && i < sizeof CHECKS / sizeof *CHECKS; i++)
    problem = CHECKS[i](trial);
  return problem;
}

static const char *check_encoding(Bytes code, unsigned trials) {
  Trial trial;
  const Operation *operation = &trial.operation;
  machine.describe(code, &trial.operation);
  counts.encodings++;
  if (!operation->size) return counts.unknown++, NULL;
  if (operation->size != code.size) return "it has another size";
  if (machine.declines && machine.declines(code, operation)) return counts.declined++, NULL;
  bool traps =
      operation->transfer.kind == TRANSFER_TRAP || operation->transfer.kind == TRANSFER_STOP;
  bool has_run = false;
  for (unsigned i = 0; i < trials; i++) {
    randomize(&trial.before, ALL_REGISTERS);
    steer(&trial);
    predict_condition(&trial);
    if (!i || operation->transfer.condition == CONDITION_FLAGS) trial.pc = machine.place(code);
    machine.step(trial.pc, &trial.before, &trial.outcome);
    if (traps) return counts.traps++, trial.outcome.has_trapped ? NULL : "it does not trap";
    if (trial.outcome.has_trapped) continue;
    has_run = true;
    const char *problem = check_trial(&trial);
    if (problem) return problem;
  }
  ++*(has_run ? &counts.stepped : &counts.refused);
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 3) errx(1, "usage: check MACHINE TRIALS <encodings");
  srand48(1);
  machine = open_machine(argv[1]);
  for (char line[17]; scanf("%16s", line) == 1;) {
    uint8_t bytes[8];
    size_t size = strlen(line) / 2;
    uint64_t number = strtoull(line, NULL, 16);
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(number >> 8 * (size - 1 - i));
    unsigned refused = counts.refused;
    const char *problem =
        check_encoding((Bytes){bytes, size}, (unsigned)strtoul(argv[2], NULL, 10));
    if (problem) printf("wrong %s: %s\n", line, problem);
    if (counts.refused > refused) printf("trapped %s\n", line);
  }
#define PRINT(name) printf("count " #name " %u\n", counts.name);
  COUNTS(PRINT)
  return 0;
}
