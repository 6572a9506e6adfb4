    .macro  function name
    .globl  \name
    .p2align 2
\name:
    .endm

    // Loads a vector or one number, negates it with saturation, and stores it.
    .macro  negate_one whole, lanes, bytes
    ldr     \whole, [x1], #\bytes
    sqneg   \lanes, \lanes
    str     \whole, [x0], #\bytes
    .endm

    .text

function smooth_neon
    sub     x1, x1, x2              // the row above
1:  add     x5, x1, x2, lsl #1      // the row below
    mov     x6, #0
2:  ldr     d0, [x1, x6]
    ldr     d1, [x5, x6]
    urhadd  v0.8b, v0.8b, v1.8b
    str     d0, [x0, x6]
    add     x6, x6, #8
    cmp     w6, w3
    b.lt    2b
    add     x0, x0, x2
    add     x1, x1, x2
    subs    w4, w4, #1
    b.gt    1b
    ret

function negate_neon
1:  cmp     x2, #8
    b.lo    2f
    negate_one q0, v0.8h, 16
    sub     x2, x2, #8
    b       1b
2:  cbz     x2, 3f
    negate_one h0, h0, 2
    sub     x2, x2, #1
    b       2b
3:  ret

function same_tag_neon
    ldp     x2, x3, [x0]
    ldp     x4, x5, [x1]
    cmp     x2, x4
    ccmp    x3, x5, #0, eq
    cset    w0, eq
    ret
