// Asks for memory that will soon be read. Any address will do, even NULL.
#pragma once

static inline void fetch(const void *address) {
  __builtin_prefetch(address);
  __asm__ volatile(""); // or GCC drops calls to functions that do nothing else
}
