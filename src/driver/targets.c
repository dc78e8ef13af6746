#include "driver/targets.h"

#include "arch/targets.h"
#include "base/text.h"

const Target *target_for_emulation(Link *link) {
  const char *name = link->options.emulation;
  if (!name) return NULL;
  if (starts_with(name, "elf32lriscv")) return &riscv32_target;
  if (starts_with(name, "elf64lriscv")) return &riscv64_target;
  if (text_equal(name, "armelf")) return &arm_target;
  if (starts_with(name, "avr")) return &avr_target;
  diag_fatal(
      link->diag,
      "unknown emulation `%s'; Whittle has elf32lriscv, elf64lriscv, armelf and the AVR ones",
      name);
}

const Target *target_for_object(const ElfHeader *header) {
  const Target *all[] = {&riscv32_target, &riscv64_target, &arm_target, &avr_target};
  for (size_t i = 0; i < COUNT_OF(all); i++)
    if (all[i]->machine == header->machine && all[i]->is_64bit == header->is_64bit) return all[i];
  return NULL;
}
