// Finds which options the words of a command line spell.
#pragma once

#include "driver/option_table.h"

typedef struct Argument {
  const Option *option; // NULL for an input file
  const char *name;     // as the table spells it
  const char *value;    // NULL if there is none
  bool negated;         // the --no- form of a switch
} Argument;

typedef VEC(Argument) ArgumentList;

// Reports the words that spell nothing, and leaves them out.
ArgumentList match_options(Arena *arena, Diag *diag, TextList words);
