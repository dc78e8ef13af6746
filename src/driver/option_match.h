// Finds which options the words of a command line spell.
#pragma once

#include "driver/option_table.h"

typedef struct Argument {
  const Option *option; // NULL for an input file
  const char *name;     // as the table spells it
  const char *value;    // NULL if there is none
  bool negated;         // the --no- form of a switch
  const char *problem;  // what is wrong with a word that spells nothing
} Argument;

typedef VEC(Argument) ArgumentList;

ArgumentList match_options(Arena *arena, TextList words);
