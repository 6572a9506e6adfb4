// A program with no C library. Only the low byte of the status counts, so it exits with 0x23, which is 35.
    .text
    .globl _start
    .p2align 2
_start:
    mov x0, #0x1723
    mov x8, #93         // exit
    svc #0
