    .text
    .globl main
main:
    str x0, [sp, #-16]
    mov x23, #0
    ldr x0, [x23]
