// The contents of SHF_COMPRESSED sections, and of the older .zdebug ones.
#pragma once

#include "format/elf.h"

// These replace the contents and return NULL, or return what is wrong.
const char *section_decompress(Arena *arena, bool is_64bit, Bytes *contents, uint64_t *alignment);
const char *zdebug_decompress(Arena *arena, Bytes *contents);
// The method is an ELFCOMPRESS_ value. The result is empty if it would be no smaller.
Bytes section_compress(Arena *arena, bool is_64bit, uint32_t method, Bytes contents,
                       uint64_t alignment);
