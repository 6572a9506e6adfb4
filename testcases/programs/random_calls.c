// Calls with random arguments, for the sandbox of `abide call` only.
enum { area_size = 1 << 14, count_of_arguments = 8 };
typedef long (*Function)(long, long, long, long, long, long, long, long);

static char area[area_size];
static unsigned long state;

static unsigned long next(void) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 24;
}

static long argument(void) {
    const long choices[] = {0,
                            -1,
                            1,
                            (long)(next() % 8),
                            (long)(next() % 5000),
                            (long)(1UL << next() % 64),
                            (long)(next() * state),
                            (long)area,
                            (long)area,
                            (long)(area + next() % area_size),
                            (long)"%s%n%5$*d/../x",
                            (long)next,
                            0x7fffffff,
                            -100};
    return choices[next() % (sizeof choices / sizeof choices[0])];
}

static void prepare(long* arguments) {
    for (int index = 0; index < 16; ++index) {
        ((long*)area)[index] = argument();
    }
    for (int index = 0; index < count_of_arguments; ++index) {
        arguments[index] = argument();
    }
}

#ifdef FUNCTIONS
// The build names every function of libSystem.
extern const Function FUNCTIONS[];

long random_calls(long which) {
    long values[count_of_arguments];
    state = (unsigned long)which;
    for (int round = 0; round < 20; ++round) {
        prepare(values);
        FUNCTIONS[which % COUNT](values[0], values[1], values[2], values[3], values[4], values[5], values[6],
                                 values[7]);
    }
    return 0;
}
#else
long random_calls(long seed) {
    enum { exit_thread = 93, exit_process = 94, return_from_signal = 139 };
    long values[count_of_arguments];
    state = (unsigned long)seed;
    for (int round = 0; round < 300; ++round) {
        prepare(values);
        const long number = (long)(next() % 300);
        register long x0 __asm__("x0") = values[0];
        register long x1 __asm__("x1") = values[1];
        register long x2 __asm__("x2") = values[2];
        register long x3 __asm__("x3") = values[3];
        register long x4 __asm__("x4") = values[4];
        register long x5 __asm__("x5") = values[5];
        register long x8 __asm__("x8") = number;
        if (number != exit_thread && number != exit_process && number != return_from_signal) {
            __asm__ volatile("svc #0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
        }
    }
    return 0;
}
#endif
