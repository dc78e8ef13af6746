#include "analysis/value.h"

#include <assert.h>

#include "base/bytes.h"

static bool is_address(const Value *value) {
  return value->kind == VALUE_ADDRESS || value->kind == VALUE_INDEXED;
}

static bool is_loaded(const Value *value) {
  return value->kind == VALUE_LOADED || value->kind == VALUE_LOADED_WITHIN;
}

static bool have_one_base(const Value *a, const Value *b) {
  return a->symbol == b->symbol && a->input == b->input && a->modifiers == b->modifiers;
}

// The kind goes down at most two steps and the offset one, so a loop soon stops changing it.
bool value_join_kinds(Value *into, const Value *other) {
  bool is_alike = have_one_base(into, other) && into->part == other->part;
  ValueKind kind = is_address(into) && is_address(other) ? VALUE_INDEXED
                   : is_loaded(into) && is_loaded(other) ? VALUE_LOADED_WITHIN
                                                         : VALUE_UNKNOWN;
  if (!is_alike || kind == VALUE_UNKNOWN) {
    *into = value_blurred(*into);
    return true;
  }
  int64_t offset = into->offset == other->offset ? into->offset : 0;
  bool has_changed = into->kind != kind || into->offset != offset;
  into->kind = kind;
  into->offset = offset;
  return has_changed;
}

static Value made_from(Value result, const Value *a, const Value *b) {
  result.origins = a->origins | b->origins;
  result.is_computed = a->is_computed || b->is_computed;
  return result;
}

// The low byte of a plain sum depends only on the low byte of its offset.
Value value_of_pair(Value low, Value high) {
  Value whole = {0};
  bool are_alike = low.kind == high.kind && have_one_base(&low, &high);
  if (are_alike && low.kind == VALUE_CONSTANT) {
    whole = constant_value((uint64_t)(low.offset | high.offset << 8));
  } else if (are_alike && is_loaded(&low)) {
    if (low.kind == VALUE_LOADED_WITHIN || high.offset == low.offset + 1) whole = low;
  } else if (are_alike && low.part == PART_BYTE_0 && high.part == PART_BYTE_1 &&
             (low.modifiers ? low.offset == high.offset : !(uint8_t)(low.offset - high.offset))) {
    whole = high;
    whole.part = PART_WHOLE;
  }
  return made_from(whole, &low, &high);
}

Value byte_of_value(Value whole, unsigned index) {
  assert(index < 2);
  if (whole.kind == VALUE_CONSTANT) whole.offset = (uint8_t)(whole.offset >> 8 * index);
  else if (whole.part || !(is_address(&whole) || whole.kind == VALUE_INPUT))
    return value_blurred(whole);
  else whole.part = (uint8_t)(PART_BYTE_0 + index);
  return whole;
}

// Whether adding to the value is adding to what it is a part of.
static bool takes_addend(const Value *value, unsigned bits, unsigned address_bits) {
  if (value->part == PART_BYTE_0) return bits == 8;
  return bits == address_bits && (value->part == PART_WHOLE || value->part == PART_UPPER);
}

static Value add(unsigned bits, unsigned address_bits, Value base, Value addend) {
  if (!takes_addend(&base, bits, address_bits)) return (Value){0};
  bool is_exact = addend.kind == VALUE_CONSTANT && !base.modifiers && base.part != PART_UPPER;
  if (is_exact && (base.kind == VALUE_INPUT || base.kind == VALUE_ADDRESS)) {
    uint64_t distance = (uint64_t)sign_extend((uint64_t)addend.offset, bits);
    base.offset = sign_extend((uint64_t)base.offset + distance, address_bits);
    return base;
  }
  if (!is_address(&base) || is_address(&addend) || base.modifiers & ADDRESS_NEGATED)
    return (Value){0};
  base.kind = VALUE_INDEXED;
  return base;
}

// Processors without a way to add a constant subtract its negation.
static Value negated(Value value) {
  if (value.kind == VALUE_CONSTANT) value.offset = (int64_t) - (uint64_t)value.offset;
  else if (is_address(&value)) value.modifiers ^= ADDRESS_NEGATED;
  else value = value_blurred(value);
  return value;
}

// Putting an address together from its parts is no computing with it.
static bool completes_address(Operator which, unsigned bits, const Value *part) {
  if (part->kind != VALUE_ADDRESS) return false;
  if (which == OPERATOR_SET_HIGH_HALF) return part->part == PART_HALF_1;
  return which == OPERATOR_ADD &&
         (part->part == PART_LOWER || (part->part >= PART_BYTE_0 && bits > 8));
}

static Value complete_address(Value begun, Value rest) {
  Value whole = made_from((Value){0}, &begun, &rest);
  bool fits = rest.part == PART_LOWER
                  ? begun.part == PART_UPPER
                  : rest.part == PART_HALF_1 && begun.part == PART_HALF_0 &&
                        begun.kind == VALUE_ADDRESS && begun.offset == rest.offset;
  // The shifts between the bytes of an address do not count either.
  if (rest.part >= PART_BYTE_0) whole.is_computed = false;
  if (!fits || !is_address(&begun) || begun.symbol != rest.symbol) return whole;
  whole.kind = begun.kind;
  whole.symbol = rest.symbol;
  whole.offset = rest.offset;
  return whole;
}

Value value_compute(Operator which, unsigned bits, unsigned address_bits, Value first,
                    Value second) {
  assert(which != OPERATOR_NONE && which != OPERATOR_ADD_WITH_CARRY &&
         which != OPERATOR_SUBTRACT_WITH_BORROW);
  if (which != OPERATOR_UNKNOWN && first.kind == VALUE_CONSTANT &&
      (second.kind == VALUE_CONSTANT || which == OPERATOR_MOVE || which == OPERATOR_NOT))
    return constant_value(
        evaluate_operator(which, bits, (uint64_t)first.offset, (uint64_t)second.offset, false));
  if (completes_address(which, bits, &second)) return complete_address(first, second);
  if (which == OPERATOR_SUBTRACT) second = negated(second);
  Value result = {0};
  if (which == OPERATOR_ADD || which == OPERATOR_SUBTRACT) {
    if (second.kind == VALUE_CONSTANT && !second.offset && bits == address_bits) return first;
    bool is_swapped = first.kind == VALUE_CONSTANT || (is_address(&second) && !is_address(&first));
    result = add(bits, address_bits, is_swapped ? second : first, is_swapped ? first : second);
  }
  result.origins = first.origins | second.origins;
  result.is_computed = true;
  return result;
}

Value value_loaded_from(Value address) {
  if (!is_address(&address) || address.part || address.modifiers) return (Value){0};
  return (Value){.kind = address.kind == VALUE_ADDRESS ? VALUE_LOADED : VALUE_LOADED_WITHIN,
                 .symbol = address.symbol,
                 .offset = address.offset};
}
