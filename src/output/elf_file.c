#include "output/elf_file.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/compress.h"
#include "layout/known_sections.h"
#include "output/contents.h"

enum { MAX_IMAGE_SIZE = 1 << 29 };

static void check_size(const Link *link, uint64_t size, const char *section) {
  if (size > MAX_IMAGE_SIZE)
    diag_fatal(link->diag,
               "section `%s' would take the output to %" PRIu64
               " bytes, over the limit of 512 MiB; check its addresses",
               section, size);
}

ElfWriter writer_start(Link *link, uint64_t expected_size) {
  uint64_t total = 0; // judged before any of it is allocated
  FOR_EACH (const OutputSection *output, link->outputs) {
    if (!output->exists || output->type == SHT_NOBITS) continue;
    check_size(link, output->size, output->name);
    check_size(link, total += output->size, output->name);
  }
  bool is_64bit = link->target->is_64bit;
  ElfWriter writer = {
      .link = link, .file = {.arena = link->arena}, .names = {.arena = link->arena}};
  if (expected_size && expected_size <= MAX_IMAGE_SIZE) {
    writer.file.data = arena_alloc(link->arena, expected_size);
    writer.file.capacity = writer.zeros_end = expected_size;
  }
  put_zeros(&writer.file,
            elf_header_size(is_64bit) + link->segments.count * elf_segment_size(is_64bit));
  writer_add_header(&writer, "", (ElfSection){0});
  return writer;
}

void writer_grow_to(ElfWriter *writer, uint64_t size, const char *section) {
  check_size(writer->link, size, section);
  if (size <= writer->file.size) return;
  if (size < writer->zeros_end) writer->file.size = size;
  else put_zeros(&writer->file, size - writer->file.size);
}

ElfSection *writer_add_header(ElfWriter *writer, const char *name, ElfSection header) {
  header.name = (uint32_t)writer->names.size;
  put_bytes(&writer->names, name, strlen(name) + 1);
  VEC_PUSH(writer->link->arena, writer->sections, header);
  return &VEC_LAST(writer->sections);
}

void writer_add_table(ElfWriter *writer, const char *name, ElfSection header,
                      const Buffer *contents) {
  header.alignment = MAX(header.alignment, 1);
  ElfSection *added = writer_add_header(writer, name, header);
  added->offset = align_up(writer->file.size, header.alignment);
  added->size = contents->size;
  writer_grow_to(writer, added->offset, name);
  put_bytes(&writer->file, contents->data, contents->size);
}

static uint32_t described_index(const OutputSection *output) {
  FOR_EACH (const Item *item, output->items)
    FOR_EACH (const Section *section, item->sections) {
      const OutputSection *described = section->link_order ? section->link_order->output : NULL;
      if (described && described->exists) return described->index;
    }
  return 0;
}

// The section is the last thing in the file, so the file can shrink with it.
static void compress_last(ElfWriter *writer, ElfSection *header) {
  Link *link = writer->link;
  bool is_64bit = link->target->is_64bit;
  uint32_t method =
      link->options.compress_debug == COMPRESS_ZSTD ? ELFCOMPRESS_ZSTD : ELFCOMPRESS_ZLIB;
  Bytes packed = section_compress(link->arena, is_64bit, method,
                                  (Bytes){writer->file.data + header->offset, header->size},
                                  header->alignment);
  if (!packed.size) return;
  writer->file.size = writer->zeros_end = header->offset;
  header->flags |= SHF_COMPRESSED;
  header->alignment = is_64bit ? 8 : 4;
  header->size = packed.size;
  put_zeros(&writer->file, -writer->file.size & (header->alignment - 1));
  header->offset = writer->file.size;
  put_bytes(&writer->file, packed.data, packed.size);
}

void writer_place_output(ElfWriter *writer, OutputSection *output) {
  if (output->file_offset) return;
  bool has_bytes = output->type != SHT_NOBITS;
  output->file_offset =
      has_bytes ? align_up(writer->file.size, output->alignment) : writer->file.size;
  if (has_bytes) writer_grow_to(writer, output->file_offset + output->size, output->name);
}

// GNU ld gives what a well-known name implies to a section that has no inputs.
static const KnownSection *implied_by_name(const OutputSection *output) {
  return output_has_inputs(output) ? NULL : known_section(output->name);
}

// These flags go into the header only, and change no layout. `.data` is writable even if its inputs
// are all constants, as AVR's strings are, because `size` would otherwise count it as taking no
// RAM.
static uint64_t flags_by_name(const OutputSection *output) {
  if (!output_is_allocated(output) || output->spec->read_only) return 0;
  if (text_equal(output->name, ".data")) return SHF_WRITE;
  const KnownSection *known = implied_by_name(output);
  return known ? known->flags : 0;
}

