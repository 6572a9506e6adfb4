    .text
    .globl f
f:  str w0, [x1]
    add w23, w0, w0
    mov w0, w23
    ret
