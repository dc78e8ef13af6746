// Names are whatever bytes their authors chose. These write as \xNN what a reader must not get.
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

// Reads the first character and returns its size, or 0 if the bytes are not UTF-8.
unsigned utf8_decode(Bytes text, int32_t *character);

// Valid UTF-8: only the bytes that are not part of a character are escaped.
const char *text_as_utf8(Arena *arena, const char *text);
// Also without control characters, which a terminal would obey.
const char *text_as_line(Arena *arena, const char *text);
// As that, but line ends and tabs stay.
const char *text_as_lines(Arena *arena, const char *text);
