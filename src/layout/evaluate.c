#include "layout/evaluate.h"

#include "base/text.h"

static Value number(uint64_t value) { return (Value){VALUE_NUMBER, value, NULL}; }
static Value absolute(uint64_t value) { return (Value){VALUE_ABSOLUTE, value, NULL}; }
static Value within(OutputSection *section, uint64_t address) {
  return (Value){VALUE_RELATIVE, address - section->address, section};
}

// Outside output sections a constant is an absolute address, unless the script says SANE_EXPR.
static Value constant(const Evaluator *evaluator, uint64_t value) {
  return evaluator->section || evaluator->link->script.sane_expressions ? number(value)
                                                                        : absolute(value);
}

static Value location(Evaluator *evaluator, uint64_t address) {
  evaluator->used_dot = true;
  return evaluator->section ? within(evaluator->section, address) : absolute(address);
}

static uint64_t round_up(uint64_t value, uint64_t multiple) {
  return multiple > 1 ? (value + multiple - 1) / multiple * multiple : value;
}

static Value fail(const Evaluator *evaluator, const Expr *expr, const char *what) {
  if (evaluator->report)
    script_error(evaluator->link, expr->place, "%s `%s' referenced in expression", what,
                 expr->name);
  return number(0);
}

static bool assigned_this_round(const Link *link, const Symbol *symbol) {
  return symbol->script_round == link->script_round;
}

static Value symbol_value(Evaluator *evaluator, const Expr *expr) {
  Link *link = evaluator->link;
  const Symbol *symbol = script_find_symbol(link, expr->name);
  // `x = x + 1` starts from the object's x in every round.
  if (symbol && symbol == evaluator->assigned && !assigned_this_round(link, symbol))
    symbol = script_symbol(link, symbol->name)->overridden;
  // And so does any use, until the script has given x a value.
  else if (symbol && symbol->state == SYMBOL_SCRIPT && symbol->script_defined &&
           symbol->object_defined && !symbol->script_round)
    symbol = script_symbol(link, symbol->name)->overridden;
  if (!symbol || !symbol_is_defined(symbol)) return fail(evaluator, expr, "undefined symbol");
  evaluator->last_symbol = symbol;
  evaluator->symbol_count++;
  if (symbol_is_dead(symbol))
    return symbol->marked ? fail(evaluator, expr, "discarded symbol") : number(0);
  OutputSection *output = symbol->script_absolute ? NULL : symbol_output(symbol);
  return output ? within(output, symbol_address(symbol))
                : constant(evaluator, symbol_address(symbol));
}

static bool is_defined(const Evaluator *evaluator, const char *name) {
  const Symbol *symbol = script_find_symbol(evaluator->link, name);
  if (!symbol || !symbol_is_defined(symbol)) return false;
  return symbol->object_defined || !symbol->script_defined ||
         assigned_this_round(evaluator->link, symbol);
}

static bool is_used(const OutputSection *output) {
  return output->is_mentioned || output_has_inputs(output);
}

// SIZEOF or ALIGNOF of the first section in use after the one that the walk entered last.
static Value next_section_property(const Link *link, const Expr *expr) {
  for (size_t at = link->outputs_walked; at < link->outputs.count; at++) {
    const OutputSection *next = link->outputs.items[at];
    if (is_used(next) && !next->is_discard)
      return number(expr->kind == EXPR_SIZEOF ? next->size : next->alignment);
  }
  return number(expr->kind == EXPR_ALIGNOF);
}

static Value section_property(Evaluator *evaluator, const Expr *expr) {
  OutputSection *output = find_declared_output(evaluator->link, expr->name);
  if (!output && text_equal(expr->name, "NEXT_SECTION") &&
      (expr->kind == EXPR_SIZEOF || expr->kind == EXPR_ALIGNOF))
    return next_section_property(evaluator->link, expr);
  if (!output) return fail(evaluator, expr, "undefined section");
  switch (expr->kind) {
  case EXPR_ADDR: return within(output, output->address);
  case EXPR_LOADADDR: return absolute(output->load_address);
  case EXPR_SIZEOF: return number(output->size);
  default: return number(is_used(output) ? output->alignment : 0);
  }
}

static Value region_property(Evaluator *evaluator, const Expr *expr) {
  const Region *region = find_region(evaluator->link, expr->name);
  if (!region) return fail(evaluator, expr, "undefined memory region");
  return expr->kind == EXPR_ORIGIN ? location(evaluator, region->origin) : number(region->length);
}

static Value segment_start(Evaluator *evaluator, const Expr *expr) {
  uint64_t address = evaluate(evaluator, expr->operands[0]).number;
  FOR_EACH (SectionStart start, evaluator->link->options.segment_starts)
    if (text_equal(start.name, expr->name)) address = start.address;
  return location(evaluator, address);
}

static uint64_t headers_size(Link *link) {
  bool is_64bit = link->target->is_64bit;
  size_t segments =
      link->script.segments.count ? link->script.segments.count : MAX(link->segments.count, 1);
  link->headers_size =
      MAX(link->headers_size, elf_header_size(is_64bit) + segments * elf_segment_size(is_64bit));
  return link->headers_size;
}

