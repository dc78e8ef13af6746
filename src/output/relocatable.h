#pragma once

#include "model/link.h"

// Lays the loaded inputs out for -r, and gives the object.
Bytes link_relocatable(Link *link);
