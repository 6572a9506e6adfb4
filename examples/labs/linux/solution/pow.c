int my_pow(int base, int exp) {
    return exp == 0 ? 1 : base * my_pow(base, exp - 1);
}
