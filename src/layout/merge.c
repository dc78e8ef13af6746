// Merges equal strings and constants, and strings that are the tail of another. A survivor stays
// in the input section where it first appears, which gives the addresses that GNU ld 2.40 does.
#include "base/buffer.h"
#include "layout/layout.h"

typedef struct Constant {
  const uint8_t *bytes;
  uint32_t size, alignment;
  Section *home;
  uint32_t home_offset;
  struct Constant *within; // the constant whose last bytes serve for this one
} Constant;

typedef VEC(Constant *) ConstantList;

// Sections merge if they go to one output section and have one form.
typedef struct Form {
  const OutputSection *output;
  uint64_t is_strings, entry_size, alignment;
} Form;

typedef struct Pool {
  Form form;
  SectionList sections;
  Map by_bytes;
  ConstantList constants; // in order of appearance
  ConstantList of_pieces; // for each piece of each section
} Pool;

static bool is_zero(const uint8_t *bytes, size_t size) {
  while (size && !bytes[size - 1]) size--;
  return !size;
}

static bool is_mergeable(const Section *section) {
  uint32_t unit = section->entry_size;
  if (!section->live || !(section->flags & SHF_MERGE) || section->flags & SHF_WRITE ||
      !section->data || !section->size || !unit || section->size % unit ||
      section->raw_relocs.size || section->edits.count)
    return false;
  if (section->flags & SHF_STRINGS)
    return is_power_of_two(unit) && is_zero(section->data + section->size - unit, unit);
  return unit % section->alignment == 0;
}

static Constant *intern(Arena *arena, Pool *pool, Section *section, uint32_t offset,
                        uint32_t size) {
  uint32_t alignment =
      (uint32_t)MIN(offset ? offset & -offset : section->alignment, section->alignment);
  void **slot = map_slot(arena, &pool->by_bytes, key_of(section->data + offset, size));
  Constant *known = *slot;
  if (known && known->alignment >= alignment) return known;
  Constant *constant = *slot = NEW(arena, Constant);
  *constant = (Constant){section->data + offset, size, alignment, .home = section};
  if (known) known->within = constant;
  VEC_PUSH(arena, pool->constants, constant);
  return constant;
}

static uint32_t string_size(const uint8_t *bytes, uint32_t unit) {
  if (unit == 1) return (uint32_t)strlen((const char *)bytes) + 1;
  uint32_t size = unit;
  while (!is_zero(bytes + size - unit, unit)) size += unit;
  return size;
}

static void split(Arena *arena, Pool *pool, Section *section) {
  uint32_t unit = section->entry_size;
  for (uint32_t offset = 0, size; offset < section->size; offset += size) {
    size = pool->form.is_strings ? string_size(section->data + offset, unit) : unit;
    // Padding may be an empty string too. The terminator before it serves for that.
    bool is_padding = pool->form.is_strings && size == unit && offset % section->alignment;
    Constant *constant =
        is_padding ? VEC_LAST(pool->of_pieces) : intern(arena, pool, section, offset, size);
    VEC_PUSH(arena, pool->of_pieces, constant);
    VEC_PUSH(arena, section->pieces, (Piece){offset, is_padding ? constant->size - unit : 0, NULL});
  }
}

static int compare_backwards(const void *left, const void *right) {
  const Constant *a = *(Constant *const *)left, *b = *(Constant *const *)right;
  for (uint32_t i = 1; i <= MIN(a->size, b->size); i++)
    if (a->bytes[a->size - i] != b->bytes[b->size - i])
      return a->bytes[a->size - i] - b->bytes[b->size - i];
  return COMPARE(a->size, b->size);
}

// An aligned string can only be the tail of one whose length leaves the same remainder.
static int compare_aligned_backwards(const void *left, const void *right) {
  const Constant *a = *(Constant *const *)left, *b = *(Constant *const *)right;
  int order = COMPARE(a->size % a->alignment, b->size % b->alignment);
  return order ? order : compare_backwards(left, right);
}

static void share_tails(Arena *arena, Pool *pool) {
  ConstantList sorted = {0};
  bool all_aligned = true;
  FOR_EACH (Constant *constant, pool->constants) {
    if (constant->within) continue;
    VEC_PUSH(arena, sorted, constant);
    all_aligned &= constant->alignment == pool->form.alignment;
  }
  VEC_SORT(sorted, all_aligned ? compare_aligned_backwards : compare_backwards);
  Constant *longer = NULL;
  for (size_t i = sorted.count; i--;) {
    Constant *tail = sorted.items[i];
    if (longer && longer->size > tail->size && longer->alignment >= tail->alignment &&
        (longer->size - tail->size) % tail->alignment == 0 &&
        !memcmp(longer->bytes + longer->size - tail->size, tail->bytes, tail->size))
      tail->within = longer;
    else longer = tail;
  }
}

static void lay_out_survivors(Arena *arena, Pool *pool) {
  size_t next = 0;
  bool all_padded = true;
  FOR_EACH (const Section *section, pool->sections)
    all_padded &= section->size % section->alignment == 0;
  FOR_EACH (Section *section, pool->sections) {
    Buffer bytes = {.arena = arena};
    for (; next < pool->constants.count && pool->constants.items[next]->home == section; next++) {
      Constant *constant = pool->constants.items[next];
      if (constant->within) continue;
      put_zeros(&bytes, align_up(bytes.size, constant->alignment) - bytes.size);
      constant->home_offset = (uint32_t)bytes.size;
      put_bytes(&bytes, constant->bytes, constant->size);
    }
    // Inputs that were all padded to their alignment leave what follows them aligned.
    if (all_padded && section == VEC_LAST(pool->constants)->home)
      put_zeros(&bytes, align_up(bytes.size, section->alignment) - bytes.size);
    section->merged_data = bytes.data;
    section->new_size = (uint32_t)bytes.size;
  }
}

static void merge_pool(Arena *arena, Pool *pool) {
  FOR_EACH (Section *section, pool->sections) split(arena, pool, section);
  if (pool->form.is_strings && output_is_allocated(pool->form.output)) share_tails(arena, pool);
  lay_out_survivors(arena, pool);
  size_t next = 0;
  FOR_EACH (Section *section, pool->sections) {
    FOR_EACH_REF (Piece *piece, section->pieces) {
      const Constant *own = pool->of_pieces.items[next++], *survivor = own;
      while (survivor->within) survivor = survivor->within;
      piece->home = survivor->home;
      piece->home_offset += survivor->home_offset + survivor->size - own->size;
    }
    if (!section->new_size) section->alignment = 1;
  }
}

void merge_constants(Link *link) {
  Arena *arena = link->arena;
  Map by_form = {0};
  VEC(Pool *) pools = {0};
  FOR_EACH (Section *section, link->sections) {
    if (!is_mergeable(section)) continue;
    Form form = {section->output, section->flags & SHF_STRINGS, section->entry_size,
                 section->alignment};
    Pool *pool = map_get(&by_form, key_of(&form, sizeof form));
    if (!pool) {
      pool = NEW(arena, Pool);
      pool->form = form;
      *map_slot(arena, &by_form, key_of(&pool->form, sizeof form)) = pool;
      VEC_PUSH(arena, pools, pool);
    }
    VEC_PUSH(arena, pool->sections, section);
  }
  FOR_EACH (Pool *pool, pools) merge_pool(arena, pool);
}
