#include "driver/linker.h"

int main(int argc, char **argv) {
  static Arena arena; // never released, because exiting is faster
  return run_linker(&arena, stderr, argc, argv);
}
