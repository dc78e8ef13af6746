// What a full link and an update both note about their inputs.
#pragma once

#include "incremental/state.h"
#include "model/link.h"

// Fills in what the statement itself says. `taken` counts the input statements so far.
StoredInput describe_input(const Link *link, const Statement *input, size_t at, size_t *taken);
StoredFile new_file_record(State *state, FileKind kind, const char *name);
uint64_t hash_scripts(Link *link);
