    .text
    .globl main, triangle

// long triangle(long n)
triangle:
    madd x0, x0, x0, x0
    lsr x0, x0, #1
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
prompt: .asciz "Enter a number: "
number: .asciz "%ld"
answer: .asciz "The sum is %ld\n"
