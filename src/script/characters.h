// What a character outside ASCII is to the lexer. Scripts get pasted from web pages, word
// processors and chats, which put look-alikes in place of quotes, spaces and minus signs.
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

typedef enum CharacterKind {
  CHARACTER_LETTER, // part of a name, in any alphabet
  CHARACTER_BLANK,
  CHARACTER_STRAY,    // punctuation or a byte that is not UTF-8, which GNU ld passes over
  CHARACTER_OPERATOR, // a look-alike of one, without which an expression would change its value
  CHARACTER_GARBLED,  // the start of a blank or a stray whose UTF-8 was once read as Latin-1
} CharacterKind;

typedef struct Character {
  CharacterKind kind;
  unsigned size; // in bytes
  int32_t code;  // negative for a byte that is not UTF-8
} Character;

// Reads the character at the start of the text, which must not be empty.
Character character_at(Bytes text);
// For messages: "character “ (U+201C)".
const char *character_name(Arena *arena, Bytes text);
