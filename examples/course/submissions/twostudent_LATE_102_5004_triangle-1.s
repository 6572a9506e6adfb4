    .text
    .globl main, triangle

// long triangle(long n)
triangle:
    mov x9, #0
1:  cbz x0, 2f
    add x9, x9, x0
    sub x0, x0, #1
    b 1b
2:  mov x0, x9
    ret

main:
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    adr x0, prompt
    bl printf
    adr x0, number
    adr x1, n
    bl scanf
    ldr x0, n
    bl triangle
    mov x1, x0
    adr x0, answer
    bl printf
    mov w0, #0
    ldp x29, x30, [sp], #16
    ret

    .data
n:      .quad 0
prompt: .asciz "How far? "
number: .asciz "%ld"
answer: .asciz "The sum is %ld\n"
