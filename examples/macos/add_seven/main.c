long add_seven(long n);

int main(void) {
    return add_seven(35) == 42 && add_seven(-7) == 0 ? 0 : 1;
}
