// Start-up code for QEMU's virt machine. It prints what main returns, in hexadecimal, and exits
// with status 0; after a trap that the program does not handle, with status 99.
#define FINISHER 0x100000

    .section .start, "ax"
    .globl _start
_start:
    .option push
    .option norelax
    la gp, __global_pointer$
    .option pop
    la sp, stack_top
    la t0, unexpected_trap
    csrw mtvec, t0
    li t0, 0x2000 // turns floating point on, where there is any
    csrs mstatus, t0
    call main

    addi sp, sp, -16
    sb zero, 8(sp)
    addi a1, sp, 8
1:  andi t0, a0, 15
    srli a0, a0, 4
    li t1, 10
    blt t0, t1, 2f
    addi t0, t0, 'a' - '0' - 10
2:  addi t0, t0, '0'
    addi a1, a1, -1
    sb t0, (a1)
    bne a1, sp, 1b
    li a0, 4 // SYS_WRITE0
    .balign 16
    .option push
    .option norvc
    slli zero, zero, 0x1f
    ebreak
    srai zero, zero, 7
    .option pop
    li t0, 0x5555
    j 3f

    .balign 4
    .globl unexpected_trap
unexpected_trap:
    li t0, 99 << 16 | 0x3333
3:  li t1, FINISHER
    sw t0, (t1)
4:  j 4b
