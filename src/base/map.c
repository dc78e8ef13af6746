#include "base/map.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/fetch.h"

typedef struct MapEntry {
  Key key;
  void *value;
} MapEntry;

// Probing touches only these, so a miss is cheap and growing moves little.
typedef struct MapSlot {
  uint32_t hash, entry; // from 1
} MapSlot;

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

static inline MapSlot *probe(const Map *map, Key key) {
  for (size_t at = key.hash;; at++) {
    MapSlot *slot = &map->slots[at & (2 * map->capacity - 1)];
    if (!slot->entry) return slot;
    if (slot->hash != key.hash) continue;
    const Key *known = &map->entries[slot->entry - 1].key;
    if (known->size == key.size && !memcmp(known->bytes, key.bytes, key.size)) return slot;
  }
}

void *map_get(const Map *map, Key key) {
  uint32_t entry = map->count ? probe(map, key)->entry : 0;
  return entry ? map->entries[entry - 1].value : NULL;
}

// The entry that probably has the key, or NULL.
static inline const MapEntry *likely_entry(const Map *map, Key key) {
  for (size_t at = key.hash;; at++) {
    const MapSlot *slot = &map->slots[at & (2 * map->capacity - 1)];
    if (!slot->entry) return NULL;
    if (slot->hash == key.hash) return &map->entries[slot->entry - 1];
  }
}

void map_fetch(const Map *map, const Key *keys, size_t count) {
  enum { FITS_IN_CACHE = 2048 };
  if (map->count < FITS_IN_CACHE) return;
  for (size_t i = 0; i < count; i++) fetch(&map->slots[keys[i].hash & (2 * map->capacity - 1)]);
  for (size_t i = 0; i < count; i++) {
    const MapEntry *entry = likely_entry(map, keys[i]);
    if (entry) fetch(entry);
  }
  for (size_t i = 0; i < count; i++) {
    const MapEntry *entry = likely_entry(map, keys[i]);
    if (!entry) continue;
    fetch(entry->key.bytes);
    fetch(entry->value);
  }
}

void map_reserve(Arena *arena, Map *map, size_t count) {
  if (count <= map->capacity) return;
  Map old = *map;
  map->capacity = MAX(8, old.capacity * 2);
  while (count > map->capacity) map->capacity *= 2;
  map->entries = arena_grow(arena, old.entries, old.capacity * sizeof(MapEntry),
                            map->capacity * sizeof(MapEntry));
  map->slots = NEW_ARRAY(arena, MapSlot, 2 * map->capacity);
  for (size_t i = 0, mask = 2 * map->capacity - 1; i < 2 * old.capacity; i++) {
    if (!old.slots[i].entry) continue;
    size_t at = old.slots[i].hash & mask;
    while (map->slots[at].entry) at = (at + 1) & mask;
    map->slots[at] = old.slots[i];
  }
  arena_recycle(arena, old.slots, 2 * old.capacity * sizeof(MapSlot));
}

void **map_slot(Arena *arena, Map *map, Key key) {
  if (map->count == map->capacity) map_reserve(arena, map, map->count + 1);
  MapSlot *slot = probe(map, key);
  if (!slot->entry) {
    map->entries[map->count++] = (MapEntry){key, NULL};
    *slot = (MapSlot){key.hash, (uint32_t)map->count};
  }
  return &map->entries[slot->entry - 1].value;
}
