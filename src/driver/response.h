#pragma once

#include "base/diag.h"
#include "base/vec.h"

enum { MAX_RESPONSE_DEPTH = 16, MAX_RESPONSE_FILES = 10000 };

// The arguments after the program's name, with each @file replaced by the words in that file.
// Adds the path of each such file to `files`.
TextList expand_response_files(Arena *arena, Diag *diag, int argc, char **argv, TextList *files);
