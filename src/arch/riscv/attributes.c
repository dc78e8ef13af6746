// Checks that the objects share an ABI, and merges their ELF flags and build attributes.
#include <ctype.h>
#include <stdlib.h>

#include "arch/riscv/riscv.h"
#include "base/text.h"
#include "format/attributes.h"

enum Tag {
  STACK_ALIGN = 4,
  ARCH = 5,
  UNALIGNED_ACCESS = 6,
  PRIV_SPEC = 8,
  PRIV_SPEC_MINOR = 10,
  PRIV_SPEC_REVISION = 12,
  ATOMIC_ABI = 14,
  X3_USAGE = 16
};
enum { FLAG_RVE = 0x8, X3_GLOBAL_POINTER = 1, ATOMIC_A6S = 2 };

typedef struct Extension {
  const char *name;
  unsigned long major, minor;
} Extension;

typedef struct Merger {
  Link *link;
  AttributeList merged;
  const InputFile *origin[X3_USAGE + 1]; // who first gave each tag its value
  VEC(Extension) extensions;
  Map arch_strings; // those merged already
} Merger;

static AttributeForm form_of(uint64_t tag) { return tag % 2 ? ATTRIBUTE_TEXT : ATTRIBUTE_NUMBER; }
static const AttributeVendor VENDOR = {"riscv", form_of};

static void add_extension(Merger *merger, Extension added) {
  FOR_EACH_REF (Extension *known, merger->extensions) {
    if (!text_equal(known->name, added.name)) continue;
    if (added.major > known->major || (added.major == known->major && added.minor > known->minor))
      *known = added;
    return;
  }
  VEC_PUSH(merger->link->arena, merger->extensions, added);
}

// A long name may hold digits, so its version is found from the end.
static const char *end_of_name(const char *text) {
  if (!strchr("zsx", *text)) return text + 1;
  const char *end = text + strcspn(text, "_");
  while (isdigit((unsigned char)end[-1])) end--;
  if (end[-1] == 'p' && isdigit((unsigned char)*end) && isdigit((unsigned char)end[-2]))
    for (end--; isdigit((unsigned char)end[-1]);) end--;
  return end;
}

static bool merge_arch(Merger *merger, const char *text) {
  void **seen = map_slot(merger->link->arena, &merger->arch_strings, text_key(text));
  if (*seen) return true;
  *seen = merger;
  if (!starts_with(text, merger->link->target->is_64bit ? "rv64" : "rv32")) return false;
  for (text += strlen("rv32"); *text; text += *text == '_') {
    if (!islower((unsigned char)*text)) return false;
    char *end = (char *)end_of_name(text);
    Extension extension = {.name = arena_text(merger->link->arena, text, (size_t)(end - text))};
    if (isdigit((unsigned char)*end)) extension.major = strtoul(end, &end, 10);
    if (end[0] == 'p' && isdigit((unsigned char)end[1]))
      extension.minor = strtoul(end + 1, &end, 10);
    add_extension(merger, extension);
    text = end;
  }
  return true;
}

// Single letters come first, then z names by the letter that they extend, then s and x names.
static size_t rank(const char *name) {
  const char *order = "eimafdqlcbkjtpvnh";
  if (name[0] == 's' || name[0] == 'x') return name[0] == 's' ? 200 : 300;
  const char *found = strchr(order, name[name[0] == 'z']);
  return (name[0] == 'z' ? 100 : 0) + (found ? (size_t)(found - order) : 99);
}

static int compare_extensions(const void *left, const void *right) {
  const Extension *a = left, *b = right;
  return rank(a->name) != rank(b->name) ? COMPARE(rank(a->name), rank(b->name))
                                        : strcmp(a->name, b->name);
}

static const char *arch_text(Merger *merger) {
  Buffer text = {.arena = merger->link->arena};
  put_text(&text, merger->link->target->is_64bit ? "rv64" : "rv32");
  VEC_SORT(merger->extensions, compare_extensions);
  FOR_EACH_REF (const Extension *extension, merger->extensions)
    put_format(&text, "%s%s%lup%lu", extension == merger->extensions.items ? "" : "_",
               extension->name, extension->major, extension->minor);
  return buffer_text(&text);
}

static void mismatch(Link *link, const char *what, const InputFile *first, const char *first_has,
                     const InputFile *second, const char *second_has) {
  if (link->options.no_warn_mismatch) return;
  diag_error(link->diag, "the objects differ in %s: %s has %s, but %s has %s", what, first->name,
             first_has, second->name, second_has);
}

static void merge_number(Merger *merger, const InputFile *file, Attribute *known, uint64_t value) {
  Link *link = merger->link;
  bool atomics_agree =
      known->tag == ATOMIC_ABI && (known->number == ATOMIC_A6S || value == ATOMIC_A6S);
  const char *what = known->tag == STACK_ALIGN  ? "stack alignment"
                     : known->tag == X3_USAGE   ? "their use of x3"
                     : known->tag == ATOMIC_ABI ? "atomic ABI"
                                                : NULL;
  if (!value || value == known->number) return;
  const InputFile *origin = what && known->number ? merger->origin[known->tag] : NULL;
  if (origin && !atomics_agree)
    mismatch(link, what, origin,
             arena_format(link->arena, "%llu", (unsigned long long)known->number), file,
             arena_format(link->arena, "%llu", (unsigned long long)value));
  else if (!atomics_agree) known->number = MAX(known->number, value);
  else if (value != ATOMIC_A6S || !known->number) known->number = value;
}

