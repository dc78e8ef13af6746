// Arranges the ELF file: headers, the segments' contents, the other sections, the section table.
#include "output/image.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/compress.h"
#include "output/contents.h"
#include "output/symtab.h"

enum { MAX_IMAGE_SIZE = 1 << 30 };

typedef struct Image {
  Link *link;
  Buffer file, names;
  VEC(ElfSection) sections;
} Image;

static void grow_to(Image *image, uint64_t size, const char *section) {
  if (size > MAX_IMAGE_SIZE)
    diag_fatal(image->link->diag,
               "section `%s' would take the output to %" PRIu64
               " bytes, over the limit of 1 GiB; check its address",
               section, size);
  if (size > image->file.size) put_zeros(&image->file, size - image->file.size);
}

static void cover_headers(Link *link, Segment *segment) {
  uint64_t start = segment->has_file_header ? 0 : elf_header_size(link->target->is_64bit);
  uint64_t extra = segment->file_offset - start;
  if (segment->sections.count && segment->address < extra)
    diag_fatal(link->diag, "not enough room for program headers");
  if (segment->sections.count) segment->address -= extra;
  if (segment->sections.count && !(segment->spec && segment->spec->load_address))
    segment->load_address -= extra;
  segment->file_offset = start;
  segment->file_size += extra;
  segment->memory_size += extra;
  segment->flags |= PF_R;
}

static void place_load_segment(Image *image, Segment *segment) {
  uint64_t end = image->file.size, mask = MAX(segment->alignment, 1) - 1;
  bool has_headers = segment->has_file_header || segment->has_program_headers;
  segment->file_offset = segment->file_size || has_headers ? end + ((segment->address - end) & mask)
                                                           : segment->address & mask;
  FOR_EACH (OutputSection *output, segment->sections) {
    bool has_bytes = output->type != SHT_NOBITS && output->size;
    // Readers find a section's segment by offset, so even an empty one lies within it.
    uint64_t into = has_bytes ? output->address - segment->address
                              : MIN(output->address - segment->address, segment->file_size);
    if (output->file_offset) continue;
    output->file_offset = segment->file_offset + into;
    if (has_bytes) grow_to(image, output->file_offset + output->size, output->name);
  }
  if (has_headers) cover_headers(image->link, segment);
}

static void place_other_segment(Link *link, Segment *segment) {
  if (segment->sections.count) segment->file_offset = segment->sections.items[0]->file_offset;
  if (segment->type != PT_PHDR && !segment->has_program_headers) return;
  bool is_64bit = link->target->is_64bit;
  segment->file_offset = elf_header_size(is_64bit);
  segment->file_size = segment->memory_size = link->segments.count * elf_segment_size(is_64bit);
  segment->flags |= PF_R;
  FOR_EACH_REF (const Segment *load, link->segments) {
    if (load->type != PT_LOAD || !load->has_program_headers) continue;
    segment->address = load->address + segment->file_offset - load->file_offset;
    segment->load_address = load->load_address + segment->file_offset - load->file_offset;
  }
}

static ElfSection *add_header(Image *image, const char *name, ElfSection header) {
  header.name = (uint32_t)image->names.size;
  put_bytes(&image->names, name, strlen(name) + 1);
  VEC_PUSH(image->link->arena, image->sections, header);
  return &VEC_LAST(image->sections);
}

