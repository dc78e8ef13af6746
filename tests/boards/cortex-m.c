// Start-up code for QEMU's Cortex-M machines. Output and exit go through newlib's semihosting.
// A program replaces a handler by defining it. One that it leaves exits with status 99.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern char __data_start[], __data_end[], __data_source[], __bss_start[], __bss_end[], __stack[];
void __libc_init_array(void);
void initialise_monitor_handles(void);
int main(void);

// What -nostartfiles leaves out.
__attribute__((used)) void *__dso_handle;
__attribute__((used)) void _init(void) {}
__attribute__((used)) void _fini(void) {}

void Reset_Handler(void) {
#ifdef __ARM_FP
  volatile uint32_t *coprocessor_access = (uint32_t *)0xe000ed88;
  *coprocessor_access |= 0x00f00000;
  __asm__ volatile("dsb; isb");
#endif
  memcpy(__data_start, __data_source, (size_t)(__data_end - __data_start));
  memset(__bss_start, 0, (size_t)(__bss_end - __bss_start));
  initialise_monitor_handles();
  __libc_init_array();
  exit(main());
}

void Default_Handler(void) { _exit(99); }

#define REPLACEABLE __attribute__((weak, alias("Default_Handler")))
void NMI_Handler(void) REPLACEABLE;
void HardFault_Handler(void) REPLACEABLE;
void SVC_Handler(void) REPLACEABLE;
void PendSV_Handler(void) REPLACEABLE;
void SysTick_Handler(void) REPLACEABLE;

// The other faults are off after reset, and so arrive as HardFault.
__attribute__((section(".vectors"), used)) void (*const vectors[16])(void) = {
    [0] = (void (*)(void))__stack, [1] = Reset_Handler, [2] = NMI_Handler,
    [3] = HardFault_Handler,       [11] = SVC_Handler,  [14] = PendSV_Handler,
    [15] = SysTick_Handler,
};
