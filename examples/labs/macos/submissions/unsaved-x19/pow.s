    .text
    .globl _my_pow
    .p2align 2
_my_pow:
    mov w19, #1
1:  cbz w1, 2f
    mul w19, w19, w0
    sub w1, w1, #1
    b 1b
2:  mov w0, w19
    ret