static void add_table(Image *image, const char *name, ElfSection header, const Buffer *contents) {
  header.alignment = MAX(header.alignment, 1);
  ElfSection *added = add_header(image, name, header);
  added->offset = align_up(image->file.size, header.alignment);
  added->size = contents->size;
  grow_to(image, added->offset, name);
  put_bytes(&image->file, contents->data, contents->size);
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
static void compress_last(Image *image, ElfSection *header) {
  Link *link = image->link;
  bool is_64bit = link->target->is_64bit;
  uint32_t method =
      link->options.compress_debug == COMPRESS_ZSTD ? ELFCOMPRESS_ZSTD : ELFCOMPRESS_ZLIB;
  Bytes packed =
      section_compress(link->arena, is_64bit, method,
                       (Bytes){image->file.data + header->offset, header->size}, header->alignment);
  if (!packed.size) return;
  image->file.size = header->offset;
  header->flags |= SHF_COMPRESSED;
  header->alignment = is_64bit ? 8 : 4;
  header->size = packed.size;
  put_zeros(&image->file, -image->file.size & (header->alignment - 1));
  header->offset = image->file.size;
  put_bytes(&image->file, packed.data, packed.size);
}

static void add_output(Image *image, OutputSection *output) {
  Link *link = image->link;
  bool has_bytes = output->type != SHT_NOBITS;
  if (!output->file_offset) {
    output->file_offset =
        has_bytes ? align_up(image->file.size, output->alignment) : image->file.size;
    if (has_bytes) grow_to(image, output->file_offset + output->size, output->name);
  }
  if (has_bytes && output->size) write_output(link, output, image->file.data + output->file_offset);
  ElfSection header = {.type = output->type,
                       .flags = output->flags,
                       .address = output->address,
                       .offset = output->file_offset,
                       .size = output->size,
                       .alignment = output->alignment,
                       .entry_size = output->entry_size};
  if (output->type != SHT_PROGBITS) header.link = described_index(output);
  if (header.link) header.flags |= SHF_LINK_ORDER;
  const OutputSection *strings =
      text_equal(output->name, ".stab") ? output_find(link, ".stabstr") : NULL;
  if (strings) header.link = strings->index;
  if (link->options.compress_debug && has_bytes && !output_is_allocated(output) &&
      starts_with(output->name, ".debug") && header.offset + header.size == image->file.size)
    compress_last(image, &header);
  add_header(image, output->name, header);
}

static void add_symbol_table(Image *image) {
  bool is_64bit = image->link->target->is_64bit;
  SymbolTable table = build_symbol_table(image->link);
  uint32_t index = (uint32_t)image->sections.count;
  add_table(image, ".symtab",
            (ElfSection){.type = SHT_SYMTAB,
                         .link = index + 1,
                         .info = table.first_global,
                         .alignment = is_64bit ? 8 : 4,
                         .entry_size = elf_symbol_size(is_64bit)},
            &table.entries);
  add_table(image, ".strtab", (ElfSection){.type = SHT_STRTAB}, &table.names);
  if (table.large_indexes.size)
    add_table(
        image, ".symtab_shndx",
        (ElfSection){.type = SHT_SYMTAB_SHNDX, .link = index, .alignment = 4, .entry_size = 4},
        &table.large_indexes);
}

static void write_headers(Image *image) {
  Link *link = image->link;
  bool is_64bit = link->target->is_64bit;
  put_zeros(&image->file, -image->file.size & 7);
  ElfHeader header = {.is_64bit = is_64bit,
                      .type = ET_EXEC,
                      .machine = link->target->machine,
                      .flags = link->elf_flags,
                      .entry = link->entry,
                      .segment_count = (uint32_t)link->segments.count,
                      .segments_offset = link->segments.count ? elf_header_size(is_64bit) : 0,
                      .section_count = (uint32_t)image->sections.count,
                      .names_index = (uint32_t)image->sections.count - 1,
                      .sections_offset = image->file.size};
  if (header.section_count >= SHN_LORESERVE) image->sections.items[0].size = header.section_count;
  if (header.names_index >= SHN_LORESERVE) image->sections.items[0].link = header.names_index;
  FOR_EACH_REF (const ElfSection *section, image->sections)
    elf_put_section(&image->file, is_64bit, section);
  Buffer front = {.arena = link->arena};
  elf_put_header(&front, &header);
  FOR_EACH_REF (Segment *segment, link->segments) {
    if (segment->type != PT_LOAD) place_other_segment(link, segment);
    elf_put_segment(&front, is_64bit,
                    &(ElfSegment){segment->type, segment->flags, segment->file_offset,
                                  segment->address, segment->load_address, segment->file_size,
                                  segment->memory_size, segment->alignment});
  }
  memcpy(image->file.data, front.data, front.size);
}

Buffer build_image(Link *link) {
  bool is_64bit = link->target->is_64bit;
  if (link->segments.count >= PN_XNUM)
    diag_fatal(link->diag, "the image needs more than the limit of %d segments", PN_XNUM - 1);
  Image image = {.link = link, .file = {.arena = link->arena}, .names = {.arena = link->arena}};
  put_zeros(&image.file,
            elf_header_size(is_64bit) + link->segments.count * elf_segment_size(is_64bit));
  uint32_t index = 0;
  FOR_EACH (OutputSection *output, link->outputs) output->index = output->exists ? ++index : 0;
  FOR_EACH_REF (Segment *segment, link->segments)
    if (segment->type == PT_LOAD) place_load_segment(&image, segment);
  add_header(&image, "", (ElfSection){0});
  FOR_EACH (OutputSection *output, link->outputs)
    if (output->exists) add_output(&image, output);
  if (link->options.strip != STRIP_ALL) add_symbol_table(&image);
  add_table(&image, ".shstrtab", (ElfSection){.type = SHT_STRTAB}, &image.names);
  write_headers(&image);
  return image.file;
}
