// On macOS a name that C sees begins with an underscore, and data is reached by its page and its offset in that page.
    .text
    .globl _main
    .p2align 2
_main:
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    adrp x0, greeting@PAGE
    add x0, x0, greeting@PAGEOFF
    bl _puts
    mov w0, #0
    ldp x29, x30, [sp], #16
    ret

    .data
greeting:
    .asciz "Hello, world!"
