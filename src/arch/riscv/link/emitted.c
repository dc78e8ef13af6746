// What -r and --emit-relocs need to know about RISC-V.
#include "arch/riscv/link/riscv.h"

uint32_t riscv_shortest_instruction(const Link *link) {
  return link->elf_flags & EF_RISCV_RVC ? 2 : 4;
}

uint32_t riscv_final_reloc_type(uint32_t type, Bytes code) {
  uint32_t word = (uint32_t)load_le(code.data, MIN(code.size, 4));
  switch (type) {
  case R_RISCV_CALL:
  case R_RISCV_CALL_PLT:
    if (code.size != 4) return code.size == 2 ? R_RISCV_RVC_JUMP : type;
    return is_jal(word) ? R_RISCV_JAL : R_RISCV_LO12_I;
  case R_RISCV_HI20: return code.size == 2 ? R_RISCV_RVC_LUI : type;
  case R_RISCV_LO12_I: return rs1_of(word) == GP ? R_RISCV_GPREL_I : type;
  case R_RISCV_LO12_S: return rs1_of(word) == GP ? R_RISCV_GPREL_S : type;
  // These name an auipc that is gone.
  case R_RISCV_PCREL_LO12_I:
  case R_RISCV_PCREL_LO12_S:
    return rs1_of(word) == GP || rs1_of(word) == ZERO ? R_RISCV_NONE : type;
  // No descriptor is left, but only code that loads a constant.
  default: return is_tls_descriptor(type) ? R_RISCV_NONE : type;
  }
}
