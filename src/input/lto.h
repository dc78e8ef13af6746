// Link-time optimization.
#pragma once

#include "input/loader.h"
#include "input/plugin_host.h"

typedef struct Lto {
  PluginHost *host;
  VEC(IrFile *) claimed;
  size_t first_archive; // in Loader.searched, of those that follow the first claimed file
  bool compiled;
  Map needed;        // symbols that something outside the IR names
  Map overridden;    // symbols that a script defines regardless
  Map with_siblings; // see member_position
} Lto;

bool is_bitcode(Bytes bytes);
// Bitcode, or an object of GCC's without machine code.
bool holds_only_ir(Bytes bytes);
// If the file holds a compiler's IR, gives it the symbol table that the plugin reports and no
// sections. Unless it is bitcode, its `elf` is open.
bool lto_claim(Loader *loader, InputFile *file, const ObjectSource *source);
// Once all inputs are loaded, replaces the claimed files with compiled ones.
void lto_compile(Loader *loader);
