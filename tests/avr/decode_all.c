// Prints what the decoder makes of each 16-bit word, for comparison with objdump.
#include <inttypes.h>
#include <stdio.h>

#include "arch/avr/isa/instructions.h"

int main(int argc, char **argv) {
  (void)argv;
  for (uint32_t word = 0; word <= UINT16_MAX; word++) {
    uint8_t bytes[4] = {0};
    store16(bytes, word);
    Insn insn;
    if (avr_decode_instruction((Bytes){bytes, sizeof bytes}, argc > 1, &insn))
      printf("%" PRIu32 " %u %u %" PRIu64 " %" PRIu64 "\n", word, insn.size, insn.flow, insn.reads,
             insn.writes);
  }
  return 0;
}
