// A program property is a claim, such as "every function keeps its return address on the shadow
// stack", or a need. The output makes a claim only if every object does, and has every object's
// needs. A property's number says which it is.
#include "model/properties.h"

#include "base/text.h"
#include "format/properties.h"

#define PROCESSOR_FEATURES 0xc0000000U

typedef enum Rule { RULE_UNKNOWN, RULE_COMMON_BITS, RULE_ANY_BITS, RULE_LARGEST, RULE_MARK } Rule;

typedef struct Merge {
  Link *link;
  uint32_t features;
  PropertyList all;
} Merge;

bool section_is_property_note(const Section *section) {
  return section->type == SHT_NOTE && text_equal(section->name, PROPERTY_SECTION);
}

static Rule rule_for(const Merge *merge, uint32_t type) {
  if (type == GNU_PROPERTY_STACK_SIZE) return RULE_LARGEST;
  if (type == GNU_PROPERTY_NO_COPY_ON_PROTECTED) return RULE_MARK;
  if ((type >= GNU_PROPERTY_UINT32_AND_LO && type <= GNU_PROPERTY_UINT32_AND_HI) ||
      (type == PROCESSOR_FEATURES && merge->features))
    return RULE_COMMON_BITS;
  return type >= GNU_PROPERTY_UINT32_OR_LO && type <= GNU_PROPERTY_UINT32_OR_HI ? RULE_ANY_BITS
                                                                                : RULE_UNKNOWN;
}

static Property *find_property(const PropertyList *list, uint32_t type) {
  FOR_EACH_REF (Property *property, *list)
    if (property->type == type) return property;
  return NULL;
}

static void add_property(const Merge *merge, PropertyList *list, Property added) {
  Property *known = find_property(list, added.type);
  if (!known) VEC_PUSH(merge->link->arena, *list, added);
  else if (rule_for(merge, added.type) == RULE_LARGEST)
    known->value = MAX(known->value, added.value);
  else known->value |= added.value;
}

static void read_note(const Merge *merge, const Section *note, PropertyList *own) {
  Link *link = merge->link;
  bool is_64bit = link->target->is_64bit;
  const uint32_t sizes[] = {[RULE_COMMON_BITS] = 4,
                            [RULE_ANY_BITS] = 4,
                            [RULE_LARGEST] = is_64bit ? 8 : 4,
                            [RULE_MARK] = 0};
  PropertyList listed = {0};
  bool is_sound = properties_read(link->arena, section_bytes(note), is_64bit, &listed);
  FOR_EACH (Property property, listed) {
    Rule rule = rule_for(merge, property.type);
    uint64_t known_bits = property.type == PROCESSOR_FEATURES ? merge->features : UINT64_MAX;
    if (rule == RULE_UNKNOWN || property.value & ~known_bits)
      diag_warning(link->diag, "%s: program property 0x%x %s unknown, and left out",
                   note->file->name, property.type, rule ? "has bits that are" : "is");
    if (rule == RULE_UNKNOWN) continue;
    is_sound &= property.size == sizes[rule];
    property.value &= known_bits;
    add_property(merge, own, property);
  }
  if (!is_sound)
    diag_fatal(link->diag, "%s: the file is corrupt: %s is malformed", note->file->name,
               note->name);
}

static void merge_file(Merge *merge, const PropertyList *own, bool is_first) {
  FOR_EACH_REF (Property *known, merge->all) {
    const Property *same = find_property(own, known->type);
    if (rule_for(merge, known->type) == RULE_COMMON_BITS) known->value &= same ? same->value : 0;
  }
  FOR_EACH (Property property, *own)
    if (is_first || rule_for(merge, property.type) != RULE_COMMON_BITS)
      add_property(merge, &merge->all, property);
}

static int compare_types(const void *a, const void *b) {
  return COMPARE(((const Property *)a)->type, ((const Property *)b)->type);
}

// The first note carries the result, which keeps its place among the orphans. But an incremental
// link has to be able to replace any object.
static void write_result(const Merge *merge, Section *first) {
  Link *link = merge->link;
  PropertyList kept = {0};
  FOR_EACH (Property property, merge->all)
    if (property.value || !property.size) VEC_PUSH(link->arena, kept, property);
  if (!kept.count) return;
  VEC_SORT(kept, compare_types);
  Bytes bytes = properties_write(link->arena, link->target->is_64bit, &kept);
  Section *note = link->options.incremental
                      ? link_add_section(link, first->name, SHT_NOTE, first->flags, 1)
                      : first;
  note->live = true;
  note->discarded = false;
  note->data = bytes.data;
  note->size = note->new_size = (uint32_t)bytes.size;
  note->alignment = link->target->is_64bit ? 8 : 4;
  note->raw_relocs = (Bytes){0};
}

void merge_properties(Link *link, uint32_t features) {
  Merge merge = {link, features, .all = {0}};
  PropertyList *by_file = NULL;
  Section *first = NULL;
  FOR_EACH_SECTION (Section *section, link->sections) {
    if (!section_is_property_note(section) || !section->live) continue;
    if (!first) {
      first = section;
      by_file = NEW_ARRAY(link->arena, PropertyList, link->files.count);
    }
    read_note(&merge, section, &by_file[section->file->id]);
    section->live = false;
    section->discarded = true;
  }
  if (!first) return;
  size_t merged = 0;
  FOR_EACH (const InputFile *file, link->files)
    if (file != link->internal && !file->is_ir && !file->just_symbols)
      merge_file(&merge, &by_file[file->id], !merged++);
  write_result(&merge, first);
}
