// Estimates where code will be, so that the passes know which calls will have their short form.
#pragma once

#include "analysis/analysis.h"

// Lists new bodies in their patterns, and estimates all costs and addresses.
void estimate_layout(Program *program);
