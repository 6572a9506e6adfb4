// Calls each routine of routines.s, and fails if a result is wrong.
#include <stdlib.h>

long sum_mapped(const long* values, int count, long (*map)(long));
long count_byte(const char* text, unsigned char wanted);
double polynomial(const double* factors, int degree, double x);
long fibonacci(long n);
void add_rows(unsigned char* row, const unsigned char* other);

int main(void) {
    const long values[] = {3, -4, 5};
    const double factors[] = {1, 2, 3};
    unsigned char row[32] = {[0] = 1, [31] = 2};
    add_rows(row, row);
    return sum_mapped(values, 3, labs) != 12 || count_byte("banana", 'a') != 3 || polynomial(factors, 2, 2) != 17 ||
           fibonacci(10) != 55 || row[31] != 4;
}
