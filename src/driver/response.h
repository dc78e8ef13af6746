// Turns the command line, its response files and the environment's options into words.
#pragma once

#include "model/link.h"

#define OPTIONS_VARIABLE "WHITTLE_OPTIONS"

enum { MAX_RESPONSE_DEPTH = 16, MAX_RESPONSE_FILES = 10000 };

// The arguments after the program's name, with each @file replaced by the words in that file.
// Each such file is added to Options.response_files.
TextList command_line_words(Link *link, int argc, char **argv);
// The same for OPTIONS_VARIABLE, which is quoted as a response file is.
TextList environment_words(Link *link);
// The contents of a text file that an option names, without a byte-order mark. `kind` is what
// messages call such a file.
char *read_text_file(Link *link, const char *path, const char *kind);
