// What the value analysis knows about the contents of one register or stack slot.
//
// A Value has two halves, because its users ask two kinds of question. A pass that changes code
// asks what a register *must* hold, and reads `kind`. A safety rule asks what *may* have gone into
// it, and reads `origins`. Where paths meet, the first half can only lose and the second only gain.
//
// For example, after `p = c ? f : g; p += 4` the kind of p is VALUE_UNKNOWN. Its origins are the
// references to f and to g, and it is computed.
#pragma once

#include "code/operation.h"
#include "model/symbol.h"

// What a function is given. The numbers below INPUT_STACK_POINTER are those of registers.
// The first words of the arguments on the stack are an input each, and the rest are not followed.
enum { STACK_INPUT_COUNT = 4 };
enum {
  INPUT_STACK_POINTER = 32,
  INPUT_RETURN_ADDRESS,
  FIRST_STACK_INPUT,
  INPUT_COUNT = FIRST_STACK_INPUT + STACK_INPUT_COUNT
};

// One bit for each input, one for all addresses of data, one for all results of arithmetic, and the
// rest for the addresses of code that one function names.
typedef uint64_t Origins;
enum { FIRST_CODE_ORIGIN = INPUT_COUNT + 2, CODE_ORIGIN_COUNT = 64 - FIRST_CODE_ORIGIN };

#define ORIGIN_OF_INPUT(input) ((Origins)1 << (input))
#define ORIGIN_STACK ORIGIN_OF_INPUT(INPUT_STACK_POINTER)
#define ORIGIN_RETURN_ADDRESS ORIGIN_OF_INPUT(INPUT_RETURN_ADDRESS)
#define ORIGIN_DATA ((Origins)1 << INPUT_COUNT)
#define ORIGIN_ARITHMETIC (ORIGIN_DATA << 1)
#define ALL_ORIGINS (~(Origins)0)
#define CODE_ORIGINS (ALL_ORIGINS << FIRST_CODE_ORIGIN)

// If a function names more addresses of code than there are bits, the last bit stands for the rest.
static inline Origins origin_of_code_reference(size_t index) {
  return (Origins)1 << (FIRST_CODE_ORIGIN + MIN(index, CODE_ORIGIN_COUNT - 1));
}

typedef enum ValueKind {
  VALUE_UNKNOWN,
  VALUE_CONSTANT,      // `offset`, without bits beyond a register's
  VALUE_INPUT,         // what `input` held when control came into the function, plus `offset`
  VALUE_ADDRESS,       // `symbol` plus `offset`
  VALUE_INDEXED,       // that, plus an unknown amount
  VALUE_LOADED,        // what a load from a VALUE_ADDRESS gave, at the time of the load
  VALUE_LOADED_WITHIN, // likewise from a VALUE_INDEXED
} ValueKind;

// Fields that the kind does not use are zero.
typedef struct Value {
  Origins origins;
  const Symbol *symbol;
  int64_t offset;
  uint8_t kind, input;
  uint8_t part, modifiers; // of an input or an address that is not whole, as in a Source
  bool is_computed;        // on some path it is the result of arithmetic, and not just a copy
} Value;

static inline Value constant_value(uint64_t number) {
  return (Value){.kind = VALUE_CONSTANT, .offset = (int64_t)number};
}

static inline Value input_value(unsigned input) {
  return (Value){.origins = ORIGIN_OF_INPUT(input), .kind = VALUE_INPUT, .input = (uint8_t)input};
}

// What is left of a value that may or may not have been overwritten.
static inline Value value_blurred(Value value) {
  return (Value){.origins = value.origins, .is_computed = value.is_computed};
}

// Whether it is `offset` bytes from where the stack pointer was when control came in.
static inline bool value_is_in_frame(Value value) {
  return value.kind == VALUE_INPUT && value.input == INPUT_STACK_POINTER && !value.part;
}

// For value_join, where the two differ in more than their origins.
bool value_join_kinds(Value *into, const Value *other);

// Makes `into` true of either value. Returns whether that changed it.
static inline bool value_join(Value *into, const Value *other) {
  bool has_changed = false;
  if (other->origins & ~into->origins || other->is_computed > into->is_computed) {
    into->origins |= other->origins;
    into->is_computed |= other->is_computed;
    has_changed = true;
  }
  if (into->kind == VALUE_UNKNOWN ||
      !memcmp(&into->symbol, &other->symbol,
              offsetof(Value, is_computed) - offsetof(Value, symbol)))
    return has_changed;
  return value_join_kinds(into, other) || has_changed;
}

// For targets whose addresses take two registers.
Value value_of_pair(Value low, Value high);
Value byte_of_value(Value whole, unsigned index);

// `bits` is the width of the operation. The operator takes no carry, and is not OPERATOR_NONE.
Value value_compute(Operator which, unsigned bits, unsigned address_bits, Value first,
                    Value second);
// What a load from outside the frame gives.
Value value_loaded_from(Value address);
