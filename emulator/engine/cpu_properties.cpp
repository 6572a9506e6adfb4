#include "emulator/engine/cpu_properties.hpp"

#include "support/error.hpp"

#include <bit>
#include <charconv>
#include <optional>

namespace abide {
namespace {

constexpr unsigned segment_bits = 8 * segment_size;
constexpr unsigned powers_of_two = 0b1000'0000'1000'1011; ///< As `VectorSizes`.

/// The `VectorSizes` up to and with the largest of these.
unsigned sizes_up_to(unsigned sizes) {
    return std::bit_ceil(sizes + 1) - 1;
}

std::optional<int> whole_number(std::string_view digits) {
    int number = 0;
    const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), number);
    return failure == std::errc{} && end == digits.end() ? std::optional(number) : std::nullopt;
}

/// Of a property such as `sve256`, its bit in `VectorSizes`. 0 for any other.
unsigned size_named(std::string_view name, std::string_view prefix) {
    const int bits = name.starts_with(prefix) ? whole_number(name.substr(prefix.size())).value_or(0) : 0;
    const auto bytes = static_cast<unsigned>(bits / 8);
    return bits > 0 && bytes <= largest_vector_size && bits % int{segment_bits} == 0 ? vector_size_bit(bytes) : 0;
}

class PropertyReader {
public:
    PropertyReader(const CpuModel& core, std::string_view spelling) : model_(core), spelling_(spelling) {}

    void read(std::string_view property) {
        const std::size_t equals = property.find('=');
        if (equals == std::string_view::npos) {
            refuse(text("\"{}\" has no value", property), "write each property as NAME=VALUE, such as sve=off");
        }
        name_ = property.substr(0, equals);
        value_ = property.substr(equals + 1);
        if (name_.starts_with("sve")) {
            read_sve_property();
        } else if (name_ == "pauth") {
            has_pauth_ = is_on();
            require(!*has_pauth_ || model_.has(Extension::pauth));
        } else if (name_ == "pauth-impdef" || name_ == "pauth-qarma3" || name_ == "pauth-qarma5") {
            if (is_on() && name_ != "pauth-impdef") {
                refuse("abide signs pointers with a hash of its own, and not with QARMA", "leave that property out");
            }
        } else if (name_ == "sme" || name_ == "sme_fa64" || size_named(name_, "sme") != 0) {
            if (is_on()) {
                refuse("abide does not execute SME", "leave that property out");
            }
            model_.remove(name_ == "sme" ? features_named("sme") : 0);
        } else if (name_ == "lpa2" || name_ == "pmu") {
            static_cast<void>(is_on()); // A program can see neither.
        } else {
            refuse_name();
        }
    }

    CpuModel finish() {
        if (has_pauth_ == false) {
            model_.remove(features_named("paca pacg pauth2 fpac"));
        }
        if (has_sve_ == false) {
            if (enabled_ != 0 || limit_ != 0) {
                refuse("it names a vector length, but SVE is off", "leave out one of the two");
            }
            model_.remove(sve_features);
        } else if (model_.has(Extension::sve)) {
            model_.vector_sizes = static_cast<VectorSizes>(chosen_sizes());
            if (model_.vector_sizes == vector_size_bit(segment_size)) {
                model_.remove(features_named("svef64mm")); // Its matrices have 256 bits.
            }
        }
        return model_;
    }

private:
    [[noreturn]] void refuse(const std::string& cause, const std::string& advice) const {
        throw Error(text("--cpu {}", spelling_), cause, advice);
    }

    [[noreturn]] void refuse_name() const {
        refuse(text("abide cannot honour the property \"{}\"", name_),
               "it takes sve, sve128 to sve2048, sve-max-vq, sve-default-vector-length, pauth and sme=off");
    }

    void require(bool core_has_it) const {
        if (!core_has_it) {
            refuse(text("{} cannot have {}={}", model_.name, name_, value_), "name the core max instead");
        }
    }

    [[nodiscard]] bool is_on() const {
        const bool says_on = value_ == "on" || value_ == "yes" || value_ == "true" || value_ == "y";
        if (!says_on && value_ != "off" && value_ != "no" && value_ != "false" && value_ != "n") {
            refuse(text("{} is \"{}\"", name_, value_), "give it on or off");
        }
        return says_on;
    }

    void read_sve_property() {
        constexpr int largest_of_linux = 8192;
        if (name_ == "sve") {
            has_sve_ = is_on();
            return require(!*has_sve_ || model_.has(Extension::sve));
        }
        const int number = whole_number(value_).value_or(0);
        if (const unsigned size = size_named(name_, "sve"); size != 0) {
            enabled_ = is_on() ? enabled_ | size : enabled_ & ~size;
            named_ |= size;
            require(!is_on() || (model_.vector_sizes & size) != 0);
        } else if (name_ == "sve-max-vq") {
            if (number < 1 || number > int{largest_vector_size / segment_size}) {
                refuse(text("{} is \"{}\"", name_, value_), "give a number of 128-bit parts, from 1 to 16");
            }
            limit_ = 1U << (number - 1);
            require(model_.vector_sizes == default_cpu().vector_sizes);
        } else if (name_ == "sve-default-vector-length") {
            if (number != -1 && (number <= 0 || number > largest_of_linux || number % int{segment_size} != 0)) {
                refuse(text("{} is \"{}\"", name_, value_), "give a multiple of 16 bytes, or -1 for the longest");
            }
            model_.default_vector_size = static_cast<unsigned>(number);
            require(model_.has(Extension::sve));
        } else {
            refuse_name();
        }
        model_.has_any_vector_size = false;
    }

    /// To enable a length leaves only the named ones and the powers of two below them. To disable a power of two
    /// disables all above it.
    [[nodiscard]] unsigned chosen_sizes() const {
        const unsigned disabled = named_ & ~enabled_;
        unsigned sizes = model_.vector_sizes & ~disabled;
        if (limit_ != 0) {
            sizes &= sizes_up_to(limit_);
        } else if (enabled_ != 0) {
            sizes &= enabled_ | (powers_of_two & sizes_up_to(enabled_));
        } else if (const unsigned missing = disabled & powers_of_two; missing != 0) {
            sizes &= (1U << std::countr_zero(missing)) - 1;
        }
        const unsigned needed = enabled_ | limit_ | (powers_of_two & sizes_up_to(sizes));
        if (sizes == 0 || (needed & ~sizes) != 0) {
            refuse("these vector lengths contradict each other",
                   "a length needs every power of two below it; for 256 bits, say, write max,sve256=on");
        }
        return sizes;
    }

    CpuModel model_;
    std::string_view spelling_;
    std::string_view name_;
    std::string_view value_;
    std::optional<bool> has_sve_;
    std::optional<bool> has_pauth_;
    // These three are `VectorSizes`.
    unsigned named_ = 0;
    unsigned enabled_ = 0;
    unsigned limit_ = 0;
};

} // namespace

CpuModel with_properties(CpuModel model, std::string_view spelling) {
    PropertyReader reader(model, spelling);
    for (std::size_t comma = spelling.find(','); comma < spelling.size() - 1;) {
        const std::size_t start = comma + 1;
        comma = spelling.find(',', start);
        reader.read(spelling.substr(start, comma - start));
    }
    return reader.finish();
}

} // namespace abide
