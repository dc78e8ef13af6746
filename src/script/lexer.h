// What a token is depends on where it stands: `a*b` is one pattern in an output section and a
// product in an expression. So there is no token stream. The parser says what it can use next,
// and looks ahead by saving and restoring `at`.
#pragma once

#include "script/script.h"

typedef struct Parser {
  Arena *arena;
  Diag *diag;
  Script *script;
  const ScriptSource *source;
  uint32_t at;
  unsigned include_depth, expr_depth;
  unsigned strays_reported;
  uint32_t strays_end; // of the last stray character that was met
  bool in_fill;        // where a hexadecimal number may have any length
} Parser;

// Each kind of word has the characters of the one before, and more.
typedef enum WordKind {
  WORD_KEYWORD, // letters, digits and _
  WORD_SYMBOL,  // . $ / \ ~
  WORD_REGION,  // - + [ ]
  WORD_FILE,    // : =
  WORD_PATTERN, // * ? ^ ! ,
} WordKind;

// All of these skip blanks and comments first.
ScriptPlace lex_place(Parser *p);
// The next character, or 0 at the end of the file.
char lex_peek(Parser *p);
// Whether the word just read goes on as `lib/*.o` does, where no comment ends on that line.
bool lex_touches_wildcard(const Parser *p);
bool lex_sees(Parser *p, const char *punctuation);
bool lex_accept(Parser *p, const char *punctuation);
void lex_expect(Parser *p, const char *punctuation);
// Consumes the keyword if it is the whole of the next word of this kind.
bool lex_keyword(Parser *p, WordKind kind, const char *keyword);
// A word or a quoted name, or NULL if neither is next.
const char *lex_try_name(Parser *p, WordKind kind);
// `what` completes "expected ...".
const char *lex_name(Parser *p, WordKind kind, const char *what);
// `(name)`
const char *lex_parenthesized(Parser *p, WordKind kind, const char *what);
// Fills in a number if one is next.
bool lex_number(Parser *p, Expr *number);

_Noreturn void lex_fail(Parser *p, ScriptPlace place, const char *format, ...) PRINTF_LIKE(3);
_Noreturn void lex_expected(Parser *p, const char *what);
