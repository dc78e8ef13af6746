// An ELF image whose sections can be changed, and those that are not loaded also added and resized.
// Each of the latter has slack after it in the file, so that most changes move nothing.
#pragma once

#include "base/vec.h"
#include "format/elf.h"

// A section of the image.
typedef struct ElfPart {
  const char *name;
  ElfSection header;
  uint8_t *data; // NULL without contents
  size_t room;   // how far it can grow where it is
  bool is_loose; // nothing fixes its place in the file
} ElfPart;

typedef struct Editor {
  Arena *arena;
  uint8_t *data;
  size_t size, fixed_size; // only loose parts and the section table follow the fixed bytes
  ElfHeader header;
  VEC(ElfPart *) parts; // by section index
  bool needs_packing;
} Editor;

// False if the bytes are no image. They are changed in place.
bool editor_open(Arena *arena, uint8_t *data, size_t size, Editor *editor);
// The index of the first part with this name, or zero.
uint32_t editor_find(const Editor *editor, const char *name);
ElfPart *editor_add(Editor *editor, const char *name, ElfSection header);
// Replaces a range of a loose part by `new_size` bytes, which the caller fills in.
uint8_t *editor_splice(Editor *editor, ElfPart *part, size_t at, size_t old_size, size_t new_size);
// Brings the headers up to date. If a part has outgrown its room, `data` becomes a new file.
void editor_finish(Editor *editor);

static inline uint8_t *editor_append(Editor *editor, ElfPart *part, size_t size) {
  return editor_splice(editor, part, part->header.size, 0, size);
}

static inline Bytes part_bytes(const ElfPart *part) {
  return (Bytes){part->data, part->data ? part->header.size : 0};
}
