// cmocka, with the headers that it wants first, and an arena for each test.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/arena.h"

#define TEST(name)                                                                                 \
  static void name##_with(Arena *arena);                                                           \
  static void name(void **state) {                                                                 \
    (void)state;                                                                                   \
    Arena arena = {0};                                                                             \
    name##_with(&arena);                                                                           \
    arena_release(&arena);                                                                         \
  }                                                                                                \
  static void name##_with(__attribute__((unused)) Arena *arena)