static Value unary(Evaluator *evaluator, const Expr *expr) {
  Value value = evaluate(evaluator, expr->operands[0]);
  switch (expr->kind) {
  case EXPR_NEGATE: value.number = -value.number; break;
  case EXPR_NOT: value.number = !value.number; break;
  case EXPR_COMPLEMENT: value.number = ~value.number; break;
  case EXPR_LOG2CEIL:
    value.number = value.number > 1 ? 64 - (uint64_t)__builtin_clzll(value.number - 1) : 0;
    break;
  case EXPR_ALIGN_DOT: return location(evaluator, round_up(evaluator->dot, value.number));
  case EXPR_NEXT: return absolute(round_up(evaluator->dot, value_address(value)));
  case EXPR_ABSOLUTE: evaluator->used_dot = false; return absolute(value_address(value));
  case EXPR_ASSERT:
    if (evaluator->report && !value.number)
      script_error(evaluator->link, expr->place, "%s", expr->name);
    break;
  default: break; // DATA_SEGMENT_END
  }
  return value;
}

static uint64_t divide(const Evaluator *evaluator, const Expr *expr, int64_t a, int64_t b) {
  if (!b && evaluator->report) script_error(evaluator->link, expr->place, "division by zero");
  if (b == 0 || b == -1) return expr->kind == EXPR_DIVIDE && b ? -(uint64_t)a : 0;
  return (uint64_t)(expr->kind == EXPR_DIVIDE ? a / b : a % b);
}

static uint64_t operate(const Evaluator *evaluator, const Expr *expr, uint64_t a, uint64_t b) {
  switch (expr->kind) {
  case EXPR_ADD: return a + b;
  case EXPR_SUBTRACT: return a - b;
  case EXPR_MULTIPLY: return a * b;
  case EXPR_SHIFT_LEFT: return a << (b & 63);
  case EXPR_SHIFT_RIGHT: return a >> (b & 63);
  case EXPR_AND: return a & b;
  case EXPR_OR: return a | b;
  case EXPR_XOR: return a ^ b;
  case EXPR_LOGICAL_AND: return a && b;
  case EXPR_LOGICAL_OR: return a || b;
  case EXPR_EQUAL: return a == b;
  case EXPR_NOT_EQUAL: return a != b;
  case EXPR_LESS: return a < b;
  case EXPR_LESS_EQUAL: return a <= b;
  case EXPR_GREATER: return a > b;
  case EXPR_GREATER_EQUAL: return a >= b;
  case EXPR_MIN: return MIN(a, b);
  case EXPR_MAX: return MAX(a, b);
  case EXPR_ALIGN: return round_up(a, b);
  case EXPR_DATA_SEGMENT_ALIGN: return round_up(evaluator->dot, a) + (evaluator->dot & (a - 1));
  case EXPR_DATA_SEGMENT_RELRO_END: return b;
  default: return divide(evaluator, expr, (int64_t)a, (int64_t)b);
  }
}

static Value binary(Evaluator *evaluator, const Expr *expr) {
  Value a = evaluate(evaluator, expr->operands[0]), b = evaluate(evaluator, expr->operands[1]);
  bool has_one_number = (a.kind == VALUE_NUMBER) != (b.kind == VALUE_NUMBER);
  if (!has_one_number && a.section != b.section) {
    a = absolute(value_address(a));
    b = absolute(value_address(b));
  }
  Value result = b.kind == VALUE_NUMBER ? a : b;
  result.number = operate(evaluator, expr, a.number, b.number);
  if (expr->kind >= EXPR_LOGICAL_AND && expr->kind <= EXPR_GREATER_EQUAL)
    return number(result.number);
  // Arithmetic on two values of one kind, such as two places in one section, leaves no base.
  return expr->kind <= EXPR_XOR && !has_one_number ? constant(evaluator, result.number) : result;
}

static Value condition(Evaluator *evaluator, const Expr *expr) {
  unsigned symbols_before = evaluator->symbol_count;
  bool holds = evaluate(evaluator, expr->operands[0]).number;
  evaluator->symbol_count = symbols_before;
  return evaluate(evaluator, expr->operands[holds ? 1 : 2]);
}

Value evaluate(Evaluator *evaluator, const Expr *expr) {
  Link *link = evaluator->link;
  switch (expr->kind) {
  case EXPR_NUMBER: return constant(evaluator, expr->number);
  case EXPR_DOT: return location(evaluator, evaluator->dot);
  case EXPR_SYMBOL: return symbol_value(evaluator, expr);
  case EXPR_DEFINED: return number(is_defined(evaluator, expr->name));
  case EXPR_ADDR:
  case EXPR_LOADADDR:
  case EXPR_SIZEOF:
  case EXPR_ALIGNOF: return section_property(evaluator, expr);
  case EXPR_ORIGIN:
  case EXPR_LENGTH: return region_property(evaluator, expr);
  case EXPR_SEGMENT_START: return segment_start(evaluator, expr);
  case EXPR_SIZEOF_HEADERS: return number(headers_size(link));
  case EXPR_MAXPAGESIZE: return number(max_page_size(link));
  case EXPR_COMMONPAGESIZE:
    return number(link->options.common_page_size ? link->options.common_page_size
                                                 : link->target->page_size);
  case EXPR_CONDITION: return condition(evaluator, expr);
  default: return expr->operands[1] ? binary(evaluator, expr) : unary(evaluator, expr);
  }
}

uint64_t evaluate_absolute(Evaluator *evaluator, const Expr *expr) {
  Evaluator outside = {.link = evaluator->link, .report = evaluator->report, .dot = evaluator->dot};
  return value_address(evaluate(&outside, expr));
}
