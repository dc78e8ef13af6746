// Reads lines of "HEX_CODE IN_IT_BLOCK", and prints what the decoder makes of each.
#include <stdio.h>
#include <stdlib.h>

#include "arch/arm/isa/decode.h"
#include "arch/arm/isa/thumb.h"

int main(void) {
  static const char *const names[] = {"unknown", "plain", "nop",  "system", "exception", "ldrex",
                                      "strex",   "it",    "trap", "branch", "cbz",       "call",
                                      "literal", "adr",   "blx",  "jump",   "return",    "table"};
  char line[64];
  while (fgets(line, sizeof line, stdin)) {
    char *rest;
    uint32_t code = (uint32_t)strtoul(line, &rest, 16);
    uint8_t bytes[4];
    thumb_store32(bytes, code > 0xffff ? code : code << 16);
    Thumb insn = thumb_decode((Bytes){bytes, sizeof bytes}, strtoul(rest, NULL, 10));
    printf("%s %u %u %u %d %d\n", names[insn.op], insn.size, insn.reads, insn.writes, insn.offset,
           insn.stack_change);
  }
}
