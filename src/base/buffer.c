#include "base/buffer.h"

#include <stdio.h>
#include <string.h>

void buffer_grow(Buffer *buffer, size_t needed) {
  size_t capacity = MAX(MAX(needed, 32), 2 * buffer->capacity);
  buffer->data = arena_grow(buffer->arena, buffer->data, buffer->capacity, capacity);
  buffer->capacity = capacity;
}

uint8_t *put_zeros(Buffer *buffer, size_t size) {
  uint8_t *place = memset(buffer_room(buffer, size), 0, size);
  buffer->size += size;
  return place;
}

void put_bytes(Buffer *buffer, const void *bytes, size_t size) {
  if (size) memcpy(buffer_room(buffer, size), bytes, size);
  buffer->size += size;
}

void put_uleb(Buffer *buffer, uint64_t value) {
  for (; value > 0x7f; value >>= 7) put_le(buffer, 1, value | 0x80);
  put_le(buffer, 1, value);
}

void put_sleb(Buffer *buffer, int64_t value) {
  for (; !fits_signed(value, 7); value >>= 7) put_le(buffer, 1, (uint64_t)value | 0x80);
  put_le(buffer, 1, (uint64_t)value & 0x7f);
}

void put_text(Buffer *buffer, const char *text) { put_bytes(buffer, text, strlen(text)); }

void put_format(Buffer *buffer, const char *format, ...) {
  for (size_t room = 128;;) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf((char *)buffer_room(buffer, room), room + 1, format, arguments);
    va_end(arguments);
    if (size <= room) {
      buffer->size += size;
      return;
    }
    room = size;
  }
}

const char *buffer_text(Buffer *buffer) {
  *buffer_room(buffer, 0) = 0;
  return (const char *)buffer->data;
}
