#pragma once

#include <errno.h>
#include <stdio.h>
#include <string.h>

static inline void show(const char* call, long result) {
    printf("%s = %ld %s\n", call, result, result == -1 ? strerrorname_np(errno) : "");
}

#define SHOW(call) show(#call, (long)(call))
