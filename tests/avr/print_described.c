// Prints the description of each 16-bit word on one core, for comparison with objdump.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "arch/avr/isa/describe.h"

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  AvrCore core = !strcmp(argv[1], "reduced") ? CORE_REDUCED
                 : !strcmp(argv[1], "xmega") ? CORE_XMEGA
                                             : CORE_CLASSIC;
  for (uint32_t word = 0; word <= UINT16_MAX; word++) {
    Operation operation;
    avr_describe(core, word, &operation);
    Source base = operation.memory.base;
    if (operation.size)
      printf("%" PRIu32 " %u %u %" PRIu64 " %" PRIu64 " %" PRId32 "\n", word, operation.size,
             operation.transfer.kind, operation.reads, operation.writes,
             base.kind == SOURCE_IMMEDIATE ? base.immediate : -1);
  }
  return 0;
}
