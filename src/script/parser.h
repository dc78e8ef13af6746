// What the parts of the parser share.
#pragma once

#include "script/lexer.h"

// expression.c
Expr *parse_expr(Parser *p);
// `(expression)`
Expr *parse_parenthesized(Parser *p);
// What follows the word ASSERT.
Expr *parse_assertion(Parser *p, ScriptPlace place);
Fill *parse_fill(Parser *p);
Expr *expr_named(Parser *p, ExprKind kind, ScriptPlace place, const char *name);
Expr *expr_binary(Parser *p, ExprKind kind, ScriptPlace place, Expr *left, Expr *right);
// `name = value` in any of its forms, without the separator. False if something else is next.
bool parse_assignment(Parser *p, Assignment *assignment);

// parser.c
Statement *add_statement(Parser *p, StatementList *list, StatementKind kind, ScriptPlace place);
typedef void ParseItem(Parser *p, StatementList *list);
// `{ item... }`, with INCLUDE allowed in place of an item.
void parse_block(Parser *p, ParseItem *parse_item, StatementList *list);
// An assignment or an assertion. False if something else is next.
bool parse_common_statement(Parser *p, StatementList *list);
bool parse_entry(Parser *p);

// sections.c
ParseItem parse_sections_item;
// `name : { ... }` in the file of --section-ordering-file.
ParseItem parse_ordering_item;

// pattern.c
void parse_input_pattern(Parser *p, InputPattern *pattern);
