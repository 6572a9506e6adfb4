int my_pow(int base, int exp) {
    int result = 1;
    for (; exp > 0; --exp) {
        result *= base;
    }
    return result;
}
