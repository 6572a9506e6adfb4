// Correct routines in the styles that people write. scripts/misses breaks them.
    .text
    .p2align 2

// long sum_mapped(const long *values, int count, long (*map)(long))
    .globl sum_mapped
    .type sum_mapped, %function
sum_mapped:
    stp x29, x30, [sp, #-48]!
    mov x29, sp
    stp x19, x20, [sp, #16]
    stp x21, x22, [sp, #32]
    mov x19, x0
    add x20, x0, w1, sxtw #3
    mov x21, x2
    mov x22, #0
1:
    cmp x19, x20
    b.hs 2f
    ldr x0, [x19], #8
    blr x21
    add x22, x22, x0
    b 1b
2:
    mov x0, x22
    ldp x21, x22, [sp, #32]
    ldp x19, x20, [sp, #16]
    ldp x29, x30, [sp], #48
    ret
    .size sum_mapped, . - sum_mapped

// long count_byte(const char *text, unsigned char wanted), with one push for each pair
    .globl count_byte
    .type count_byte, %function
count_byte:
    stp x29, x30, [sp, #-16]!
    stp x23, x24, [sp, #-16]!
    uxtb w23, w1
    mov x24, #0
1:
    mov w1, w23
    bl strchr
    cbz x0, 2f
    add x0, x0, #1
    add x24, x24, #1
    b 1b
2:
    cmp w23, #0
    csel x0, x24, xzr, gt
    ldp x23, x24, [sp], #16
    ldp x29, x30, [sp], #16
    ret
    .size count_byte, . - count_byte

// double polynomial(const double *factors, int degree, double x): the sum of factors[n] * pow(x, n)
    .globl polynomial
    .type polynomial, %function
polynomial:
    stp x29, x30, [sp, #-48]!
    mov x29, sp
    stp d8, d9, [sp, #16]
    stp x27, x28, [sp, #32]
    mov x27, x0
    sxtw x28, w1
    fmov d8, d0
    movi d9, #0
1:
    fmov d0, d8
    scvtf d1, x28
    bl pow
    ldr d1, [x27, x28, lsl #3]
    fmadd d9, d0, d1, d9
    subs x28, x28, #1
    b.ge 1b
    fmov d0, d9
    ldp d8, d9, [sp, #16]
    ldp x27, x28, [sp, #32]
    ldp x29, x30, [sp], #48
    ret
    .size polynomial, . - polynomial

// long fibonacci(long n), with no frame pointer and an early way out
    .globl fibonacci
    .type fibonacci, %function
fibonacci:
    cmp x0, #2
    b.ge 1f
    ret
1:
    str x30, [sp, #-32]!
    str x25, [sp, #8]
    str x26, [sp, #16]
    mov x25, x0
    sub x0, x0, #1
    bl fibonacci
    mov x26, x0
    sub x0, x25, #2
    bl fibonacci
    add x0, x0, x26
    ldr x26, [sp, #16]
    ldr x25, [sp, #8]
    ldr x30, [sp], #32
    ret
    .size fibonacci, . - fibonacci

// void add_rows(unsigned char *row, const unsigned char *other): 32 bytes, in a leaf that borrows v10-v13
    .globl add_rows
    .type add_rows, %function
add_rows:
    stp d10, d11, [sp, #-32]!
    stp d12, d13, [sp, #16]
    ld1 {v10.16b, v11.16b}, [x0]
    ld1 {v12.16b, v13.16b}, [x1]
    add v10.16b, v10.16b, v12.16b
    add v11.16b, v11.16b, v13.16b
    st1 {v10.16b, v11.16b}, [x0]
    ldp d12, d13, [sp, #16]
    ldp d10, d11, [sp], #32
    ret
    .size add_rows, . - add_rows

    .section .note.GNU-stack, "", %progbits
