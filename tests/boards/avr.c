// Standard output on UART0. On exit it prints "[exit N]" and sleeps with interrupts off, which
// ends simavr.
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <stdio.h>

static int send(char byte, FILE *unused) {
  (void)unused;
  while (!(UCSR0A & _BV(UDRE0))) continue;
  UDR0 = byte;
  return 0;
}

static FILE console = FDEV_SETUP_STREAM(send, NULL, _FDEV_SETUP_WRITE);

__attribute__((used)) void board_start(void) {
  UCSR0B |= _BV(TXEN0);
  stdout = stderr = &console;
}

__attribute__((used)) void board_stop(void) {
  char line[] = "[exit 000]\n";
  for (uint8_t status = GPIOR2, at = 8; status; status /= 10) line[at--] += status % 10;
  for (const char *at = line; *at; at++) send(*at, NULL);
  cli();
  sleep_enable();
  sleep_cpu();
}

// Constructors run in .init6 and destructors in .fini6. GPIOR2 keeps the status across the latter.
__asm__(".section .init5, \"ax\"\n call board_start\n"
        ".section .fini8, \"ax\"\n out 0x2b, r24\n"
        ".section .fini1, \"ax\"\n call board_stop\n"
        ".text\n");
