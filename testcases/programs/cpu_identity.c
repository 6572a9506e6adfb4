// Prints what the CPU says of itself, as far as abide and QEMU both have it.
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

/// No group of four bits is shown to be higher than it is in `most`.
static void show_fields(const char* name, unsigned long value, unsigned long most) {
    printf("%s ", name);
    for (int shift = 60; shift >= 0; shift -= 4) {
        const unsigned long field = value >> shift & 15;
        const unsigned long limit = most >> shift & 15;
        printf("%lx", field < limit ? field : limit);
    }
    puts("");
}

#define READ(name)                                                                                                     \
    ({                                                                                                                 \
        unsigned long value;                                                                                           \
        __asm__("mrs %0, " #name : "=r"(value));                                                                       \
        value;                                                                                                         \
    })

int main(void) {
    // QEMU leaves SSBS, DGH and WFxT out of the capabilities, and BF16 out of its Neoverse V1.
    const int is_v1 = (READ(midr_el1) >> 4 & 0xfff) == 0xd40;
    printf("HWCAP %lx\n", getauxval(AT_HWCAP) & 0xefffffff);
    printf("HWCAP2 %lx\n", getauxval(AT_HWCAP2) & (is_v1 ? 0x80400033fff : 0x80400037fff));
    printf("MIDR %lx, MPIDR %lx\n", READ(midr_el1), READ(mpidr_el1));
    show_fields("PFR0", READ(id_aa64pfr0_el1), ~0UL);
    show_fields("PFR1", READ(id_aa64pfr1_el1), 0xff);
    show_fields("ZFR0", READ(s3_0_c0_c4_4), 0x0110110100110021);
    show_fields("DFR0", READ(id_aa64dfr0_el1), ~0UL);
    show_fields("ISAR0", READ(id_aa64isar0_el1), 0x1021111110212120);
    show_fields("ISAR1", READ(id_aa64isar1_el1), is_v1 ? 0x0011001110211502 : 0x0011101110211502);
    show_fields("ISAR2", READ(s3_0_c0_c6_2), 0x0010000000010002);
    show_fields("MMFR0", READ(id_aa64mmfr0_el1), 0xff000000);
    show_fields("MMFR2", READ(s3_0_c0_c7_2), ~0UL);
    printf("vector length %d, and for each that is asked for", prctl(PR_SVE_GET_VL));
    for (int bytes = 16; bytes <= 272; bytes += 16) {
        printf(" %d", prctl(PR_SVE_SET_VL, bytes));
    }
    puts("");
    return 0;
}
