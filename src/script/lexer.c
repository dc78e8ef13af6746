#include "script/lexer.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/buffer.h"
#include "script/characters.h"

enum { MAX_SHOWN_AROUND = 100, MAX_STRAYS_REPORTED = 6 };

static uint8_t byte_at(const Parser *p, size_t at) {
  return at < p->source->text.size ? p->source->text.data[at] : 0;
}

static bool has_at(const Parser *p, size_t at, const char *text) {
  for (; *text; text++, at++)
    if (byte_at(p, at) != (uint8_t)*text) return false;
  return true;
}

static const char *text_at(Parser *p, size_t at, size_t length) {
  return arena_text(p->arena, (const char *)p->source->text.data + at, length);
}

static bool is_line_end(uint8_t c) { return c == '\n' || c == '\r'; }

static Bytes rest_at(const Parser *p, size_t at) {
  return (Bytes){p->source->text.data + at, p->source->text.size - at};
}

// GNU ld passes over these, so there are working scripts that have them.
static bool is_stray(uint8_t c) {
  return (c && c < ' ') || c == 0x7f || c == '@' || c == '`' || c == '\'';
}

// Any ASCII that can be part of a token counts as a letter here.
static Character classify(const Parser *p, size_t at) {
  enum { DOS_END_OF_FILE = 0x1a };
  uint8_t c = byte_at(p, at);
  if (c >= 0x80) return character_at(rest_at(p, at));
  if (isspace(c) || c == DOS_END_OF_FILE) return (Character){CHARACTER_BLANK, 1, c};
  return (Character){is_stray(c) ? CHARACTER_STRAY : CHARACTER_LETTER, 1, c};
}

static void skip_block_comment(Parser *p) {
  ScriptPlace start = {p->source, p->at};
  for (p->at += 2; !has_at(p, p->at, "*/"); p->at++)
    if (!byte_at(p, p->at)) lex_fail(p, start, "this comment has no end");
  p->at += 2;
}

static bool is_in_name(uint8_t c) { return isalnum(c) || c == '_' || c == '.'; }

// GNU ld would make two names of one, and both would match nothing.
static bool splits_name(const Parser *p, Character stray) {
  size_t end = p->at;
  while (classify(p, end).kind == CHARACTER_STRAY && end - p->at < MAX_SHOWN_AROUND)
    end += classify(p, end).size;
  return (stray.code < 0 || stray.code >= 0x80) && p->at && is_in_name(byte_at(p, p->at - 1)) &&
         is_in_name(byte_at(p, end));
}

static void skip_stray(Parser *p, Character stray) {
  ScriptPlace place = {p->source, p->at};
  if (stray.kind != CHARACTER_STRAY || splits_name(p, stray))
    lex_fail(p, place, "the %s cannot stand here; retype it, or put the name in \"quotes\"",
             character_name(p->arena, rest_at(p, p->at)));
  // The parser comes by again when it has looked ahead.
  if (p->at >= p->strays_end && p->strays_reported++ < MAX_STRAYS_REPORTED)
    diag_warning(p->diag, "%s",
                 script_describe(p->arena, place,
                                 arena_format(p->arena, "ignoring the stray %s%s",
                                              character_name(p->arena, rest_at(p, p->at)),
                                              p->strays_reported == MAX_STRAYS_REPORTED
                                                  ? ", and any further ones"
                                                  : "")));
  p->at += stray.size;
  p->strays_end = MAX(p->strays_end, p->at);
}

char lex_skip_to_token(Parser *p) {
  for (;;) {
    Character next = classify(p, p->at);
    if (next.kind == CHARACTER_BLANK) {
      p->at += next.size;
    } else if (has_at(p, p->at, "/*")) {
      skip_block_comment(p);
    } else if (byte_at(p, p->at) == '#') {
      while (byte_at(p, p->at) && !is_line_end(byte_at(p, p->at))) p->at++;
    } else if (next.kind != CHARACTER_LETTER) {
      skip_stray(p, next);
    } else {
      p->token_at = p->at;
      return p->first_of_token = (char)byte_at(p, p->at);
    }
  }
}

ScriptPlace lex_place(Parser *p) {
  lex_peek(p);
  return (ScriptPlace){p->source, p->at};
}

