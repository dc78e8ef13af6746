// Runs single instructions on Unicorn, which has QEMU's processors.
//
// Instructions are put at ever new addresses, some of which are no multiple of four. A step
// ends when a second instruction is about to start, or cannot be fetched.
#include "unicorn.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

// The data starts at zero, so that small absolute addresses work too. The code lies so high
// that no branch wraps around to where a Cortex-M cannot run.
enum { DATA_SIZE = 0x10000, CODE_START = 0x2000000, CODE_SIZE = 0x40000, SLOT_SIZE = 14 };
enum { MARGIN = 0x2000, LANDING = 0x10000000, LANDING_SIZE = 0x100000 };

static struct {
  UnicornCore core;
  unsigned code_mark;
  uc_engine *cpu;
  uint8_t data[DATA_SIZE], pristine[DATA_SIZE], code[CODE_SIZE];
  uint64_t next_slot;
  // These belong to the current step.
  Outcome *outcome;
  bool has_started, has_ended;
} emulator;

static void check(uc_err error) {
  if (error) errx(1, "Unicorn: %s", uc_strerror(error));
}

static void end_at(uint64_t address) {
  if (!emulator.has_ended) emulator.outcome->next_pc = address;
  emulator.has_ended = true;
  uc_emu_stop(emulator.cpu);
}

static void on_instruction(uc_engine *cpu, uint64_t address, uint32_t size, void *context) {
  (void)cpu, (void)size, (void)context;
  if (emulator.has_started) end_at(address);
  emulator.has_started = true;
}

static bool on_missing_code(uc_engine *cpu, uc_mem_type type, uint64_t address, int size,
                            int64_t value, void *context) {
  (void)cpu, (void)type, (void)size, (void)value, (void)context;
  if (emulator.has_started) end_at(address);
  return false;
}

static void on_access(uc_engine *cpu, uc_mem_type type, uint64_t address, int size, int64_t value,
                      void *context) {
  (void)cpu, (void)context;
  bool is_store = type == UC_MEM_WRITE;
  for (int i = 0; i < size; i++)
    note_touch(emulator.outcome, (Touch){address + (uint64_t)i, is_store,
                                         is_store ? (uint8_t)((uint64_t)value >> 8 * i) : 0});
}

static uint64_t place(Bytes code) {
  emulator.next_slot = (emulator.next_slot + SLOT_SIZE) % (CODE_SIZE - 2 * MARGIN);
  uint64_t offset = MARGIN + emulator.next_slot, address = CODE_START + offset;
  for (size_t at = 0; at < SLOT_SIZE; at += 2)
    store16(emulator.code + offset + at, emulator.core.filler);
  memcpy(emulator.code + offset, code.data, code.size);
  check(uc_ctl_remove_cache(emulator.cpu, address, address + SLOT_SIZE));
  return address;
}

static void step(uint64_t pc, const State *state, Outcome *outcome) {
  emulator.outcome = outcome;
  emulator.has_started = emulator.has_ended = false;
  outcome->touch_count = 0;
  emulator.core.set_state(emulator.cpu, state);
  uc_emu_start(emulator.cpu, pc | emulator.code_mark, 0, 0, 0);
  outcome->has_trapped = !emulator.has_ended;
  emulator.core.get_state(emulator.cpu, &outcome->state);
  for (unsigned i = 0; i < outcome->touch_count; i++) {
    uint64_t address = outcome->touches[i].address;
    if (address < DATA_SIZE) emulator.data[address] = emulator.pristine[address];
  }
}

static bool peek(AddressSpace space, uint64_t address, uint8_t *value) {
  (void)space;
  if (address < DATA_SIZE) *value = emulator.data[address];
  else if (address - CODE_START < CODE_SIZE) *value = emulator.code[address - CODE_START];
  else return false;
  return true;
}

static void add_hook(int type, void *callback) {
  uc_hook hook;
  check(uc_hook_add(emulator.cpu, &hook, type, callback, NULL, 1, 0));
}

void run_on_unicorn(Machine *machine, UnicornCore core) {
  emulator.core = core;
  emulator.code_mark = machine->code_mark;
  // Any word of the data may be loaded as the address of code.
  for (size_t at = 0; at < DATA_SIZE; at += 4)
    store32(emulator.pristine + at, random_bits() | machine->code_mark);
  memcpy(emulator.data, emulator.pristine, DATA_SIZE);
  for (size_t at = 0; at < CODE_SIZE; at += 2) store16(emulator.code + at, core.filler);

  check(uc_open(core.arch, core.mode, &emulator.cpu));
  check(uc_ctl_set_cpu_model(emulator.cpu, core.model));
  check(uc_ctl_exits_enable(emulator.cpu)); // so that no address ends a run
  check(uc_mem_map_ptr(emulator.cpu, 0, DATA_SIZE, UC_PROT_READ | UC_PROT_WRITE, emulator.data));
  check(uc_mem_map_ptr(emulator.cpu, CODE_START, CODE_SIZE, UC_PROT_READ | UC_PROT_EXEC,
                       emulator.code));
  add_hook(UC_HOOK_CODE, on_instruction);
  add_hook(UC_HOOK_MEM_FETCH_INVALID, on_missing_code);
  add_hook(UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE, on_access);
  if (core.start) core.start(emulator.cpu);

  machine->data = (Range){0, DATA_SIZE};
  machine->landing = (Range){LANDING, LANDING_SIZE};
  machine->place = place;
  machine->step = step;
  machine->peek = peek;
}
