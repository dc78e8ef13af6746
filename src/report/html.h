#pragma once

#include "report/json.h"

// One page that needs nothing else.
void put_page(Buffer *out, const json_t *report);
