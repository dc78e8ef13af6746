// Script text as GNU ld's map shows it.
#pragma once

#include "base/buffer.h"
#include "script/script.h"

void put_expr(Buffer *out, const Expr *expr);
void put_assignment(Buffer *out, const Assignment *assignment);
void put_input_pattern(Buffer *out, const InputPattern *pattern);
