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
  uint32_t token_at; // where the last token was found to start, or UINT32_MAX
  char first_of_token;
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

// The slow paths of the functions below.
char lex_skip_to_token(Parser *p);
bool lex_continues_with(const Parser *p, const char *text);
bool lex_accept_word(Parser *p, WordKind kind, const char *keyword);

// All of these skip blanks and comments first.
ScriptPlace lex_place(Parser *p);
// The next character, or 0 at the end of the file. The parser asks dozens of times at each token,
// and in a small link the default script is a quarter of the work, so the answer is remembered.
static inline char lex_peek(Parser *p) {
  return p->at == p->token_at ? p->first_of_token : lex_skip_to_token(p);
}
// Whether the word just read goes on as `lib/*.o` does, where no comment ends on that line.
bool lex_touches_wildcard(const Parser *p);
static inline bool lex_sees(Parser *p, const char *punctuation) {
  return lex_peek(p) == *punctuation && lex_continues_with(p, punctuation);
}
static inline bool lex_accept(Parser *p, const char *punctuation) {
  if (!lex_sees(p, punctuation)) return false;
  p->at += strlen(punctuation);
  return true;
}
void lex_expect(Parser *p, const char *punctuation);
// Consumes the keyword if it is the whole of the next word of this kind.
static inline bool lex_keyword(Parser *p, WordKind kind, const char *keyword) {
  return lex_peek(p) == *keyword && lex_accept_word(p, kind, keyword);
}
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
