// What the two pages share. Each is one file that needs nothing else, and runs no script but its own.
#pragma once

#include <string>
#include <string_view>

namespace abide {

/// For text and for the value of an attribute.
std::string escaped(const std::string& words);

struct Page {
    std::string title;
    std::string style;
    std::string body;
    std::string script;
};

std::string page_html(const Page& page);

std::string base64(std::string_view bytes);

} // namespace abide
