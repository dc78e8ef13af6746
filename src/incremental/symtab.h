// The image's own symbol table.
#pragma once

#include "incremental/update.h"

// The file's entries in the symbol table that was built last.
Range locals_of(const InputFile *file);
// Replaces the entries of the changed objects. The state has their symbols.
void update_symbol_table(Update *update);
