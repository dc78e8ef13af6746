// Link-time optimization.
#pragma once

#include "input/loader.h"

bool is_bitcode(Bytes bytes);
// Bitcode, or an object of GCC's without machine code.
bool holds_only_ir(Bytes bytes);
// If the file holds a compiler's IR, gives it the symbol table that the plugin reports and no
// sections. Unless it is bitcode, its `elf` is open.
bool lto_claim(Loader *loader, InputFile *file, const ObjectSource *source);
// Once all inputs are loaded, replaces the claimed files with compiled ones.
void lto_compile(Loader *loader);
