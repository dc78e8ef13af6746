#include "base/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct ArenaBlock {
  struct ArenaBlock *older, *newer;
} ArenaBlock;

// Large requests get a block of their own, so that vectors grow without leaving copies behind.
// Under AddressSanitizer every request does, so that overruns show.
#if defined(__SANITIZE_ADDRESS__) || defined(WHITTLE_FUZZING)
static const size_t OWN_BLOCK_SIZE = 0;
#else
static const size_t OWN_BLOCK_SIZE = 16 << 10;
#endif
enum { SHARED_BLOCK_SIZE = 256 << 10 };

static ArenaBlock *checked(ArenaBlock *block) {
  if (block) return block;
  fputs("ld.whittle: error: out of memory\n", stderr);
  exit(1);
}

static void *add_block(Arena *arena, size_t size) {
  ArenaBlock *block = checked(calloc(1, sizeof(ArenaBlock) + size));
  block->older = arena->blocks;
  if (block->older) block->older->newer = block;
  arena->blocks = block;
  return block + 1;
}

void *arena_alloc(Arena *arena, size_t size) {
  if (size >= OWN_BLOCK_SIZE) return add_block(arena, size);
  size = (size + 7) & ~(size_t)7;
  if (size >= arena->left) {
    arena->next = add_block(arena, SHARED_BLOCK_SIZE);
    arena->left = SHARED_BLOCK_SIZE;
  }
  arena->left -= size;
  arena->next += size;
  return arena->next - size;
}

void *arena_grow(Arena *arena, void *memory, size_t old_size, size_t new_size) {
  if (!memory) return arena_alloc(arena, new_size);
  if (old_size < OWN_BLOCK_SIZE) return memcpy(arena_alloc(arena, new_size), memory, old_size);
  ArenaBlock *block = checked(realloc((ArenaBlock *)memory - 1, sizeof(ArenaBlock) + new_size));
  if (block->older) block->older->newer = block;
  *(block->newer ? &block->newer->older : &arena->blocks) = block;
  return block + 1;
}

void *arena_copy(Arena *arena, const void *memory, size_t size) {
  void *copy = arena_alloc(arena, size);
  return size ? memcpy(copy, memory, size) : copy;
}

char *arena_text(Arena *arena, const char *text, size_t length) {
  return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *arena_vformat(Arena *arena, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
  va_end(again);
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

void arena_release(Arena *arena) {
  for (ArenaBlock *block = arena->blocks, *older; block; block = older) {
    older = block->older;
    free(block);
  }
  *arena = (Arena){0};
}
