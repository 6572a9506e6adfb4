// long checksum(unsigned *words, long count, long rounds): a hand-written inner loop of loads, stores and arithmetic.
    .text
    .globl checksum
    .p2align 2
checksum:
    mov x3, #0
    cbz x2, 3f
1:  mov x4, #0
2:  ldr w5, [x0, x4, lsl #2]
    eor w5, w5, w3, ror #7
    add x3, x3, x5
    add w5, w5, w4
    str w5, [x0, x4, lsl #2]
    add x4, x4, #1
    cmp x4, x1
    b.lt 2b
    subs x2, x2, #1
    b.ne 1b
3:  mov x0, x3
    ret
