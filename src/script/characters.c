#include "script/characters.h"

#include "base/printable.h"

// The first range that holds a character decides.
static const struct {
  int32_t first, last;
  CharacterKind kind;
} ranges[] = {
    {0xa0, 0xa0, CHARACTER_BLANK},        // no-break space
    {0x2000, 0x200a, CHARACTER_BLANK},    // spaces of fixed widths
    {0x2028, 0x2029, CHARACTER_BLANK},    // line and paragraph separators
    {0x202f, 0x202f, CHARACTER_BLANK},    // narrow no-break space
    {0x3000, 0x3000, CHARACTER_BLANK},    // ideographic space
    {0xfeff, 0xfeff, CHARACTER_BLANK},    // byte-order mark
    {0x2010, 0x2015, CHARACTER_OPERATOR}, // hyphens and dashes
    {0x2200, 0x22ff, CHARACTER_OPERATOR}, // mathematical operators, such as the minus sign
    {0x2dc, 0x2dc, CHARACTER_OPERATOR},   // small tilde
    {0xff01, 0xff01, CHARACTER_OPERATOR}, // full-width !
    {0xff0a, 0xff0b, CHARACTER_OPERATOR}, // full-width * and +
    {0xff0d, 0xff19, CHARACTER_OPERATOR}, // full-width - . / and digits
    {0xff5e, 0xff5e, CHARACTER_OPERATOR}, // full-width ~
    {0xb5, 0xb5, CHARACTER_LETTER},       // micro sign
    {0, 0xbf, CHARACTER_STRAY},           // controls and the signs of Latin-1
    {0xd7, 0xd7, CHARACTER_STRAY},        // multiplication sign
    {0xf7, 0xf7, CHARACTER_STRAY},        // division sign
    {0x2b9, 0x2ff, CHARACTER_STRAY},      // primes and accents that pass for quotes
    {0x200b, 0x2bff, CHARACTER_STRAY},    // invisible marks, quotes and symbols
    {0x3001, 0x303f, CHARACTER_STRAY},    // East Asian punctuation
    {0xfe00, 0xfe6f, CHARACTER_STRAY},    // its variants
    {0xff00, 0xff65, CHARACTER_STRAY},    // full-width forms of ASCII
    {0xfffd, 0xfffd, CHARACTER_STRAY},    // what an editor leaves for a byte that it cannot decode
};

static Character lone_character_at(Bytes text) {
  int32_t code;
  unsigned size = utf8_decode(text, &code);
  if (!size) return (Character){CHARACTER_STRAY, 1, -1};
  for (size_t i = 0; i < COUNT_OF(ranges); i++)
    if (code >= ranges[i].first && code <= ranges[i].last)
      return (Character){ranges[i].kind, size, code};
  return (Character){CHARACTER_LETTER, size, code};
}

// Read as Latin-1, a no-break space becomes "Â ", a quote "â€œ" and a byte-order mark "ï»¿". Taken
// for letters, these would join the name beside them, which would then match nothing.
Character character_at(Bytes text) {
  Character character = lone_character_at(text);
  Bytes rest = {text.data + character.size, text.size - character.size};
  if ((character.code == 0xc2 || character.code == 0xe2 || character.code == 0xef) && rest.size &&
      rest.data[0] >= 0x80 && lone_character_at(rest).kind != CHARACTER_LETTER)
    character.kind = CHARACTER_GARBLED;
  return character;
}

const char *character_name(Arena *arena, Bytes text) {
  Character character = character_at(text);
  if (character.code < 0) return arena_format(arena, "byte 0x%02x (not UTF-8)", text.data[0]);
  return arena_format(
      arena, "character %s (U+%04X)",
      text_as_line(arena, arena_text(arena, (const char *)text.data, character.size)),
      (unsigned)character.code);
}
