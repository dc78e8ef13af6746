// A place in the program that names an address within some code.
#pragma once

#include "model/reloc.h"

typedef enum AddressUser {
  // These give the address to the program.
  USER_TABLE,        // data such as compilers make, a switch's table included
  USER_CUSTOM_TABLE, // data in a section of the program's own choosing
  USER_CODE_DATA,    // other data among code, such as a literal
  USER_INSTRUCTION,
  USER_UNDECODED, // code that could not be decoded
  // These do not.
  USER_SYMBOL,      // the script or the command line
  USER_JUMP,        // a jump or call from decoded code to a decoded instruction
  USER_UNSEEN_JUMP, // any other jump or call
} AddressUser;

typedef struct AddressUse {
  Reloc ref;
  struct Insn *place; // the one that covers the address, or NULL
  AddressUser user;
} AddressUse;

static inline bool gives_out_address(const AddressUse *use) { return use->user <= USER_UNDECODED; }

// Whether it is a name that the assembler made up, and that the source did not give.
static inline bool is_assembler_label(const Symbol *symbol) {
  return symbol->type == STT_SECTION || is_temporary_name(symbol->name);
}
