#pragma once

#include "model/link.h"

// The whole ELF executable. Relocations that do not fit are reported here.
Buffer build_image(Link *link);
