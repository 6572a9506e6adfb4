// Only the low byte of the status counts, so this exits with 0x23, which is 35.
    .text
    .globl _main
    .p2align 2
_main:
    mov w0, #0x1723
    bl _exit
