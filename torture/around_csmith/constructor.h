// Comes before a Csmith program and makes its main a constructor, so that any number link together.
#include <stdio.h>

int print_checksum(const char *format, ...);
#define printf print_checksum

__attribute__((constructor)) static int program(void);
#define main program
