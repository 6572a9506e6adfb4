int f(int n, int* out) {
    *out = n;
    return 2 * n;
}
