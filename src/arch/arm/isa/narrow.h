// The 16-bit instructions that can stand in for 32-bit ones, outside IT blocks.
#pragma once

#include "model/registers.h"

// Gives a 16-bit instruction that does the same as this 32-bit one, but may also set flags other
// than those that are `live`. Zero means that there is none.
uint32_t thumb_narrow_unless(uint32_t code, Registers live);
// As that, but only of the forms that set the very same flags. An assembler takes these by itself.
uint32_t thumb_narrow_exactly(uint32_t code);