static uint64_t privileged_version(AttributeList *list) {
  uint64_t version = 0;
  for (uint32_t tag = PRIV_SPEC; tag <= PRIV_SPEC_REVISION; tag += 2) {
    const Attribute *part = attributes_find(list, tag);
    version = version << 16 | (part ? part->number : 0);
  }
  return version;
}

// The version is three attributes. The latest version stays, as a whole.
static void drop_older_privileged_version(AttributeList *a, AttributeList *b) {
  AttributeList *older = privileged_version(a) < privileged_version(b) ? a : b;
  size_t kept = 0;
  FOR_EACH (Attribute attribute, *older)
    if (attribute.tag != PRIV_SPEC && attribute.tag != PRIV_SPEC_MINOR &&
        attribute.tag != PRIV_SPEC_REVISION)
      older->items[kept++] = attribute;
  older->count = kept;
}

static void merge_attributes(Merger *merger, const InputFile *file, const Section *section) {
  Link *link = merger->link;
  AttributeList own = {0};
  bool sound = attributes_read(link->arena, section_bytes(section), &VENDOR, &own);
  drop_older_privileged_version(&merger->merged, &own);
  FOR_EACH (Attribute attribute, own) {
    if (attribute.tag == ARCH) sound &= merge_arch(merger, attribute.text);
    Attribute *known = attributes_find(&merger->merged, attribute.tag);
    if (attribute.tag <= X3_USAGE && (!known || !known->number))
      merger->origin[attribute.tag] = file;
    if (!known) VEC_PUSH(link->arena, merger->merged, attribute);
    else merge_number(merger, file, known, attribute.number);
  }
  if (!sound)
    diag_fatal(link->diag, "%s: the file is corrupt: its RISC-V attributes are malformed",
               file->name);
}

static const char *float_abi(uint32_t flags) {
  static const char *const names[] = {"soft-float", "single-float", "double-float", "quad-float"};
  return names[(flags & EF_RISCV_FLOAT_ABI) >> 1];
}

// Objects of data alone, as objcopy makes them, have no meaningful flags.
static bool has_code(const InputFile *file) {
  for (uint32_t i = 0; i < file->section_count; i++)
    if (file->sections[i] && section_is_code(file->sections[i]) && file->sections[i]->size)
      return true;
  return false;
}

static void merge_flags(Link *link) {
  const InputFile *first = NULL;
  FOR_EACH (const InputFile *file, link->files) {
    uint32_t flags = file->elf.header.flags;
    if (!first && !link->elf_flags) link->elf_flags = flags;
    if (!has_code(file)) continue;
    if (!first) {
      first = file;
      link->elf_flags = flags;
    }
    uint32_t known = first->elf.header.flags;
    if ((flags ^ known) & EF_RISCV_FLOAT_ABI)
      mismatch(link, "float ABI", first, float_abi(known), file, float_abi(flags));
    else if ((flags ^ known) & FLAG_RVE)
      mismatch(link, "base ABI", first, known & FLAG_RVE ? "RVE" : "RVI", file,
               flags & FLAG_RVE ? "RVE" : "RVI");
    link->elf_flags |= flags & ~(uint32_t)(EF_RISCV_FLOAT_ABI | FLAG_RVE);
  }
}

static int compare_tags(const void *a, const void *b) {
  return COMPARE(((const Attribute *)a)->tag, ((const Attribute *)b)->tag);
}

static bool has_extension(const Merger *merger, const char *name) {
  FOR_EACH (Extension extension, merger->extensions)
    if (text_equal(extension.name, name)) return true;
  return false;
}

// Other extensions take over the compressed forms of floating-point loads and stores.
static void note_floating_point(const Merger *merger) {
  Riscv *riscv = riscv_of(merger->link);
  uint32_t abi = merger->link->elf_flags & EF_RISCV_FLOAT_ABI;
  riscv->has_float = (abi || has_extension(merger, "f")) && !has_extension(merger, "zclsd");
  riscv->has_double = (abi >= EF_RISCV_FLOAT_ABI_DOUBLE || has_extension(merger, "d")) &&
                      !has_extension(merger, "zcmp") && !has_extension(merger, "zcmt");
}

void riscv_merge_abi(Link *link) {
  merge_flags(link);
  link->internal->elf.header.flags = link->elf_flags;
  Merger merger = {.link = link};
  Section *first = NULL; // carries the result, which keeps its place among the orphans
  FOR_EACH_SECTION (Section *section, link->sections) {
    if (section->type != SHT_RISCV_ATTRIBUTES_) continue;
    merge_attributes(&merger, section->file, section);
    if (first) section->live = false;
    else first = section;
  }
  note_floating_point(&merger);
  const Attribute *x3 = attributes_find(&merger.merged, X3_USAGE);
  riscv_of(link)->x3_is_gp = !x3 || x3->number <= X3_GLOBAL_POINTER;
  if (!first) return;
  Attribute *arch = attributes_find(&merger.merged, ARCH);
  if (arch) arch->text = arch_text(&merger);
  VEC_SORT(merger.merged, compare_tags);
  Bytes bytes = attributes_write(link->arena, &VENDOR, &merger.merged);
  first->data = bytes.data;
  first->size = (uint32_t)bytes.size;
  first->raw_relocs = (Bytes){0};
  first->keep = true;
}