bool lex_continues_with(const Parser *p, const char *text) { return has_at(p, p->at, text); }

bool lex_touches_wildcard(const Parser *p) {
  if (!has_at(p, p->at, "/*")) return false;
  size_t at = p->at + 2;
  while (byte_at(p, at) && !is_line_end(byte_at(p, at)) && !has_at(p, at, "*/")) at++;
  return !has_at(p, at, "*/");
}

void lex_expect(Parser *p, const char *punctuation) {
  if (!lex_accept(p, punctuation)) lex_expected(p, arena_format(p->arena, "'%s'", punctuation));
}

// The size of the character there, or 0 if it is no part of such a word.
static unsigned size_in_word(const Parser *p, size_t at, WordKind kind) {
  static const char *const punctuation[] = {
      [WORD_KEYWORD] = "_",
      [WORD_SYMBOL] = "_.$/\\~",
      [WORD_REGION] = "_.$/\\~-+[]",
      [WORD_FILE] = "_.$/\\~-+[]:=",
      [WORD_PATTERN] = "_.$/\\~-+[]:=*?^!,",
  };
  uint8_t c = byte_at(p, at);
  if (isalnum(c) || c == '_') return 1;
  if (c >= 0x80) {
    Character character = classify(p, at);
    return character.kind == CHARACTER_LETTER ? character.size : 0;
  }
  // In `lib/*.o` no comment starts.
  if (kind != WORD_PATTERN && has_at(p, at, "/*")) return 0;
  return c && strchr(punctuation[kind], c);
}

static uint32_t word_length(const Parser *p, size_t at, WordKind kind) {
  uint32_t length = 0;
  for (unsigned size; (size = size_in_word(p, at + length, kind));) length += size;
  return length;
}

bool lex_accept_word(Parser *p, WordKind kind, const char *keyword) {
  return lex_sees(p, keyword) && !size_in_word(p, p->at + strlen(keyword), kind) &&
         lex_accept(p, keyword);
}

static const char *lex_quoted(Parser *p) {
  ScriptPlace start = lex_place(p);
  Buffer name = {.arena = p->arena};
  for (p->at++; byte_at(p, p->at) != '"'; p->at++) {
    if (!byte_at(p, p->at)) lex_fail(p, start, "this string has no end");
    if (!has_at(p, p->at, "\r\n")) put_le(&name, 1, byte_at(p, p->at));
  }
  p->at++;
  return buffer_text(&name);
}

const char *lex_try_name(Parser *p, WordKind kind) {
  if (lex_peek(p) == '"') return lex_quoted(p);
  uint32_t length = word_length(p, p->at, kind);
  if (!length) return NULL;
  p->at += length;
  return text_at(p, p->at - length, length);
}

const char *lex_name(Parser *p, WordKind kind, const char *what) {
  const char *name = lex_try_name(p, kind);
  if (!name) lex_expected(p, what);
  return name;
}

const char *lex_parenthesized(Parser *p, WordKind kind, const char *what) {
  lex_expect(p, "(");
  const char *name = lex_name(p, kind, what);
  lex_expect(p, ")");
  return name;
}

typedef struct Numeral {
  const char *digits;
  size_t count;
  unsigned base, shift;
} Numeral;

static unsigned digit_value(uint8_t c) {
  return isdigit(c) ? c - '0' : isxdigit(c) ? tolower(c) - 'a' + 10 : 16;
}

// Takes the prefix and the suffix off a word. False if what is left is not digits.
static bool split_numeral(const char *word, Numeral *n) {
  *n = (Numeral){.digits = word, .count = strlen(word)};
  size_t prefix = word[0] == '$' ? 1 : word[0] == '0' && tolower((uint8_t)word[1]) == 'x' ? 2 : 0;
  int suffix = tolower((uint8_t)word[n->count - 1]);
  n->shift = suffix == 'k' ? 10 : suffix == 'm' ? 20 : 0;
  n->base = prefix ? 16 : word[0] == '0' ? 8 : 10;
  bool has_radix = !prefix && strchr("hxobd", suffix);
  if (n->shift) {
    n->count--;
  } else if (has_radix) {
    n->base = suffix == 'o' ? 8 : suffix == 'b' ? 2 : suffix == 'd' ? 10 : 16;
    n->count--;
  }
  n->digits += prefix;
  n->count -= prefix;
  // GNU ld takes 09 and 16B for numbers too, and stops at the first digit that does not suit.
  unsigned limit = !isdigit((uint8_t)*word) ? n->base : has_radix || prefix ? 16 : 10;
  for (size_t i = 0; i < n->count; i++)
    if (digit_value(n->digits[i]) >= limit) return false;
  return n->count > 0;
}

