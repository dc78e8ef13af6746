#pragma once

#include "model/link.h"

// One whole link, from parsed arguments to the written files.
void run_passes(Link *link);
