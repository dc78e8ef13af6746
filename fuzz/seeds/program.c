// A little of everything that the linker treats specially, with repeats for -Oz to share.
extern int missing(int), optional(void) __attribute__((weak));
volatile int port;
int table[4] = {1, 2, 3, 4}, tentative __attribute__((common));
const char *names[] = {"forward", "backward", "ward"};

#define STEP(n) (port = port * 3 + table[1], port ^= tentative, port += table[2], port = (n))
#define OWN __attribute__((noinline))

OWN int helper(int x) { return STEP(x), STEP(1), missing(x) + 0x12345; }
OWN int twin(int x) { return STEP(x), STEP(1), missing(x) + 0x12345; }
OWN int other(int x, int (*callback)(int)) { return STEP(2), x += callback(x), STEP(x); }

__attribute__((section(".ramfunc"), aligned(8))) int choose(int x) {
  switch (x) {
  case 0: return helper(7);
  case 1: return port + 1;
  case 2: return twin(port);
  case 3: return *names[port];
  case 4: return port << 2;
  case 5: return port = 9;
  case 6: return table[port];
  case 7: return -port;
  default: return optional ? optional() : 0;
  }
}

__attribute__((constructor)) static void prepare(void) {
  while (port--) STEP(3);
}

int main(void) { return choose(port) + other(1, twin); }
void _start(void) { main(); }
