// long add_seven(long n)
    .text
    .globl _add_seven
    .p2align 2
_add_seven:
    add x0, x0, #7
    ret
