// Two hand-written kernels, as codecs and libraries for neural networks have them.
    .arch armv8.6-a+sve2
    .text

// void blend(uint8_t* out, const uint8_t* first, const uint8_t* second, size_t size, unsigned weight)
    .globl blend
blend:
    mov x5, #0
    dup z4.b, w4
    mov z5.b, #64
    sub z5.b, z5.b, z4.b
    whilelo p0.b, x5, x3
1:  ld1b {z0.b}, p0/z, [x1, x5]
    ld1b {z1.b}, p0/z, [x2, x5]
    umullb z2.h, z0.b, z4.b
    umullt z3.h, z0.b, z4.b
    umlalb z2.h, z1.b, z5.b
    umlalt z3.h, z1.b, z5.b
    rshrnb z0.b, z2.h, #6
    rshrnt z0.b, z3.h, #6
    st1b {z0.b}, p0, [x0, x5]
    incb x5
    whilelo p0.b, x5, x3
    b.first 1b
    ret

// void multiply(int32_t out[16], const uint8_t* rows, const int8_t* columns, size_t size): four rows by four columns.
    .globl multiply
multiply:
    movi v16.4s, #0
    movi v17.4s, #0
    movi v18.4s, #0
    movi v19.4s, #0
1:  ldp q0, q1, [x1], #32
    ldp q2, q3, [x2], #32
    usmmla v16.4s, v0.16b, v2.16b
    usmmla v17.4s, v0.16b, v3.16b
    usmmla v18.4s, v1.16b, v2.16b
    usmmla v19.4s, v1.16b, v3.16b
    subs x3, x3, #32
    b.ne 1b
    st1 {v16.4s-v19.4s}, [x0]
    ret

    .section .note.GNU-stack, "", @progbits