// A module loader gives addresses to allocated sections only, and a script's symbols in an empty
// section, such as the bounds of the constructors, need one too.
static void allocate_if_known(const OutputSection *output, ElfSection *header) {
  const KnownSection *known = output->size ? NULL : implied_by_name(output);
  if (!known || output->spec->kind == OUTPUT_NOT_ALLOCATED) return;
  header->flags |= SHF_ALLOC | known->flags;
  if (header->type == SHT_PROGBITS && !output->spec->elf_type) header->type = known->type;
}

void writer_add_output(ElfWriter *writer, OutputSection *output) {
  Link *link = writer->link;
  bool has_bytes = output->type != SHT_NOBITS;
  writer_place_output(writer, output);
  if (has_bytes && output->size)
    write_output(link, output, writer->file.data + output->file_offset, writer->written);
  ElfSection header = {.type = output->type,
                       .flags =
                           output->flags | (link->options.relocatable ? 0 : flags_by_name(output)),
                       .address = output->address,
                       .offset = output->file_offset,
                       .size = output->size,
                       .alignment = output->alignment,
                       .entry_size = output->entry_size};
  if (link->options.relocatable) allocate_if_known(output, &header);
  // A script may give an address that is less aligned than the inputs, but ELF wants a multiple.
  if (output->address) header.alignment = MIN(header.alignment, output->address & -output->address);
  if (output->type != SHT_PROGBITS || link->options.relocatable)
    header.link = described_index(output);
  if (header.link) header.flags |= SHF_LINK_ORDER;
  const OutputSection *strings =
      text_equal(output->name, ".stab") ? output_find(link, ".stabstr") : NULL;
  if (strings) header.link = strings->index;
  // Relocation tables are made from the plain contents.
  bool has_relocs = link->options.relocatable || link->options.emit_relocs;
  if (link->options.compress_debug && has_bytes && !has_relocs && !output_is_allocated(output) &&
      starts_with(output->name, ".debug") && header.offset + header.size == writer->file.size)
    compress_last(writer, &header);
  writer_add_header(writer, output->name, header);
}

uint32_t writer_add_symbols(ElfWriter *writer, const SymbolTable *table) {
  bool is_64bit = writer->link->target->is_64bit;

  uint32_t index = (uint32_t)writer->sections.count;
  writer_add_table(writer, ".symtab",
                   (ElfSection){.type = SHT_SYMTAB,
                                .link = index + 1,
                                .info = table->first_global,
                                .alignment = is_64bit ? 8 : 4,
                                .entry_size = elf_symbol_size(is_64bit)},
                   &table->entries);
  writer_add_table(writer, ".strtab", (ElfSection){.type = SHT_STRTAB}, &table->names);
  if (table->large_indexes.size)
    writer_add_table(
        writer, ".symtab_shndx",
        (ElfSection){.type = SHT_SYMTAB_SHNDX, .link = index, .alignment = 4, .entry_size = 4},
        &table->large_indexes);
  return index;
}

void writer_finish(ElfWriter *writer, uint16_t type) {
  Link *link = writer->link;
  bool is_64bit = link->target->is_64bit;
  writer_add_table(writer, ".shstrtab", (ElfSection){.type = SHT_STRTAB}, &writer->names);
  put_zeros(&writer->file, -writer->file.size & 7);
  ElfHeader header = {.is_64bit = is_64bit,
                      .os_abi = link->os_abi,
                      .type = type,
                      .machine = link->target->machine,
                      .flags = link->elf_flags,
                      .entry = link->entry,
                      .segment_count = (uint32_t)link->segments.count,
                      .segments_offset = link->segments.count ? elf_header_size(is_64bit) : 0,
                      .section_count = (uint32_t)writer->sections.count,
                      .names_index = (uint32_t)writer->sections.count - 1,
                      .sections_offset = writer->file.size};
  if (header.section_count >= SHN_LORESERVE) writer->sections.items[0].size = header.section_count;
  if (header.names_index >= SHN_LORESERVE) writer->sections.items[0].link = header.names_index;
  if (link->options.no_section_headers)
    header.sections_offset = writer->sections.count = header.section_count = header.names_index = 0;
  FOR_EACH_REF (const ElfSection *section, writer->sections)
    elf_put_section(&writer->file, is_64bit, section);
  Buffer front = {.arena = link->arena};
  elf_put_header(&front, &header);
  FOR_EACH_REF (const Segment *segment, link->segments)
    elf_put_segment(&front, is_64bit,
                    &(ElfSegment){segment->type, segment->flags, segment->file_offset,
                                  segment->address, segment->load_address, segment->file_size,
                                  segment->memory_size, segment->alignment});
  memcpy(writer->file.data, front.data, front.size);
}
