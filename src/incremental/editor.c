#include "incremental/editor.h"

#include "base/text.h"

enum { PART_ALIGNMENT = 8, LEAST_SLACK = 512 };

// Offsets of the fields of a program header that are read here.
static size_t offset_field(bool is_64bit) { return is_64bit ? 8 : 4; }
static size_t file_size_field(bool is_64bit) { return is_64bit ? 32 : 16; }

static uint8_t *segment_at(const Editor *editor, uint32_t index) {
  return editor->data + editor->header.segments_offset +
         index * elf_segment_size(editor->header.is_64bit);
}

static bool measure_fixed_bytes(Editor *editor) {
  const ElfHeader *header = &editor->header;
  size_t word = header->is_64bit ? 8 : 4;
  uint64_t table_size = header->segment_count * elf_segment_size(header->is_64bit);
  if (!range_fits(header->segments_offset, table_size, editor->size)) return false;
  uint64_t end = MAX(header->segments_offset + table_size, elf_header_size(header->is_64bit));
  for (uint32_t i = 0; i < header->segment_count; i++) {
    const uint8_t *segment = segment_at(editor, i);
    uint64_t size = load_le(segment + file_size_field(header->is_64bit), word);
    if (load32(segment) == PT_LOAD && size)
      end = MAX(end, load_le(segment + offset_field(header->is_64bit), word) + size);
  }
  FOR_EACH (const ElfPart *part, editor->parts)
    if (part->data && part->header.flags & SHF_ALLOC && part->header.size)
      end = MAX(end, part->header.offset + part->header.size);
  editor->fixed_size = end;
  return end <= editor->size;
}

// Loose parts lie in the file in the order of their indexes.
static void measure_room(Editor *editor) {
  uint64_t next = editor->header.sections_offset;
  for (size_t i = editor->parts.count; i--;) {
    ElfPart *part = editor->parts.items[i];
    const ElfSection *header = &part->header;
    part->room = header->size;
    part->is_loose =
        part->data && !(header->flags & SHF_ALLOC) && header->offset >= editor->fixed_size;
    if (!part->is_loose || !range_fits(header->offset, header->size, next)) continue;
    part->room = next - header->offset;
    next = header->offset;
  }
}

bool editor_open(Arena *arena, uint8_t *data, size_t size, Editor *editor) {
  ElfFile file;
  if (elf_open((Bytes){data, size}, &file) || file.header.type != ET_EXEC) return false;
  *editor = (Editor){arena, data, size, .header = file.header};
  for (uint32_t i = 0; i < file.header.section_count; i++) {
    ElfPart *part = NEW(arena, ElfPart);
    part->header = elf_section(&file, i);
    const char *name = elf_string(file.section_names, part->header.name);
    if (!name) return false;
    part->name = name;
    if (elf_section_bytes(&file, &part->header).data) part->data = data + part->header.offset;
    VEC_PUSH(arena, editor->parts, part);
  }
  if (!measure_fixed_bytes(editor)) return false;
  measure_room(editor);
  return true;
}

uint32_t editor_find(const Editor *editor, const char *name) {
  for (uint32_t i = 1; i < editor->parts.count; i++)
    if (text_equal(editor->parts.items[i]->name, name)) return i;
  return 0;
}

ElfPart *editor_add(Editor *editor, const char *name, ElfSection header) {
  ElfPart *names = editor->parts.items[editor->header.names_index],
          *part = NEW(editor->arena, ElfPart);
  header.name = (uint32_t)names->header.size;
  memcpy(editor_append(editor, names, strlen(name) + 1), name, strlen(name) + 1);
  *part = (ElfPart){name, header, .data = arena_alloc(editor->arena, 1), .is_loose = true};
  VEC_PUSH(editor->arena, editor->parts, part);
  editor->needs_packing = true;
  return part;
}

uint8_t *editor_splice(Editor *editor, ElfPart *part, size_t at, size_t old_size, size_t new_size) {
  size_t size = part->header.size, total = size - old_size + new_size;
  if (total > part->room) {
    part->room = 2 * total;
    part->data = memcpy(arena_alloc(editor->arena, part->room), part->data, size);
    editor->needs_packing = true;
  }
  if (new_size != old_size)
    memmove(part->data + at + new_size, part->data + at + old_size, size - at - old_size);
  part->header.size = total;
  return part->data + at;
}

// A segment that is not loaded may point at a loose part.
static void move_segments(const Editor *editor, const uint8_t *old_data, const ElfPart *part,
                          uint64_t offset) {
  bool is_64bit = editor->header.is_64bit;
  size_t word = is_64bit ? 8 : 4;
  for (uint32_t i = 0; i < editor->header.segment_count; i++) {
    uint8_t *segment = segment_at(editor, i);
    const uint8_t *old = old_data + (segment - editor->data);
    if (load32(old) != PT_LOAD && part->header.size &&
        load_le(old + offset_field(is_64bit), word) == part->header.offset &&
        load_le(old + file_size_field(is_64bit), word) == part->header.size)
      store_le(segment + offset_field(is_64bit), word, offset);
  }
}

static size_t place_after(size_t end, const ElfPart *part) {
  return align_up(end, MIN(MAX(part->header.alignment, PART_ALIGNMENT), 1 << 16));
}

static void pack(Editor *editor) {
  size_t end = editor->fixed_size;
  FOR_EACH (ElfPart *part, editor->parts) {
    if (!part->is_loose) continue;
    part->room = part->header.size + part->header.size / 16 + LEAST_SLACK;
    end = place_after(end, part) + part->room;
  }
  editor->header.sections_offset = align_up(end, PART_ALIGNMENT);
  editor->size = editor->header.sections_offset +
                 editor->parts.count * elf_section_size(editor->header.is_64bit);
  const uint8_t *old_data = editor->data;
  editor->data = memcpy(arena_alloc(editor->arena, editor->size), old_data, editor->fixed_size);
  end = editor->fixed_size;
  FOR_EACH (ElfPart *part, editor->parts) {
    if (!part->is_loose) {
      if (part->data) part->data = editor->data + MIN(part->header.offset, editor->fixed_size);
      continue;
    }
    size_t offset = place_after(end, part);
    move_segments(editor, old_data, part, offset);
    part->data = memcpy(editor->data + offset, part->data, part->header.size);
    part->header.offset = offset;
    end = offset + part->room;
  }
  editor->needs_packing = false;
}

void editor_finish(Editor *editor) {
  if (editor->needs_packing) pack(editor);
  editor->header.section_count = (uint32_t)editor->parts.count;
  Buffer header = {.arena = editor->arena}, table = header;
  elf_put_header(&header, &editor->header);
  memcpy(editor->data, header.data, header.size);
  FOR_EACH (const ElfPart *part, editor->parts)
    elf_put_section(&table, editor->header.is_64bit, &part->header);
  if (table.size) memcpy(editor->data + editor->header.sections_offset, table.data, table.size);
}
