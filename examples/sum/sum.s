// long sum_to(long n): 1 + 2 + ... + n.
// It gives the right answer, and breaks the calling convention.
    .text
    .globl sum_to
    .p2align 2
sum_to:
    mov x19, #0
1:  cbz x0, 2f
    add x19, x19, x0
    sub x0, x0, #1
    b 1b
2:  mov x0, x19
    ret
