// Reads `ar` archives as GNU ar and llvm-ar write them for ELF, thin ones too.
#pragma once

#include "base/bytes.h"
#include "base/vec.h"

typedef struct ArchiveSymbol {
  const char *name;
  uint64_t member; // the offset of the member's header
} ArchiveSymbol;

typedef struct Archive {
  Bytes bytes, long_names;
  bool is_thin, has_index;
  uint64_t first_member;
  VEC(ArchiveSymbol) index;
} Archive;

typedef struct ArchiveMember {
  const char *name;
  Bytes bytes;   // empty in a thin archive, where the name is a path
  uint64_t next; // at or past the archive's end after the last member
} ArchiveMember;

bool archive_has_magic(Bytes bytes);
// These return NULL, or what is wrong.
const char *archive_open(Arena *arena, Bytes bytes, Archive *archive);
const char *archive_member(Arena *arena, const Archive *archive, uint64_t offset,
                           ArchiveMember *member);
