#pragma once

#include "model/link.h"

// The relocatable ELF object of a partial link that is laid out.
Bytes build_object(Link *link);
