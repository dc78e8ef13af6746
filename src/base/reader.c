#include "base/reader.h"

#include <string.h>

void reader_fail(Reader *reader) {
  reader->failed = true;
  reader->at = reader->size;
}

const uint8_t *read_bytes(Reader *reader, uint64_t size) {
  if (size > reader_left(reader)) {
    reader_fail(reader);
    return NULL;
  }
  if (!reader->data) return NULL;
  reader->at += size;
  return reader->data + reader->at - size;
}

Reader read_part(Reader *reader, uint64_t size) {
  Reader part = *reader;
  read_bytes(reader, size);
  if (reader->failed) return *reader;
  part.size = reader->at;
  return part;
}

uint64_t read_long_leb(Reader *reader, bool is_signed) {
  uint64_t value = 0, byte;
  size_t shift = 0;
  do {
    byte = read_le(reader, 1);
    if (shift < 64) value |= (byte & 0x7f) << shift;
    shift += 7;
  } while (byte & 0x80);
  return is_signed && shift < 64 ? (uint64_t)sign_extend(value, (unsigned)shift) : value;
}

const char *read_text(Reader *reader) {
  const uint8_t *end =
      reader_left(reader) ? memchr(reader->data + reader->at, 0, reader_left(reader)) : NULL;
  if (end) return (const char *)read_bytes(reader, (size_t)(end - reader->data) - reader->at + 1);
  reader_fail(reader);
  return "";
}
