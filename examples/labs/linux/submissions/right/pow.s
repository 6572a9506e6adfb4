    .text
    .globl my_pow
    .p2align 2
my_pow:
    mov w2, #1
1:  cbz w1, 2f
    mul w2, w2, w0
    sub w1, w1, #1
    b 1b
2:  mov w0, w2
    ret
