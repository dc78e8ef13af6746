#include "script/print.h"

#include <inttypes.h>

// In these forms, N stands for the name and a digit for that operand. Both follow a `$`.
static const char *const forms[] = {
    [EXPR_DOT] = ".",
    [EXPR_SYMBOL] = "$N",
    [EXPR_DEFINED] = "DEFINED ($N)",
    [EXPR_ADDR] = "ADDR ($N)",
    [EXPR_LOADADDR] = "LOADADDR ($N)",
    [EXPR_SIZEOF] = "SIZEOF ($N)",
    [EXPR_ALIGNOF] = "ALIGNOF ($N)",
    [EXPR_ORIGIN] = "ORIGIN ($N)",
    [EXPR_LENGTH] = "LENGTH ($N)",
    [EXPR_SEGMENT_START] = "SEGMENT_START (\"$N\", $0)",
    [EXPR_ASSERT] = "ASSERT ($0, $N)",
    [EXPR_SIZEOF_HEADERS] = "SIZEOF_HEADERS",
    [EXPR_MAXPAGESIZE] = "CONSTANT (MAXPAGESIZE)",
    [EXPR_COMMONPAGESIZE] = "CONSTANT (COMMONPAGESIZE)",
    [EXPR_NEGATE] = "- ($0)",
    [EXPR_NOT] = "! ($0)",
    [EXPR_COMPLEMENT] = "~ ($0)",
    [EXPR_ABSOLUTE] = "ABSOLUTE ($0)",
    [EXPR_LOG2CEIL] = "LOG2CEIL ($0)",
    [EXPR_ALIGN_DOT] = "ALIGN ($0)",
    [EXPR_NEXT] = "NEXT ($0)",
    [EXPR_DATA_SEGMENT_END] = "DATA_SEGMENT_END ($0)",
    [EXPR_ADD] = "($0 + $1)",
    [EXPR_SUBTRACT] = "($0 - $1)",
    [EXPR_MULTIPLY] = "($0 * $1)",
    [EXPR_DIVIDE] = "($0 / $1)",
    [EXPR_REMAINDER] = "($0 % $1)",
    [EXPR_SHIFT_LEFT] = "($0 << $1)",
    [EXPR_SHIFT_RIGHT] = "($0 >> $1)",
    [EXPR_AND] = "($0 & $1)",
    [EXPR_OR] = "($0 | $1)",
    [EXPR_XOR] = "($0 ^ $1)",
    [EXPR_LOGICAL_AND] = "($0 && $1)",
    [EXPR_LOGICAL_OR] = "($0 || $1)",
    [EXPR_EQUAL] = "($0 == $1)",
    [EXPR_NOT_EQUAL] = "($0 != $1)",
    [EXPR_LESS] = "($0 < $1)",
    [EXPR_LESS_EQUAL] = "($0 <= $1)",
    [EXPR_GREATER] = "($0 > $1)",
    [EXPR_GREATER_EQUAL] = "($0 >= $1)",
    [EXPR_MIN] = "MIN ($0, $1)",
    [EXPR_MAX] = "MAX ($0, $1)",
    [EXPR_ALIGN] = "ALIGN ($0, $1)",
    [EXPR_DATA_SEGMENT_ALIGN] = "DATA_SEGMENT_ALIGN ($0, $1)",
    [EXPR_DATA_SEGMENT_RELRO_END] = "DATA_SEGMENT_RELRO_END ($0, $1)",
    [EXPR_CONDITION] = "$0?$1:$2",
};

void put_expr(Buffer *out, const Expr *expr) {
  if (expr->kind == EXPR_NUMBER) {
    put_format(out, "0x%" PRIx64, expr->number);
    return;
  }
  for (const char *c = forms[expr->kind]; *c; c++) {
    if (*c != '$') put_bytes(out, c, 1);
    else if (*++c == 'N') put_text(out, expr->name);
    else put_expr(out, expr->operands[*c - '0']);
  }
}

void put_assignment(Buffer *out, const Assignment *assignment) {
  put_format(out, "%s%s = ", assignment->provide ? "PROVIDE (" : "", assignment->name);
  put_expr(out, assignment->value);
  if (assignment->provide) put_text(out, ")");
}

static void put_excluded_files(Buffer *out, TextList files) {
  for (size_t i = 0; i < files.count; i++)
    put_format(out, "%s%s", i ? " " : "EXCLUDE_FILE(", files.items[files.count - 1 - i]);
  if (files.count) put_text(out, ") ");
}

static const struct {
  const char *before, *after;
} sorts[] = {[SORT_UNSPECIFIED] = {"", ""},
             [SORT_NEVER] = {"SORT_NONE(", ")"},
             [SORT_BY_NAME] = {"SORT_BY_NAME(", ")"},
             [SORT_BY_ALIGNMENT] = {"SORT_BY_ALIGNMENT(", ")"},
             [SORT_BY_INIT_PRIORITY] = {"SORT_BY_INIT_PRIORITY(", ")"},
             [SORT_BY_NAME_REVERSED] = {"SORT_BY_NAME(REVERSE(", "))"},
             [SORT_BY_INIT_PRIORITY_REVERSED] = {"SORT_BY_INIT_PRIORITY(REVERSE(", "))"}};

static void put_section_pattern(Buffer *out, const SectionPattern *pattern) {
  put_format(out, "%s%s", sorts[pattern->sort[0]].before, sorts[pattern->sort[1]].before);
  put_excluded_files(out, pattern->excluded_files);
  put_format(out, "%s%s%s", pattern->glob, sorts[pattern->sort[1]].after,
             sorts[pattern->sort[0]].after);
}

void put_input_pattern(Buffer *out, const InputPattern *pattern) {
  put_excluded_files(out, pattern->excluded_files);
  put_format(out, "%s%s%s(", sorts[pattern->sort_files].before, pattern->file,
             sorts[pattern->sort_files].after);
  for (size_t i = 0; i < pattern->sections.count; i++) {
    if (i) put_text(out, " ");
    put_section_pattern(out, &pattern->sections.items[i]);
  }
  put_text(out, ")");
}
