// Images without ELF's structure: raw binary, Intel HEX and Motorola S-records.
#pragma once

#include "model/link.h"

// Turns the finished ELF image into what --oformat or OUTPUT_FORMAT asks for, which may be itself.
Bytes convert_image(Link *link, Bytes elf, const char *output_path);
