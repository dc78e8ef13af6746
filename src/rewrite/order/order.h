// The passes that choose the order of sections within a pattern of the script.
#pragma once

#include "analysis/analysis.h"

// order.c. The first starts afresh, and the second improves the present order.
void order_functions(Program *program);
void refine_order(Program *program);

void choose_neighbours(Program *program); // neighbours.c
void order_data(Program *program);        // order_data.c
