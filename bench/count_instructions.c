// A QEMU plugin that counts the instructions that a program executes. Debian does not package the
// header of the plugin interface, so the few functions in use are declared here.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Block Block;
typedef struct Instruction Instruction;
enum { INLINE_ADD_U64 = 0, READS_NO_REGISTERS = 0 };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, Block *));
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void *), void *data);
size_t qemu_plugin_tb_n_insns(const Block *block);
Instruction *qemu_plugin_tb_get_insn(const Block *block, size_t index);
const void *qemu_plugin_insn_data(const Instruction *instruction);
void qemu_plugin_register_vcpu_insn_exec_inline(Instruction *instruction, int operation,
                                                void *counter, uint64_t amount);
void qemu_plugin_register_vcpu_insn_exec_cb(Instruction *instruction,
                                            void (*callback)(unsigned, void *), int flags,
                                            void *data);

const int qemu_plugin_version = 1;

static uint64_t executed;
static int is_avr;

static void print_count(uint64_t id, void *data) {
  fprintf(stderr, "\nexecuted %" PRIu64 "\n", executed);
}

// An AVR program cannot ask QEMU to exit. It ends by going to sleep.
static void on_sleep(unsigned cpu, void *data) {
  print_count(0, NULL);
  _Exit(0);
}

static void on_translation(uint64_t id, Block *block) {
  for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
    Instruction *instruction = qemu_plugin_tb_get_insn(block, i);
    qemu_plugin_register_vcpu_insn_exec_inline(instruction, INLINE_ADD_U64, &executed, 1);
    if (is_avr && !memcmp(qemu_plugin_insn_data(instruction), "\x88\x95", 2))
      qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_sleep, READS_NO_REGISTERS, NULL);
  }
}

// The description of the machine starts with the name of its architecture.
int qemu_plugin_install(uint64_t id, const char *const *machine, int argc, char **argv) {
  is_avr = !strcmp(*machine, "avr");
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_atexit_cb(id, print_count, NULL);
  return 0;
}
