// Bytes or text under construction. Start one as `Buffer out = {.arena = arena}`.
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

typedef struct Buffer {
  Arena *arena;
  uint8_t *data;
  size_t size, capacity;
} Buffer;

static inline Bytes buffer_bytes(const Buffer *buffer) {
  return (Bytes){buffer->data, buffer->size};
}

void buffer_grow(Buffer *buffer, size_t needed);
// Where the next bytes go, with one more for a terminator.
static inline uint8_t *buffer_room(Buffer *buffer, size_t size) {
  if (buffer->size + size >= buffer->capacity) buffer_grow(buffer, buffer->size + size + 1);
  return buffer->data + buffer->size;
}

// Appends zeros and returns where they are, until the next append.
uint8_t *put_zeros(Buffer *buffer, size_t size);
void put_bytes(Buffer *buffer, const void *bytes, size_t size);
static inline void put_le(Buffer *buffer, size_t size, uint64_t value) {
  store_le(buffer_room(buffer, size), size, value);
  buffer->size += size;
}
void put_uleb(Buffer *buffer, uint64_t value);
void put_sleb(Buffer *buffer, int64_t value);
// Neither of these appends a terminator.
void put_text(Buffer *buffer, const char *text);
void put_format(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
// Terminates the contents, without counting the terminator.
const char *buffer_text(Buffer *buffer);
