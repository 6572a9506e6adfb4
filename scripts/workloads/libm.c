#include <math.h>
#include <stdio.h>

int main(void) {
    double sum = 0;
    for (int step = 1; step <= 700000; ++step) {
        const double x = step / 1e5;
        sum += sin(x) * exp(-x) + log(x) / sqrt(x) + pow(x, 0.3);
    }
    printf("%.6f\n", sum);
    return 0;
}
