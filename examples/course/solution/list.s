    .text
    .globl make_list, sum_list

// struct node *make_list(const long *values, long count)
make_list:
    stp x29, x30, [sp, #-48]!
    mov x29, sp
    stp x19, x20, [sp, #16]
    str x21, [sp, #32]
    mov x19, x0
    mov x20, x1
    mov x21, #0                 // the list so far
1:  cbz x20, 2f
    sub x20, x20, #1
    mov x0, #16
    bl malloc
    ldr x9, [x19, x20, lsl #3]
    stp x9, x21, [x0]
    mov x21, x0
    b 1b
2:  mov x0, x21
    ldr x21, [sp, #32]
    ldp x19, x20, [sp, #16]
    ldp x29, x30, [sp], #48
    ret

// long sum_list(const struct node *first)
sum_list:
    mov x9, #0
1:  cbz x0, 2f
    ldp x10, x0, [x0]
    add x9, x9, x10
    b 1b
2:  mov x0, x9
    ret
