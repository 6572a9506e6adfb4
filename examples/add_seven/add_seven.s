// long add_seven(long n)
    .text
    .globl add_seven
    .p2align 2
add_seven:
    add x0, x0, #7
    ret
