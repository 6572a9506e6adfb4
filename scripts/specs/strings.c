// The references of glibc.toml, a byte at a time.
#include <stddef.h>

void* plain_memmove(unsigned char* to, const unsigned char* from, size_t n) {
    for (size_t done = 0; done < n; ++done) {
        const size_t index = to < from ? done : n - 1 - done;
        to[index] = from[index];
    }
    return to;
}

void* plain_memcpy(unsigned char* to, const unsigned char* from, size_t n) {
    return plain_memmove(to, from, n);
}

void* plain_memset(unsigned char* to, int c, size_t n) {
    for (size_t index = 0; index < n; ++index) {
        to[index] = (unsigned char)c;
    }
    return to;
}

int plain_memcmp(const unsigned char* one, const unsigned char* other, size_t n) {
    for (size_t index = 0; index < n; ++index) {
        if (one[index] != other[index]) {
            return one[index] - other[index];
        }
    }
    return 0;
}

const void* plain_memchr(const unsigned char* bytes, int c, size_t n) {
    for (size_t index = 0; index < n; ++index) {
        if (bytes[index] == (unsigned char)c) {
            return bytes + index;
        }
    }
    return NULL;
}

const void* plain_memrchr(const unsigned char* bytes, int c, size_t n) {
    while (n-- != 0) {
        if (bytes[n] == (unsigned char)c) {
            return bytes + n;
        }
    }
    return NULL;
}

size_t plain_strnlen(const char* s, size_t most) {
    size_t length = 0;
    while (length < most && s[length] != 0) {
        ++length;
    }
    return length;
}

size_t plain_strlen(const char* s) {
    return plain_strnlen(s, (size_t)-1);
}

const char* plain_strchr(const char* s, int c) {
    return plain_memchr((const unsigned char*)s, c, plain_strlen(s) + 1);
}

const char* plain_strchrnul(const char* s, int c) {
    const char* found = plain_strchr(s, c);
    return found != NULL ? found : s + plain_strlen(s);
}

const char* plain_strrchr(const char* s, int c) {
    return plain_memrchr((const unsigned char*)s, c, plain_strlen(s) + 1);
}

int plain_strncmp(const char* one, const char* other, size_t most) {
    const size_t length = plain_strnlen(one, most);
    return plain_memcmp((const unsigned char*)one, (const unsigned char*)other, length < most ? length + 1 : most);
}

int plain_strcmp(const char* one, const char* other) {
    return plain_strncmp(one, other, (size_t)-1);
}

char* plain_strcpy(char* to, const char* from) {
    return plain_memcpy((unsigned char*)to, (const unsigned char*)from, plain_strlen(from) + 1);
}

char* plain_stpcpy(char* to, const char* from) {
    return plain_strcpy(to, from) + plain_strlen(from);
}
