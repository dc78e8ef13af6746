// The global offset table, for -fPIC code and for thread-local variables of other files.
// Every address is known, so the linker fills it in.
#include "arch/arm/link/arm.h"

typedef enum SlotKind {
  SLOT_NONE,
  SLOT_ADDRESS,
  SLOT_THREAD_OFFSET,
  SLOT_MODULE_AND_OFFSET, // two words, for __tls_get_addr
  SLOT_MODULE,
} SlotKind;

typedef struct SlotKey {
  const Symbol *symbol;
  uintptr_t kind;
} SlotKey;

typedef struct Slot {
  SlotKey key;
  uint32_t offset;
} Slot;

typedef struct Got {
  Section *section;
  Map by_key;
  VEC(Slot *) slots;
} Got;

static SlotKind slot_kind(const Link *link, uint32_t type) {
  switch (arm_actual_type(link, type)) {
  case R_ARM_GOT_BREL:
  case R_ARM_GOT_PREL: return SLOT_ADDRESS;
  case R_ARM_TLS_IE32: return SLOT_THREAD_OFFSET;
  case R_ARM_TLS_GD32: return SLOT_MODULE_AND_OFFSET;
  case R_ARM_TLS_LDM32: return SLOT_MODULE;
  default: return SLOT_NONE;
  }
}

static SlotKey slot_key(const Link *link, const Reloc *reloc) {
  SlotKind kind = slot_kind(link, reloc->type);
  return (SlotKey){kind == SLOT_MODULE ? NULL : reloc->symbol, kind};
}

// The thread pointer addresses a control block of two words, which the variables follow.
uint64_t arm_thread_offset(const Link *link, uint64_t address) {
  return address - link->tls_address + MAX(8, link->tls_alignment);
}

static void write_got(Link *link, Section *section, uint8_t *contents) {
  (void)section;
  FOR_EACH (const Slot *slot, arm_state(link)->got->slots) {
    const Symbol *symbol = slot->key.symbol;
    uint8_t *place = contents + slot->offset;
    uint64_t address = symbol ? symbol_address(symbol) | symbol->thumb : link->tls_address;
    switch (slot->key.kind) {
    case SLOT_ADDRESS: store32(place, address); break;
    case SLOT_THREAD_OFFSET: store32(place, arm_thread_offset(link, address)); break;
    default: store64(place, 1 | (address - link->tls_address) << 32); // the only module is 1
    }
  }
}

static bool section_uses_got(const Link *link, const Section *section) {
  bool has_addend = section->raw_relocs_have_addends;
  size_t size = elf_reloc_size(false, has_addend);
  for (size_t at = 0; at + size <= section->raw_relocs.size; at += size) {
    uint32_t type = elf_reloc(section->raw_relocs.data + at, false, has_addend).type;
    if (slot_kind(link, type) || type == R_ARM_BASE_PREL || type == R_ARM_GOTOFF32) return true;
  }
  return false;
}

void arm_add_got(Link *link) {
  Symbol *origin = symbol_find(link, "_GLOBAL_OFFSET_TABLE_");
  bool needed = origin;
  FOR_EACH_SECTION (const Section *section, link->sections)
    needed = needed ||
             (section->live && section_is_allocated(section) && section_uses_got(link, section));
  if (!needed) return;
  Got *got = arm_state(link)->got = NEW(link->arena, Got);
  got->section = link_add_section(link, ".got", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE, 4);
  got->section->finish = write_got;
  if (!origin || symbol_is_defined(origin)) return;
  origin->state = SYMBOL_DEFINED;
  origin->file = link->internal;
  origin->section = got->section;
  origin->type = STT_OBJECT;
  origin->other = STV_HIDDEN;
}

static void add_slot(Link *link, Got *got, SlotKey key) {
  if (key.kind == SLOT_NONE || map_get(&got->by_key, key_of(&key, sizeof key))) return;
  Slot *slot = NEW(link->arena, Slot);
  *slot = (Slot){key, got->section->size};
  got->section->size += key.kind >= SLOT_MODULE_AND_OFFSET ? 8 : 4;
  *map_slot(link->arena, &got->by_key, key_of(&slot->key, sizeof key)) = slot;
  VEC_PUSH(link->arena, got->slots, slot);
}

void arm_fill_got(Link *link) {
  Got *got = arm_state(link)->got;
  if (!got) return;
  FOR_EACH_SECTION (const Section *section, link->sections)
    if (section->live && section_is_allocated(section))
      FOR_EACH_REF (const Reloc *reloc, section->relocs) add_slot(link, got, slot_key(link, reloc));
}

uint64_t arm_got_address(const Link *link) {
  const Got *got = arm_state(link)->got;
  return got ? got->section->address : 0;
}

uint64_t arm_got_slot_address(const Fixup *fixup) {
  const Got *got = arm_state(fixup->link)->got;
  SlotKey key = slot_key(fixup->link, fixup->reloc);
  const Slot *slot = got ? map_get(&got->by_key, key_of(&key, sizeof key)) : NULL;
  if (slot && got->section->live)
    return got->section->address + slot->offset + fixup->reloc->addend;
  fixup_error(fixup, slot ? "needs the .got section, which the script discards"
                          : "cannot be used in a section that is not loaded");
  return 0;
}
