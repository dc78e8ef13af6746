#pragma once

#include <stdint.h>

// One bit for each register or flag, as the target numbers them.
typedef uint64_t Registers;
#define ALL_REGISTERS UINT64_MAX

enum { NO_REGISTER = UINT8_MAX };
