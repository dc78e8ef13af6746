// A classic AVR core on simavr, with plain memory in place of its peripherals.
//
// simavr reports accesses only to a debugger, so the link puts a function of this file in the place
// of the one that does that.
#include <err.h>
#include <simavr/sim_avr.h>
#include <string.h>

#include "arch/avr/isa/describe.h"
#include "machine.h"

enum { PORTS = 32, RAM_START = 0x400, RAM_SIZE = 0x8000, WATCH_WRITE = 1 << 2 };
enum { CODE_START = 0x8000, SLOT_SIZE = 8 };

static avr_t *avr;
static uint8_t pristine[RAM_SIZE];
static Outcome *current;
static bool has_complained;

// The bank that `elpm Z+` carries into counts as a register that is not followed.
static bool is_memory(uint64_t address) {
  return address >= PORTS && address < RAM_SIZE && (address < R_SPL || address > R_SREG) &&
         address != avr->rampz;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): --wrap decides the name
void __wrap_avr_gdb_handle_watchpoints(avr_t *machine, uint16_t address, int type) {
  (void)machine;
  if (is_memory(address)) note_touch(current, (Touch){address, type == WATCH_WRITE, 0});
}

static void write_port(avr_t *machine, avr_io_addr_t address, uint8_t value, void *context) {
  (void)context;
  machine->data[address] = value;
  __wrap_avr_gdb_handle_watchpoints(machine, address, WATCH_WRITE);
}

// simavr only logs an illegal instruction, and goes on.
static void note_complaint(avr_t *machine, int level, const char *format, va_list arguments) {
  (void)machine, (void)format, (void)arguments;
  has_complained |= level == LOG_ERROR;
}

static void describe(Bytes code, Operation *operation) {
  avr_describe(CORE_CLASSIC, (uint32_t)load_le(code.data, code.size), operation);
}

// simavr 1.6 lacks the XMEGA's own instructions, and needs peripherals for some others.
static bool declines(Bytes code, const Operation *operation) {
  uint16_t word = load16(code.data);
  bool is_des = (word & 0xff0f) == 0x940b, is_exchange = (word & 0xfe0c) == 0x9204;
  bool is_spm = operation->memory.space == SPACE_PROGRAM && operation_stores(operation);
  return is_des || is_exchange || is_spm || word == OP_SLEEP ||
         operation->transfer.kind == TRANSFER_TRAP;
}

static uint64_t place(Bytes code) {
  static unsigned turn;
  uint8_t *slot = avr->flash + CODE_START + (size_t)(turn++ % 2) * SLOT_SIZE;
  memset(slot, 0, SLOT_SIZE);
  memcpy(slot, code.data, code.size);
  return (uint64_t)(slot - avr->flash);
}

static void step(uint64_t pc, const State *state, Outcome *outcome) {
  avr_flashaddr_t avr_run_one(avr_t *);
  current = outcome;
  outcome->touch_count = 0;
  has_complained = false;
  for (unsigned i = 0; i < 32; i++) avr->data[i] = (uint8_t)state->registers[i];
  for (unsigned i = 0; i < 8; i++) avr->sreg[i] = (uint8_t)state->registers[32 + i];
  for (unsigned i = 0; i < 2; i++)
    avr->data[R_SPL + i] = (uint8_t)state->registers[REGISTER_SP + i];
  avr->pc = (avr_flashaddr_t)pc;
  avr->state = cpu_Running;
  avr->run_cycle_count = 0; // so that it runs only one
  outcome->next_pc = avr_run_one(avr);
  outcome->has_trapped = has_complained;
  for (unsigned i = 0; i < 32; i++) outcome->state.registers[i] = avr->data[i];
  for (unsigned i = 0; i < 8; i++) outcome->state.registers[32 + i] = avr->sreg[i] != 0;
  for (unsigned i = 0; i < 2; i++) outcome->state.registers[REGISTER_SP + i] = avr->data[R_SPL + i];
  for (Touch *touch = outcome->touches; touch < outcome->touches + outcome->touch_count; touch++)
    if (touch->is_store) {
      touch->value = avr->data[touch->address];
      avr->data[touch->address] = pristine[touch->address];
    }
  avr->data[avr->rampz] = pristine[avr->rampz];
}

static bool peek(AddressSpace space, uint64_t address, uint8_t *value) {
  if (space == SPACE_DATA && !is_memory(address)) return false;
  *value = space == SPACE_DATA ? pristine[address] : avr->flash[address];
  return true;
}

Machine open_machine(const char *name) {
  static const uint8_t COMPARISON[] = {0x23, 0x14}; // cp r2, r3
  avr_global_logger_set(note_complaint);
  if (!(avr = avr_make_mcu_by_name(name))) errx(1, "simavr lacks %s", name);
  avr->ramend = RAM_SIZE - 1;
  avr_init(avr);
  avr->gdb = (void *)avr; // it is only tested for NULL
  memset(avr->io, 0, sizeof avr->io);
  for (size_t i = 0; i < MAX_IOs; i++) avr->io[i].w.c = write_port;
  for (size_t i = 0; i < RAM_SIZE; i++) {
    pristine[i] = i == avr->rampz || i == avr->eind ? 0 : (uint8_t)random_bits();
    avr->flash[i] = (uint8_t)random_bits();
  }
  memcpy(avr->data, pristine, RAM_SIZE);
  return (Machine){8,
                   16,
                   REGISTER_SP,
                   .registers = UINT32_MAX | ALL_FLAGS | STACK_POINTER,
                   .flags = ALL_FLAGS,
                   .carry = FLAG_C,
                   .return_address_size = avr->address_size,
                   .code_unit = 2,
                   .data = {RAM_START, RAM_SIZE - RAM_START},
                   .landing = {0, 0x20000},
                   .comparison = {COMPARISON, sizeof COMPARISON},
                   .describe = describe,
                   .declines = declines,
                   .place = place,
                   .step = step,
                   .peek = peek};
}
