#include "arch/avr/rewrite/values.h"

#include <assert.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t mix(uint64_t a, uint64_t b) { return XXH3_64bits_withSeed(&a, sizeof a, b); }

Values values_unknown(bool has_zero) {
  Values values = {0};
  for (unsigned i = 0; i < VALUE_COUNT; i++) values.of[i] = (i + 1) * 0x9e3779b97f4a7c15ULL;
  if (has_zero) values.of[1] = 0;
  return values;
}

// The carry is a difference of two hashes, so that several steps add up as they do at run time.
static void add_to_pair(uint64_t pair[2], int64_t amount) {
  pair[1] += mix(pair[0] + (uint64_t)amount, 0) - mix(pair[0], 0);
  pair[0] += (uint64_t)amount;
}

// Whether it is an ld or st of any kind, with a known displacement and a defined result.
static bool is_pointer_access(const Operation *operation) {
  const MemoryOperand *memory = &operation->memory;
  return memory->base.kind == SOURCE_REGISTER && memory->base.number != REGISTER_SP &&
         memory->space == SPACE_DATA && memory->registers && !memory->index.kind;
}

static void run_access(Values *values, const MemoryOperand *memory) {
  uint64_t *pointer = &values->of[memory->base.number];
  uint64_t *data = &values->of[__builtin_ctzll(memory->registers)];
  uint64_t address[2] = {pointer[0], pointer[1]};
  add_to_pair(address, memory->offset);
  values->effects = mix(values->effects, mix(address[0], address[1]));
  if (memory->kind == ACCESS_STORE) values->effects = mix(values->effects, *data);
  add_to_pair(pointer, memory->base_change);
  if (memory->kind == ACCESS_LOAD) *data = values->effects;
}

// The registers in fields count by their position there, so that a renamed instruction has the same
// hash. A pointer may be in a field too, so it is mixed in regardless.
static uint64_t hash_of(const Values *values, const Insn *insn, const Operation *operation,
                        const AvrOperands *operands) {
  uint64_t hash = (insn->key >> 16 << 16 | operands->rest) + 1;
  if (insn->ref.symbol && insn->flow == FLOW_NEXT)
    hash = mix(mix(hash, (uintptr_t)insn->ref.symbol),
               (uint64_t)insn->ref.addend << 8 | insn->ref.type);
  Registers others = insn->reads;
  for (unsigned i = 0; i < 2; i++)
    for (unsigned byte = 0; operands->is_read[i] && byte < operands->width; byte++) {
      hash = mix(hash, values->of[operands->registers[i] + byte]);
      others &= ~register_bit(operands->registers[i] + byte);
    }
  if (operation->memory.base.kind == SOURCE_REGISTER)
    others |= 3ULL << operation->memory.base.number & ~STACK_POINTER;
  for (; others; others &= others - 1) hash = mix(hash, values->of[__builtin_ctzll(others)]);
  return hash;
}

static void run_opaque(Values *values, const Insn *insn, const Operation *operation) {
  AvrOperands operands = avr_operands(insn_word(insn));
  uint64_t hash = hash_of(values, insn, operation, &operands);
  if (insn_loads_or_stores(insn) || insn->flow != FLOW_NEXT)
    hash = values->effects = mix(values->effects, hash);
  for (Registers rest = insn->writes; rest; rest &= rest - 1)
    values->of[__builtin_ctzll(rest)] = mix(hash, (uint64_t)__builtin_ctzll(rest));
  for (unsigned byte = 0; operands.is_written && byte < operands.width; byte++)
    values->of[operands.registers[0] + byte] = mix(hash, VALUE_COUNT + byte);
}

void values_run(Values *values, const Insn *insn) {
  if (insn->history.is_deleted) return;
  assert(!((insn->reads | insn->writes) >> VALUE_COUNT));
  Operation operation;
  avr_describe_with(CORE_CLASSIC, (uint32_t)insn->key,
                    insn->ref.symbol ? reference_source(PART_UNKNOWN) : (Source){0}, &operation);
  Source first = operation.sources[0], second = operation.sources[1];
  bool moves = operation.op == OPERATOR_MOVE && !operation.memory.kind;
  if (is_pointer_access(&operation)) {
    run_access(values, &operation.memory);
  } else if (moves && first.kind == SOURCE_REGISTER) {
    memmove(&values->of[operation.result], &values->of[first.number],
            operation.bits / 8 * sizeof *values->of);
  } else if (operation.bits == 16 && second.kind == SOURCE_IMMEDIATE) { // adiw or sbiw
    uint64_t *result = &values->of[operation.result], pair[2] = {result[0], result[1]};
    add_to_pair(pair, operation.op == OPERATOR_ADD ? second.immediate : -second.immediate);
    run_opaque(values, insn, &operation); // for the flags
    memcpy(result, pair, sizeof pair);
  } else {
    if (!moves || first.kind != SOURCE_IMMEDIATE || insn->writes & ALL_FLAGS)
      run_opaque(values, insn, &operation);
    if (moves && first.kind == SOURCE_IMMEDIATE)
      values->of[operation.result] = (uint8_t)first.immediate;
  }
}

Registers values_differing(const Values *a, const Values *b) {
  Registers differing = 0;
  for (unsigned i = 0; i < VALUE_COUNT; i++) differing |= (Registers)(a->of[i] != b->of[i]) << i;
  return differing;
}

bool is_straight(const Insn *insn) {
  bool is_local = insn->target && insn->target->function == insn->function;
  return (insn->flow == FLOW_NEXT ||
          (insn->flow == FLOW_JUMP && is_local && insn_continues(insn))) &&
         !((insn->reads | insn->writes) >> VALUE_COUNT) && insn + 1 < insn->function->last;
}
