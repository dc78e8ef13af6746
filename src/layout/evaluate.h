#pragma once

#include "layout/items.h"

// GNU ld tells three kinds of value apart. Inside an output section a plain number that is
// assigned counts from the section's start, and arithmetic on a relative value acts on its offset.
typedef enum ValueKind { VALUE_NUMBER, VALUE_ABSOLUTE, VALUE_RELATIVE } ValueKind;

typedef struct Value {
  ValueKind kind;
  uint64_t number;
  OutputSection *section; // of a relative value
} Value;

typedef struct Evaluator {
  Link *link;
  bool report;
  uint64_t dot;
  OutputSection *section; // NULL outside output sections
  const Symbol *assigned; // the symbol that gets the value, or NULL

  // What the expression used.
  bool used_dot;
  const Symbol *last_symbol;
  unsigned symbol_count;
} Evaluator;

// Forward references see the previous round's values.
Value evaluate(Evaluator *evaluator, const Expr *expr);
// Evaluates as if outside any output section.
uint64_t evaluate_absolute(Evaluator *evaluator, const Expr *expr);
static inline uint64_t value_address(Value value) {
  return value.number + (value.section ? value.section->address : 0);
}
