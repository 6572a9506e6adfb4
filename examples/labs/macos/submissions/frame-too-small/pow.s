    .text
    .globl _my_pow
    .p2align 2
_my_pow:
    cbz w1, 1f
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    str x19, [sp, #16]
    mov w19, w0
    sub w1, w1, #1
    bl _my_pow
    mul w0, w0, w19
    ldr x19, [sp, #16]
    ldp x29, x30, [sp], #16
    ret
1:  mov w0, #1
    ret
