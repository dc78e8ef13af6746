#include "base/map.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct MapEntry {
  Key key;
  void *value;
} MapEntry;

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

static MapEntry *probe(const Map *map, Key key) {
  for (size_t at = key.hash;; at++) {
    MapEntry *entry = &map->entries[at & (map->capacity - 1)];
    if (!entry->key.bytes) return entry;
    if (entry->key.hash == key.hash && entry->key.size == key.size &&
        !memcmp(entry->key.bytes, key.bytes, key.size))
      return entry;
  }
}

void *map_get(const Map *map, Key key) { return map->count ? probe(map, key)->value : NULL; }

void map_reserve(Arena *arena, Map *map, size_t count) {
  if (count * 3 <= map->capacity * 2) return;
  Map old = *map;
  map->capacity = MAX(16, old.capacity * 2);
  while (count * 3 > map->capacity * 2) map->capacity *= 2;
  map->entries = NEW_ARRAY(arena, MapEntry, map->capacity);
  for (size_t i = 0; i < old.capacity; i++)
    if (old.entries[i].key.bytes) *probe(map, old.entries[i].key) = old.entries[i];
}

void **map_slot(Arena *arena, Map *map, Key key) {
  map_reserve(arena, map, map->count + 1);
  MapEntry *entry = probe(map, key);
  if (!entry->key.bytes) {
    entry->key = key;
    map->count++;
  }
  return &entry->value;
}
