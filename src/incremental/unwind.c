// Brings Arm's exception index up to date. The old table says how to unwind all unchanged code.
#include "format/exidx.h"
#include "incremental/slots.h"
#include "output/contents.h"

static const StoredPool *find_index(Update *update) {
  const StoredPool *found = NULL;
  FOR_EACH_REF (const StoredPool *pool, update->state.pools) {
    if (pool->kind != POOL_INDEX) continue;
    if (found) refuse(update, "the image has more than one exception index");
    found = pool;
  }
  return found;
}

static void forbid_unwinding(Arena *arena, ExidxRows *rows, uint64_t address, uint64_t size) {
  if (size)
    exidx_assign(arena, rows, (ExidxRow){(uint32_t)address, EXIDX_CANNOT_UNWIND, false},
                 (uint32_t)(address + size));
}

static void clear_vacated_code(Update *update, const Change *change, ExidxRows *rows) {
  const State *state = &update->state;
  const StoredFile *file = record_of(update, change);
  bool *stays = NEW_ARRAY(update->link->arena, bool, file->sections.count);
  if (change->input)
    FOR_EACH (const Section *section, update->recorder.sections[change->input->id]) {
      const StoredSection *old = slot_of(update, section)->old;
      if (old && is_laid_out(update, section) && section->address == old_address(update, old))
        stays[old - state_section(state, file, 0)] = true;
    }
  for (uint32_t i = 0; i < file->sections.count; i++) {
    const StoredSection *old = state_section(state, file, i);
    if (old->traits & SHF_EXECINSTR && old->output && !stays[i])
      forbid_unwinding(update->link->arena, rows, old_address(update, old), old->size);
  }
}

// The entries are relocated as if they stood at the start of the table.
static ExidxRows read_entries(Update *update, Section *index, uint32_t address) {
  Link *link = update->link;
  if (index->size % EXIDX_ROW_SIZE) refuse(update, "%s is malformed", index->name);
  section_place(index, address);
  uint8_t *bytes = arena_alloc(link->arena, index->size);
  write_section(link, index, bytes);
  ExidxRows entries = exidx_read(link->arena, (Bytes){bytes, index->size}, address);
  FOR_EACH_REF (const Reloc *reloc, index->relocs)
    if (symbol_is_dead(reloc->symbol) && link->target->reloc_types[reloc->type].size)
      refuse(update, "the script discards a part of the unwind tables of %s", index->file->name);
  return entries;
}

static void describe_code(Update *update, const Section *code, ExidxRows *rows, uint32_t address) {
  Link *link = update->link;
  uint32_t end = (uint32_t)(code->address + code->new_size), start = (uint32_t)code->address;
  bool is_described = false;
  FOR_EACH (Section *index, code->keeps) {
    if (!index->live || index->link_order != code || !is_exidx(link->target->machine, index->type))
      continue;
    ExidxRows entries = read_entries(update, index, address);
    FOR_EACH (ExidxRow row, entries) {
      if (row.address < start || row.address > end)
        refuse(update, "%s of %s is out of order", index->name, index->file->name);
      if (!is_described) forbid_unwinding(link->arena, rows, start, row.address - start);
      if (row.address < end) exidx_assign(link->arena, rows, row, end);
      start = row.address;
      is_described = true;
    }
  }
  if (!is_described) forbid_unwinding(link->arena, rows, code->address, code->new_size);
}

void update_exception_index(Update *update) {
  Link *link = update->link;
  const StoredPool *pool = find_index(update);
  FOR_EACH (const Section *section, link->sections)
    if (section->live && section->size && is_exidx(link->target->machine, section->type) &&
        (!pool || !section->link_order || !section_is_code(section->link_order)))
      refuse(update, "the image has no exception index for %s", section->file->name);
  if (!pool) return;
  uint8_t *table = state_output(&update->state, pool->output)->data + pool->offset;
  uint32_t address = (uint32_t)update->outputs[pool->output].address + pool->offset;
  ExidxRows rows = exidx_read(link->arena, (Bytes){table, pool->size}, address);
  FOR_EACH_REF (const Change *change, update->changes) clear_vacated_code(update, change, &rows);
  FOR_EACH (const Section *section, link->sections)
    if (is_laid_out(update, section) && section_is_code(section) && section->new_size &&
        section->file != link->internal)
      describe_code(update, section, &rows, address);
  if (!exidx_write(&rows, table, pool->size, address))
    refuse(update, "no room in the exception index");
}
