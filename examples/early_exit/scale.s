// void scale(float *values, long count, float factor) multiplies each value. It goes wrong only for an odd count.
    .text
    .globl scale
    .p2align 2
scale:
    str d8, [sp, #-16]!
    dup v8.2s, v0.s[0]
1:  subs x1, x1, #2
    b.lt 2f
    ldr d1, [x0]
    fmul v1.2s, v1.2s, v8.2s
    str d1, [x0], #8
    b 1b
2:  tbnz x1, #0, 3f
    ldr d8, [sp], #16
    ret
3:  ldr s1, [x0]
    fmul s1, s1, s8
    str s1, [x0]
    add sp, sp, #16
    ret
