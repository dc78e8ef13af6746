// Arm's exception index as a sorted list of rows, each of which holds up to the next (EHABI32).
#pragma once

#include "base/bytes.h"
#include "base/vec.h"

enum { EXIDX_ROW_SIZE = 8, EXIDX_CANNOT_UNWIND = 1 };

typedef struct ExidxRow {
  uint32_t address;
  uint32_t how; // the entry's second word, or the address in .ARM.extab that it points to
  bool points;
} ExidxRow;

typedef VEC(ExidxRow) ExidxRows;

bool is_exidx(uint16_t machine, uint32_t section_type);
ExidxRows exidx_read(Arena *arena, Bytes table, uint32_t address);
// Makes the row hold from its address up to `end`.
void exidx_assign(Arena *arena, ExidxRows *rows, ExidxRow row, uint32_t end);
// Leaves out rows that change nothing, and repeats the last to fill the table.
// False if they do not fit, or if an address is out of reach.
bool exidx_write(const ExidxRows *rows, uint8_t *table, size_t size, uint32_t address);
