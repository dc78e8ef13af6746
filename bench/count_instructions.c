// A QEMU plugin that counts the instructions that a program executes. Debian does not package the
// header of the plugin interface, so the few functions in use are declared here.
#include <inttypes.h>
#include <stdio.h>

typedef struct Block Block;
typedef struct Instruction Instruction;
enum { INLINE_ADD_U64 = 0 };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, Block *));
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void *), void *data);
size_t qemu_plugin_tb_n_insns(const Block *block);
Instruction *qemu_plugin_tb_get_insn(const Block *block, size_t index);
void qemu_plugin_register_vcpu_insn_exec_inline(Instruction *instruction, int operation,
                                                void *counter, uint64_t amount);

const int qemu_plugin_version = 1;

static uint64_t executed;

static void print_count(uint64_t id, void *data) {
  fprintf(stderr, "\nexecuted %" PRIu64 "\n", executed);
}

static void on_translation(uint64_t id, Block *block) {
  for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++)
    qemu_plugin_register_vcpu_insn_exec_inline(qemu_plugin_tb_get_insn(block, i), INLINE_ADD_U64,
                                               &executed, 1);
}

int qemu_plugin_install(uint64_t id, const void *machine, int argc, char **argv) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_atexit_cb(id, print_count, NULL);
  return 0;
}
