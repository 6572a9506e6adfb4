// int my_pow(int base, int exp), by squaring. It keeps base and exp across a call, so it saves the registers it uses.
    .text
    .globl _my_pow
    .p2align 2
_my_pow:
    cmp w1, #0
    b.gt 1f
    mov w0, #1
    ret

1:  stp x29, x30, [sp, #-32]!
    mov x29, sp
    stp x19, x20, [sp, #16]
    mov w19, w0
    mov w20, w1
    lsr w1, w1, #1
    bl _my_pow
    mul w0, w0, w0
    tbz w20, #0, 2f
    mul w0, w0, w19
2:  ldp x19, x20, [sp, #16]
    ldp x29, x30, [sp], #32
    ret
