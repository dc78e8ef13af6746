// Reads untrusted bytes. A read past the end sets `failed`, gives zero and leaves nothing to read,
// so a parser checks once per record and its loops still end.
#pragma once

#include "base/bytes.h"

typedef struct Reader {
  const uint8_t *data;
  size_t size, at;
  bool failed;
} Reader;

static inline Reader reader_of(Bytes bytes) {
  return (Reader){.data = bytes.data, .size = bytes.size};
}
static inline size_t reader_left(const Reader *reader) { return reader->size - reader->at; }

void reader_fail(Reader *reader);
static inline void reader_seek(Reader *reader, uint64_t offset) {
  if (offset > reader->size || reader->failed) reader_fail(reader);
  else reader->at = offset;
}
// NULL if fewer bytes are left.
const uint8_t *read_bytes(Reader *reader, uint64_t size);
// Consumes size bytes and returns a reader confined to them. Offsets keep their origin.
Reader read_part(Reader *reader, uint64_t size);
uint64_t read_long_leb(Reader *reader, bool is_signed);

static inline uint64_t read_le(Reader *reader, size_t size) {
  if (size > reader_left(reader)) reader_fail(reader);
  if (!size || !reader_left(reader)) return 0;
  const uint8_t *bytes = reader->data + reader->at;
  reader->at += size;
  return size == 4 ? load32(bytes) : load_le(bytes, size);
}

static inline uint64_t read_uleb(Reader *reader) {
  bool is_short = reader_left(reader) && reader->data[reader->at] < 0x80;
  return is_short ? reader->data[reader->at++] : read_long_leb(reader, false);
}

static inline int64_t read_sleb(Reader *reader) { return (int64_t)read_long_leb(reader, true); }

// A NUL-terminated string, or "" on failure.
const char *read_text(Reader *reader);
