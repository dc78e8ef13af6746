#pragma once

#include "incremental/state.h"

// Whether every index and offset in the tables is in range, and every list ends.
bool state_is_valid(const State *state);
