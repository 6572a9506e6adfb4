// Touching a mapped page past the end of its file raises SIGBUS on the host, and a guest can arrange that at will.
#pragma once

#include <cstddef>

namespace abide {

/// From now on such a page reads as zeros, and abide lives.
void survive_truncated_files();

/// Touches the page, and says whether it had a file's contents behind it.
bool page_has_contents(const std::byte* page);

/// Such a page that the guest has touched since the last call, if any.
const std::byte* take_page_without_contents();

} // namespace abide
