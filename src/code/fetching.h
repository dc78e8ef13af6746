// Walks over decoded code that ask ahead for what their bodies will read. See fetching.h.
#pragma once

#include "code/code.h"
#include "model/link.h"

void fetch_codes_of_sections(const Program *program, const SectionList *list, size_t first);
// What `exit->code` leads to. The second is for `exit->target` and `exit->callee`.
void fetch_called_codes(const FunctionList *list, size_t first);
void fetch_callees(const FunctionList *list, size_t first);

// For a body that reads the Code of each section in a pattern.
#define FOR_EACH_PLACED(declaration, program, item)                                                \
  FOR_EACH_AS(declaration, (item)->sections,                                                       \
              (each_at % FETCH_BATCH                                                               \
                   ? (void)0                                                                       \
                   : fetch_codes_of_sections(program, &(item)->sections, each_at),                 \
               (item)->sections.items[each_at]))

// For a body that reads each function's exits. `fetch_batch` is one of the two above.
#define FOR_EACH_CALLER(declaration, list, fetch_batch)                                            \
  FOR_EACH_AS(declaration, list, FETCHING(fetch_batch, &(list), (list).items[each_at]))
