#include "arch/avr/rewrite/values.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t mix(uint64_t a, uint64_t b) { return XXH3_64bits_withSeed(&a, sizeof a, b); }

bool avr_read_access(uint16_t word, Access *access) {
  if ((word & 0xd000) == OP_LDD_Z) {
    *access = (Access){word & 8 ? 28 : 30,
                       bits(word, 13, 13) << 5 | bits(word, 11, 10) << 3 | bits(word, 2, 0), 0};
    return true;
  }
  static const Access modes[16] = {
      [1] = {30, 0, 1},  [2] = {30, 0, -1}, [9] = {28, 0, 1},  [10] = {28, 0, -1},
      [12] = {26, 0, 0}, [13] = {26, 0, 1}, [14] = {26, 0, -1}};
  *access = modes[word & 15];
  return (word & 0xfc00) == 0x9000 && access->pointer;
}

int avr_pair_addend(uint16_t word) {
  int amount = (int)(bits(word, 7, 6) << 4 | bits(word, 3, 0));
  return (word & 0xfe00) != OP_ADIW ? 0 : word & 0x100 ? -amount : amount;
}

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

static void run_access(Values *values, const Insn *insn, Access access) {
  uint64_t *pointer = &values->of[access.pointer], *data = &values->of[bits(insn->key, 8, 4)];
  uint64_t address[2] = {pointer[0], pointer[1]};
  add_to_pair(address, access.displacement + MIN(access.step, 0));
  values->effects = mix(values->effects, mix(address[0], address[1]));
  if (insn->key & STORE_BIT) values->effects = mix(values->effects, *data);
  add_to_pair(pointer, access.step);
  if (!(insn->key & STORE_BIT)) *data = values->effects;
}

// Of the operation and of all that it reads.
static uint64_t hash_of(const Values *values, const Insn *insn, const AvrOperands *operands) {
  uint64_t hash = (insn->key & ~(uint64_t)operands->fields) + 1;
  if (insn->ref.symbol && insn->flow == FLOW_NEXT)
    hash = mix(mix(hash, (uintptr_t)insn->ref.symbol),
               (uint64_t)insn->ref.addend << 8 | insn->ref.type);
  for (unsigned i = 0; i < 2; i++)
    for (unsigned byte = 0; operands->is_read[i] && byte < operands->width; byte++)
      hash = mix(hash, values->of[operands->registers[i] + byte]);
  for (Registers rest = operands->other_reads | (insn->reads & ALL_FLAGS); rest; rest &= rest - 1)
    hash = mix(hash, values->of[__builtin_ctzll(rest)]);
  return hash;
}

void values_run(Values *values, const Insn *insn) {
  if (insn->history.is_deleted) return;
  uint16_t word = insn_word(insn);
  Access access;
  if (!insn->ref.symbol && avr_read_access(word, &access)) {
    run_access(values, insn, access);
    return;
  }
  AvrOperands operands = avr_operands(word);
  uint64_t *result = &values->of[operands.registers[0] % 32];
  if (is_move(word)) {
    memmove(result, &values->of[operands.registers[1]], operands.width * sizeof *result);
    return;
  }
  uint64_t hash = hash_of(values, insn, &operands), pair[2] = {result[0], result[1]};
  if (insn_loads_or_stores(insn) || insn->flow != FLOW_NEXT)
    hash = values->effects = mix(values->effects, hash);
  for (Registers rest = insn->writes; rest; rest &= rest - 1)
    values->of[__builtin_ctzll(rest)] = mix(hash, (uint64_t)__builtin_ctzll(rest));
  for (unsigned byte = 0; operands.is_written && byte < operands.width; byte++)
    result[byte] = mix(hash, VALUE_COUNT + byte);
  if (insn->ref.symbol) return;
  if ((word & 0xf000) == OP_LDI) *result = immediate_of(word);
  if (is_clear(word)) *result = 0;
  if ((word & 0xfe00) != OP_ADIW) return;
  add_to_pair(pair, avr_pair_addend(word));
  memcpy(result, pair, sizeof pair);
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
