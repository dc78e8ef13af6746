// The size report as a JSON document. docs/reports.md describes it.
#pragma once

#include <jansson.h>

#include "report/account.h"
#include "report/savings.h"

#define REPORT_FORMAT "whittle-size-report"
// It rises when a field goes or changes its meaning, but not when one is added. read_baseline
// must go on reading every earlier version.
enum { REPORT_VERSION = 1 };

// The account has its parts. The caller releases the result.
json_t *report_as_json(Link *link, const char *output_path, const Account *account,
                       const Savings *savings, const LeftAlone *left_alone);
void put_json(Buffer *out, const json_t *value, size_t flags);
