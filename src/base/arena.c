#include "base/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/pages.h"

// Under AddressSanitizer each request is a heap block, so that overruns and stale pointers show.
#if defined(__SANITIZE_ADDRESS__) || defined(WHITTLE_FUZZING)
#include <sanitizer/asan_interface.h>
static const bool CHECKED = true;
#else
#define ASAN_POISON_MEMORY_REGION(memory, size)
static const bool CHECKED = false;
#endif

enum {
  LARGE = 8 << 10,       // smaller requests are cut from a slice
  SLICE_SIZE = 32 << 10, // the most that is set aside for them at once
  HEAP_LIMIT = 96 << 10, // an arena that stays below this does not repay a huge page
};

typedef struct ArenaBlock {
  struct ArenaBlock *older;
  size_t mapped_size; // zero on the heap
} ArenaBlock;

// What a large vector has grown out of. It is cut into slices, from its end.
typedef struct ArenaSpare {
  struct ArenaSpare *older;
  size_t size;
} ArenaSpare;

static void *add_block(Arena *arena, size_t size, size_t mapped_size) {
  ArenaBlock *block = mapped_size ? pages_map(mapped_size) : calloc(1, sizeof *block + size);
  if (!block) {
    fputs("ld.whittle: error: out of memory\n", stderr);
    exit(1);
  }
  *block = (ArenaBlock){arena->blocks, mapped_size};
  arena->blocks = block;
  return block + 1;
}

static void *cut(ArenaSpan *span, size_t size) {
  span->left -= size;
  span->next += size;
  return span->next - size;
}

static void *alloc_large(Arena *arena, size_t size) {
  if (size <= arena->mapping.left) return cut(&arena->mapping, size);
  if (arena->heap_size + size <= HEAP_LIMIT) {
    arena->heap_size += size;
    return add_block(arena, size, 0);
  }
  size_t mapped_size = MAX(align_up(sizeof(ArenaBlock) + size, HUGE_PAGE_SIZE), USUAL_MAPPING_SIZE);
  ArenaSpan fresh = {add_block(arena, size, mapped_size), mapped_size - sizeof(ArenaBlock)};
  void *memory = cut(&fresh, size);
  if (fresh.left > arena->mapping.left) arena->mapping = fresh;
  return memory;
}

static ArenaSpan next_slice(Arena *arena) {
  ArenaSpare *spare = arena->spares;
  if (!spare) {
    size_t size = arena->blocks ? SLICE_SIZE : LARGE;
    return (ArenaSpan){alloc_large(arena, size), size};
  }
  size_t size = spare->size < SLICE_SIZE + LARGE ? spare->size : SLICE_SIZE;
  spare->size -= size;
  if (!spare->size) arena->spares = spare->older;
  return (ArenaSpan){memset((char *)spare + spare->size, 0, size), size};
}

void *arena_alloc(Arena *arena, size_t size) {
  if (CHECKED) return add_block(arena, size, 0);
  size = align_up(size, 8);
  if (size >= LARGE) return alloc_large(arena, size);
  if (size >= arena->slice.left) arena->slice = next_slice(arena);
  return cut(&arena->slice, size);
}

void *arena_grow(Arena *arena, void *memory, size_t old_size, size_t new_size) {
  if (!memory) return arena_alloc(arena, new_size);
  size_t taken = align_up(old_size, 8), added = align_up(new_size, 8) - taken;
  ArenaSpan *span = taken < LARGE ? &arena->slice : &arena->mapping;
  if ((char *)memory + taken == span->next && added <= span->left) {
    cut(span, added);
    return memory;
  }
  void *moved = memcpy(arena_alloc(arena, new_size), memory, old_size);
  arena_recycle(arena, memory, old_size);
  return moved;
}

void arena_recycle(Arena *arena, void *memory, size_t size) {
  ASAN_POISON_MEMORY_REGION(memory, size);
  if (CHECKED || size < LARGE) return;
  *(ArenaSpare *)memory = (ArenaSpare){arena->spares, align_up(size, 8)};
  arena->spares = memory;
}

void *arena_copy(Arena *arena, const void *memory, size_t size) {
  void *copy = arena_alloc(arena, size);
  return size ? memcpy(copy, memory, size) : copy;
}

char *arena_text(Arena *arena, const char *text, size_t length) {
  return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *arena_vformat(Arena *arena, const char *format, va_list arguments) {
  char usual[256];
  va_list again;
  va_copy(again, arguments);
  size_t size = (size_t)vsnprintf(usual, sizeof usual, format, again) + 1;
  va_end(again);
  if (size <= sizeof usual) return arena_copy(arena, usual, size);
  char *text = arena_alloc(arena, size);
  vsnprintf(text, size, format, arguments);
  return text;
}

char *arena_format(Arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = arena_vformat(arena, format, arguments);
  va_end(arguments);
  return text;
}

void arena_adopt(Arena *arena, Arena *other) {
  ArenaBlock **end = &other->blocks;
  while (*end) end = &(*end)->older;
  *end = arena->blocks;
  arena->blocks = other->blocks;
  *other = (Arena){0};
}

void arena_release(Arena *arena) {
  for (ArenaBlock *block = arena->blocks, *older; block; block = older) {
    older = block->older;
    char *start = (char *)block, *end = start + block->mapped_size;
    bool is_current = arena->mapping.left && arena->mapping.next + arena->mapping.left == end;
    if (!block->mapped_size) free(block);
    else
      pages_unmap(block, block->mapped_size,
                  (size_t)((is_current ? arena->mapping.next : end) - start));
  }
  *arena = (Arena){0};
}
