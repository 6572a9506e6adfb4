#include "report/html.hpp"

#include "report/json.hpp"
#include "report/style.hpp"
#include "support/format.hpp"

#include <nettle/base64.h>
#include <nettle/sha2.h>
#include <page_files.hpp>

#include <array>

namespace abide {

std::string escaped(const std::string& words) {
    return replaced(replaced(replaced(replaced(as_unicode(harmless(words)), "&", "&amp;"), "<", "&lt;"), ">", "&gt;"),
                    "\"", "&quot;");
}

std::string base64(std::string_view bytes) {
    std::string encoded(BASE64_ENCODE_RAW_LENGTH(bytes.size()), '\0');
    base64_encode_raw(encoded.data(), bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
    return encoded;
}

std::string page_html(const Page& page) {
    sha256_ctx hash{};
    std::array<char, SHA256_DIGEST_SIZE> digest{};
    sha256_init(&hash);
    sha256_update(&hash, page.script.size(), reinterpret_cast<const std::uint8_t*>(page.script.data()));
    sha256_digest(&hash, digest.size(), reinterpret_cast<std::uint8_t*>(digest.data()));
    return text("<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" "
                "content=\"width=device-width\">\n"
                "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; "
                "script-src 'sha256-{}'\">\n"
                "<title>{}</title>\n<style>{}{}</style>\n{}<script type=\"module\">{}</script>\n</html>\n",
                base64({digest.data(), digest.size()}), escaped(page.title), page_files::common_css, page.style,
                page.body, page.script);
}

} // namespace abide
