#pragma once

// The numbers that differ between Darwin and Linux. The SDK's headers are written from the same tables.

#include <optional>
#include <span>
#include <string_view>

namespace abide::darwin {

struct Constant {
    std::string_view name;
    int darwin;
    int host;
};
using Constants = std::span<const Constant>;

/// A constant that has the same name on the host.
#define ABIDE_CONSTANT(name, darwin)                                                                                   \
    Constant {                                                                                                         \
        #name, darwin, name                                                                                            \
    }

/// The first row that matches wins.
std::optional<int> to_host(Constants table, int darwin);
std::optional<int> to_darwin(Constants table, int host);
/// For tables of bits. Those that the table lacks are dropped.
int flags_to_host(Constants table, int darwin);
int flags_to_darwin(Constants table, int host);

Constants error_numbers();
Constants signal_numbers();

int darwin_errno(int host);

} // namespace abide::darwin
