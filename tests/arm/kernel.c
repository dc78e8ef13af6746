// Three tasks that SysTick preempts and PendSV switches, written as small kernels are. Each checks
// its own arithmetic, which it does partly in RAM, so any register or flag that is lost shows.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define OPAQUE __attribute__((noipa))
#define IN_RAM __attribute__((noipa, section(".ramfunc")))
#define STEP(x, n) ((x) = ((x) ^ (n)) + ((x) << ((n) % 7 + 1)) + ((x) > (n)*0x1234567U))
#define WORK(x) (STEP(x, 100), STEP(x, 200), STEP(x, 30), STEP(x, 40))

enum { TASKS = 3, STACK_WORDS = 512, SWITCHES = 300, SAVED_BY_PENDSV = 9, PENDSVSET = 1 << 28 };

static uint32_t stacks[TASKS][STACK_WORDS] __attribute__((aligned(8))), *saved[TASKS];
static uint32_t expected[TASKS];
static volatile uint32_t rounds[TASKS], switches, ticks, noise;
static unsigned running;
__attribute__((used)) uint32_t **current = saved;

OPAQUE static uint32_t scale(uint32_t x) { return (uint32_t)((float)(x >> 12) * 1.5F) ^ x; }

#define MIXER(place, name, n)                                                                      \
  place static uint32_t name(uint32_t x, uint32_t (*next)(uint32_t)) {                             \
    WORK(x);                                                                                       \
    x = next(x + (n));                                                                             \
    WORK(x);                                                                                       \
    return scale(x) + (n);                                                                         \
  }
MIXER(OPAQUE, flash_a, 1)
MIXER(OPAQUE, flash_b, 2)
MIXER(IN_RAM, ram_a, 3)
MIXER(IN_RAM, ram_b, 4)

OPAQUE static uint32_t compute(uint32_t x) {
  for (int i = 0; i < 20; i++) x = flash_a(ram_a(flash_b(ram_b(x, scale), scale), scale), scale);
  return x;
}

static void task(unsigned number) {
  for (;;) {
    if (compute(number) != expected[number]) exit(1);
    rounds[number]++;
    if (switches < SWITCHES || !rounds[0] || !rounds[1] || !rounds[2]) continue;
    __asm__ volatile("cpsid i");
    puts(ticks ? "switched" : "no tick");
    exit(0);
  }
}

void SysTick_Handler(void) {
  noise = flash_a(ram_a(++ticks, scale), scale);
  REGISTER(0xe000ed04) = PENDSVSET;
}

__attribute__((used)) void choose_task(void) {
  switches++;
  running = running == TASKS - 1 ? 0 : running + 1;
  current = &saved[running];
}

#if __ARM_ARCH_ISA_THUMB == 1
#define SAVE                                                                                       \
  "subs r0, #36; str r0, [r2]; stm r0!, {r4-r7}; mov r3, r8; mov r4, r9; mov r5, r10\n"            \
  "mov r6, r11; mov r7, lr; stm r0!, {r3-r7}\n"
#define RESTORE                                                                                    \
  "adds r0, #16; ldm r0!, {r3-r7}; mov r8, r3; mov r9, r4; mov r10, r5; mov r11, r6\n"             \
  "mov lr, r7; msr psp, r0; subs r0, #36; ldm r0!, {r4-r7}; bx lr\n"
#else
#define SAVE "tst lr, #16; it eq; vstmdbeq r0!, {s16-s31}; stmdb r0!, {r4-r11, lr}; str r0, [r2]\n"
#define RESTORE                                                                                    \
  "ldm r0!, {r4-r11, lr}; tst lr, #16; it eq; vldmeq r0!, {s16-s31}; msr psp, r0; isb; bx lr\n"
#endif
#define LOAD_STACK "ldr r3, 1f; ldr r1, [r3]; ldr r0, [r1]\n"
#define LITERAL ".balign 16; 1: .word current"

__attribute__((naked)) void PendSV_Handler(void) {
  __asm__(".syntax unified; mrs r0, psp; ldr r3, 1f; ldr r2, [r3]\n" SAVE
          "cpsid i; bl choose_task; cpsie i\n" LOAD_STACK RESTORE LITERAL);
}

__attribute__((used)) void start_ticks(void) {
  REGISTER(0xe000ed20) = 0xffff0000; // PendSV and SysTick come last
  REGISTER(0xe000e014) = 2000;
  REGISTER(0xe000e010) = 7;
}

__attribute__((naked)) void SVC_Handler(void) {
  __asm__(".syntax unified; bl start_ticks\n" LOAD_STACK RESTORE LITERAL);
}

int main(void) {
  for (unsigned number = 0; number < TASKS; number++) {
    uint32_t *frame = &stacks[number][STACK_WORDS - 8];
    frame[0] = number;
    frame[6] = (uint32_t)task & ~1U;
    frame[7] = 1 << 24;     // Thumb state
    frame[-1] = 0xfffffffd; // back to thread mode, on the process stack
    saved[number] = frame - SAVED_BY_PENDSV;
    expected[number] = compute(number);
  }
  __asm__ volatile("svc 0" ::: "memory");
  return 2;
}
