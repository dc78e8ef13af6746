// What the machines that run on Unicorn share.
#pragma once

#include <unicorn/unicorn.h>

#include "machine.h"

typedef struct UnicornCore {
  uc_arch arch;
  uc_mode mode;
  int model;
  uint16_t
      filler; // an instruction that ends a block, so that little is translated past the one run
  void (*start)(uc_engine *cpu); // optional
  void (*set_state)(uc_engine *cpu, const State *state);
  void (*get_state)(uc_engine *cpu, State *state);
} UnicornCore;

// Sets the machine's ranges, `place`, `step` and `peek`. Its `code_mark` has to be set already.
void run_on_unicorn(Machine *machine, UnicornCore core);
