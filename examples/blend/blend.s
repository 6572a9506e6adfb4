// blend, of dsp.h. Without the sxtw it passes most tests, and abide still finds the fault.
    .text
    .globl blend
    .p2align 2
blend:
    sxtw x3, w3
1:  mov x5, #0
2:  ldr d0, [x0, x5]
    ldr d1, [x2], #8
    urhadd v0.8b, v0.8b, v1.8b
    str d0, [x0, x5]
    add x5, x5, #8
    cmp x5, x3
    b.lt 2b
    add x0, x0, x1
    subs w4, w4, #1
    b.gt 1b
    ret
