// Compact relocations, which clang writes under -Wa,--crel.
#pragma once

#include "format/elf.h"

// Appends the table's entries as those of SHT_REL or SHT_RELA, and says which. False if the table
// is malformed.
bool crel_expand(Bytes table, bool is_64bit, Buffer *entries, bool *has_addends);
