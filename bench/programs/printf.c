// The smallest useful program: formatted output and little else.
#include <stdio.h>

static volatile int millivolts[] = {3300, 1812, -47};

int main(void) {
  for (unsigned channel = 0; channel < sizeof millivolts / sizeof *millivolts; channel++)
    printf("adc%u: %6d mV  %#06x  %.3f V\n", channel, millivolts[channel],
           millivolts[channel] & 0xfff, millivolts[channel] / 1000.0);
  return 0;
}
