#include "report/style.hpp"

#include "support/format.hpp"

#include <array>

namespace abide {

std::string Style::paint(Colour colour, std::string_view words) const {
    constexpr std::array codes{"1", "1;31", "1;33", "1;34", "1;32"};
    return coloured ? text("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(colour)), harmless(words))
                    : harmless(words);
}

std::string harmless(std::string_view words) {
    std::string result(words);
    for (std::size_t index = 0; index < result.size(); ++index) {
        const auto byte = static_cast<unsigned char>(result[index]);
        const bool is_c1_control = index > 0 && result[index - 1] == '\xc2' && byte >= 0x80 && byte < 0xa0;
        if (is_c1_control) {
            result[index - 1] = result[index] = '?';
        } else if ((byte < ' ' && byte != '\t' && byte != '\n') || byte == 0x7f) {
            result[index] = '?';
        }
    }
    return result;
}

} // namespace abide
