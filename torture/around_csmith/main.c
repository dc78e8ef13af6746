#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

// Csmith prints its 32-bit checksum with %X, which would show only half of it on AVR.
int print_checksum(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  uint32_t checksum = va_arg(arguments, uint32_t);
  va_end(arguments);
  for (int shift = 28; shift >= 0; shift -= 4) putchar("0123456789abcdef"[checksum >> shift & 15]);
  return putchar('\n');
}

int main(void) { return 0; }
