// forge IMAGE FROM TO: makes the state claim that the room in one output section is all of another,
// with a checksum to match.
#include "base/file.h"
#include "incremental/state.h"

static uint32_t output_named(const State *state, const char *name) {
  uint32_t index = 0;
  while (index < state->outputs.count && strcmp(state_output(state, index)->name, name) != 0)
    index++;
  return index;
}

int main(int argc, char **argv) {
  Arena arena = {0};
  Bytes file;
  State state;
  if (argc != 4 || !file_read(&arena, argv[1], &file)) return 1;
  uint8_t *image = arena_copy(&arena, file.data, file.size);
  if (state_open(&arena, image, file.size, &state)) return 1;
  uint32_t from = output_named(&state, argv[2]), to = output_named(&state, argv[3]);
  if (MAX(from, to) == state.outputs.count) return 1;
  FOR_EACH_REF (StoredPool *pool, state.pools) {
    if (pool->output != from) continue;
    pool->output = to;
    pool->offset = 0;
    pool->size = (uint32_t)state_output(&state, to)->header.size;
  }
  return !state_reseal(&arena, image, file.size) ||
         !file_write(&arena, argv[1], (Bytes){image, file.size}, true);
}
