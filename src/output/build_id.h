#pragma once

#include "model/link.h"

// Zero if the style names no hash.
size_t build_id_hash_size(const char *style);
// Adds the note that --build-id asks for, or returns NULL.
Section *build_id_add(Link *link);
// Hashes the finished image, in which the note's value is still zero, into that value.
void build_id_fill(Link *link, const Section *note, uint8_t *image, size_t size);
