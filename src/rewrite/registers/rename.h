// Trials of other registers for a function's webs, which can be undone.
#pragma once

#include "rewrite/registers/webs.h"

typedef struct Change {
  Web *web;
  uint8_t from;
} Change;

typedef struct Renamer {
  Arena *arena;
  Webs *webs;
  VEC(Change) changes;
  size_t trial_start; // among the changes
  int32_t trial_gain; // in the units of worth
  int32_t step;       // the penalty for each operand that keeps an instruction long
} Renamer;

void start_trial(Renamer *renamer, Webs *webs);
// Each returns false if the trial has failed. Granting moves other webs out of the way.
bool wish_for(Renamer *renamer, uint32_t web, unsigned reg);
bool grant_wishes(Renamer *renamer);
int32_t trial_cost(const Renamer *renamer); // in bytes
void undo_changes(Renamer *renamer, size_t kept);
