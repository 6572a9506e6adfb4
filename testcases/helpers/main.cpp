#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#define DOCTEST_CONFIG_NO_POSIX_SIGNALS // abide handles SIGABRT itself.
#include <doctest/doctest.h>
