// Calls a function through libffi, and gives qsort a closure.
#include <ffi.h>
#include <stdio.h>
#include <stdlib.h>

struct Mixed {
    double weight;
    long count;
};

static double blend(char small, struct Mixed mixed, float scale) {
    return small + mixed.weight * (double)mixed.count * scale;
}

static void compare(ffi_cif* call, void* result, void** arguments, void* direction) {
    (void)call;
    *(ffi_sarg*)result = (ffi_sarg)(**(int**)arguments[0] - **(int**)arguments[1]) * *(int*)direction;
}

int main(void) {
    ffi_cif call;
    ffi_type* members[] = {&ffi_type_double, &ffi_type_slong, NULL};
    ffi_type mixed_type = {.type = FFI_TYPE_STRUCT, .elements = members};
    ffi_type* types[] = {&ffi_type_uchar, &mixed_type, &ffi_type_float};
    void* values[] = {&(char){3}, &(struct Mixed){1.5, 4}, &(float){2}};
    double blended = 0;
    ffi_prep_cif(&call, FFI_DEFAULT_ABI, 3, &ffi_type_double, types);
    ffi_call(&call, FFI_FN(blend), &blended, values);

    void* code = NULL;
    ffi_closure* closure = ffi_closure_alloc(sizeof *closure, &code);
    ffi_type* pointers[] = {&ffi_type_pointer, &ffi_type_pointer};
    int direction = -1;
    ffi_prep_cif(&call, FFI_DEFAULT_ABI, 2, &ffi_type_sint, pointers);
    ffi_prep_closure_loc(closure, &call, compare, &direction, code);
    int numbers[] = {4, 9, 1, 7};
    qsort(numbers, 4, sizeof *numbers, (int (*)(const void*, const void*))code);
    printf("%g %d %d %d %d\n", blended, numbers[0], numbers[1], numbers[2], numbers[3]);
}