bool lex_number(Parser *p, Expr *number) {
  uint8_t first = lex_peek(p);
  if (!isxdigit(first) && first != '$') return false;
  // `1/2` is a division, but `ah/2` is a symbol.
  uint32_t length = word_length(p, p->at, isdigit(first) ? WORD_KEYWORD : WORD_SYMBOL);
  const char *word = text_at(p, p->at, length);
  ScriptPlace place = lex_place(p);
  Numeral n;
  if (!split_numeral(word, &n)) {
    if (isdigit(first)) lex_fail(p, place, "'%.40s' is not a number", word);
    return false;
  }
  uint64_t value = 0;
  bool overflow = false;
  size_t read = 0;
  for (; read < n.count && digit_value(n.digits[read]) < n.base; read++) {
    overflow |= __builtin_mul_overflow(value, n.base, &value);
    overflow |= __builtin_add_overflow(value, digit_value(n.digits[read]), &value);
  }
  overflow |= __builtin_mul_overflow(value, 1U << n.shift, &value);
  if (read < n.count && !overflow)
    diag_warning(
        p->diag, "%s",
        script_describe(
            p->arena, place,
            arena_format(p->arena,
                         "'%.40s' is in base %u, which has no digit %c, so it means %" PRIu64, word,
                         n.base, n.digits[read], value)));
  bool is_plain_hex = n.digits == word + 2 && !n.shift;
  if (overflow && !(is_plain_hex && p->in_fill))
    lex_fail(p, place, "this number does not fit in 64 bits");
  *number = (Expr){.place = place, .number = value, .name = is_plain_hex ? n.digits : NULL};
  p->at += length;
  return true;
}

const char *script_describe(Arena *arena, ScriptPlace place, const char *message) {
  if (!place.source) return message;
  const uint8_t *text = place.source->text.data;
  size_t size = place.source->text.size, at = MIN(place.offset, size);
  size_t line = 1, start = size >= 3 && at >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
  for (size_t i = 0; i < at; i++) {
    if (!is_line_end(text[i])) continue;
    line += text[i] == '\r' || !i || text[i - 1] != '\r';
    start = i + 1;
  }
  size_t column = 1, end = at;
  for (size_t i = start; i < at; i++) column += (text[i] & 0xc0) != 0x80;
  while (end < size && end - at < MAX_SHOWN_AROUND && !is_line_end(text[end])) end++;
  if (at - start > MAX_SHOWN_AROUND) start = at - MAX_SHOWN_AROUND;

  Buffer out = {.arena = arena};
  put_format(&out, "%s:%zu:%zu: %s\n  ", place.source->name, line, column, message);
  for (size_t i = start; i < end; i++) put_le(&out, 1, iscntrl(text[i]) ? ' ' : text[i]);
  put_text(&out, "\n  ");
  for (size_t i = start; i < at; i++)
    if ((text[i] & 0xc0) != 0x80) put_text(&out, " ");
  put_text(&out, "^");
  return buffer_text(&out);
}

void lex_fail(Parser *p, ScriptPlace place, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = arena_vformat(p->arena, format, arguments);
  va_end(arguments);
  diag_fatal(p->diag, "%s", script_describe(p->arena, place, message));
}

void lex_expected(Parser *p, const char *what) {
  ScriptPlace place = lex_place(p);
  if (!lex_peek(p)) lex_fail(p, place, "expected %s, but the text ends", what);
  uint32_t length = word_length(p, p->at, WORD_SYMBOL);
  lex_fail(p, place, "expected %s, found '%.40s'", what, text_at(p, p->at, MAX(length, 1)));
}
