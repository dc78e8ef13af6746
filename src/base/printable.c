#include "base/printable.h"

#include <string.h>
#include <utf8proc.h>

#include "base/buffer.h"

unsigned utf8_decode(Bytes text, int32_t *character) {
  utf8proc_ssize_t size = utf8proc_iterate(text.data, (utf8proc_ssize_t)text.size, character);
  return size > 0 ? (unsigned)size : 0;
}

static bool any_character(int32_t character) { return character >= 0; }

// Unicode's overrides of the writing direction reorder the text that follows them.
static bool is_visible(int32_t character) {
  return character >= ' ' && !(character >= 0x7f && character <= 0x9f) &&
         !(character >= 0x202a && character <= 0x202e) &&
         !(character >= 0x2066 && character <= 0x2069);
}

static bool is_visible_or_layout(int32_t character) {
  return is_visible(character) || character == '\n' || character == '\t';
}

static const char *escape(Arena *arena, const char *text, bool (*stays)(int32_t)) {
  Buffer out = {.arena = arena};
  const char *pending = text, *end = text + strlen(text);
  for (const char *at = text; at < end;) {
    int32_t character;
    unsigned size = utf8_decode((Bytes){(const uint8_t *)at, (size_t)(end - at)}, &character);
    if (size && stays(character)) {
      at += size;
      continue;
    }
    put_format(&out, "%.*s\\x%02x", (int)(at - pending), pending, (uint8_t)*at);
    pending = ++at;
  }
  if (pending == text) return text;
  put_text(&out, pending);
  return buffer_text(&out);
}

const char *text_as_utf8(Arena *arena, const char *text) {
  return escape(arena, text, any_character);
}

const char *text_as_line(Arena *arena, const char *text) { return escape(arena, text, is_visible); }

const char *text_as_lines(Arena *arena, const char *text) {
  return escape(arena, text, is_visible_or_layout);
}
