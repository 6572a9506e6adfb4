// getopt. The host's does the parsing, on copies of the arguments.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/darwin/streams.hpp"
#include <getopt.h>
#include <set>
#include <unistd.h>

namespace abide::darwin {
namespace {

struct GuestOption {
    Address name;
    int takes_argument;
    Address flag;
    int value;
};

class OptionParser {
public:
    explicit OptionParser(Process& process) : process_(&process) {}

    /// Without long options it stops at the first operand, as BSD's does.
    int next(int count, Address list, std::string_view letters, Address table, Address index_place) {
        AddressSpace& memory = process_->memory();
        std::vector<char*> arguments;
        while (std::cmp_less(arguments.size(), count)) {
            arguments.push_back(copy_of(memory.read<Address>(list + arguments.size() * sizeof(Address))));
        }
        arguments.push_back(nullptr);
        std::vector<GuestOption> guest_options;
        std::vector<option> host_options;
        for (Address row = table; row && memory.read<Address>(row); row = row + sizeof(GuestOption)) {
            const GuestOption& added = guest_options.emplace_back(memory.read<GuestOption>(row));
            host_options.push_back({memory.c_string(added.name), added.takes_argument, nullptr, added.value});
        }
        host_options.emplace_back();

        // A colon makes the host tell a missing argument from an unknown option, and keeps it quiet.
        const std::string_view order = letters.substr(0, letters.find_first_not_of("+-"));
        letters.remove_prefix(order.size());
        const std::string pattern = text("{}:{}", table ? order : "+", letters);
        if (!synchronize(arguments, pattern)) {
            return -1;
        }
        int index = -1;
        int result =
            getopt_long(count, arguments.data(), pattern.c_str(), table ? host_options.data() : nullptr, &index);
        publish(list, std::span(arguments).first(arguments.size() - 1));

        if (index >= 0) {
            result = choose(guest_options.at(static_cast<std::size_t>(index)), index, index_place);
        } else if ((result == '?' || result == ':') && !letters.starts_with(':')) {
            complain(arguments, result == ':', static_cast<bool>(table));
            result = '?';
        }
        return result;
    }

private:
    [[nodiscard]] Address variable(std::string_view name) const { return process_->stubs.address_of(name); }

    /// The host keeps pointers into them from call to call, so no copy is ever dropped.
    char* copy_of(Address string) {
        const auto& [original, copy] = *copies_.emplace(string, process_->memory().c_string(string)).first;
        originals_[copy.c_str()] = original;
        return const_cast<char*>(copy.c_str());
    }

    [[nodiscard]] Address original_of(const char* inside) const {
        const auto& [start, original] = *std::prev(originals_.upper_bound(inside));
        return original + static_cast<std::uint64_t>(inside - start);
    }

    /// Starts the host afresh if the guest has moved optind or set optreset. False if there is nothing to parse.
    bool synchronize(std::vector<char*>& arguments, const std::string& pattern) {
        AddressSpace& memory = process_->memory();
        const int wanted = std::max(memory.read<int>(variable("optind")), 1);
        if (std::cmp_greater_equal(wanted, arguments.size())) {
            return false;
        }
        if (!std::exchange(has_started_, true) || memory.read<int>(variable("optind")) != optind ||
            memory.read<int>(variable("optreset")) != 0) {
            optind = 0;
            // NOLINTNEXTLINE(bugprone-unused-return-value): it only resets the state
            getopt(1, arguments.data(), pattern.c_str());
            optind = wanted;
        }
        return true;
    }

    void publish(Address list, std::span<char*> arguments) const {
        AddressSpace& memory = process_->memory();
        for (const char* argument : arguments) {
            if (const Address place = std::exchange(list, list + sizeof(Address));
                memory.read<Address>(place) != original_of(argument)) {
                memory.write(place, original_of(argument));
            }
        }
        memory.write(variable("optind"), optind);
        memory.write(variable("optopt"), optopt);
        memory.write(variable("optreset"), 0);
        memory.write(variable("optarg"), optarg != nullptr ? original_of(optarg) : Address{});
    }

    [[nodiscard]] int choose(const GuestOption& chosen, int index, Address index_place) const {
        if (index_place) {
            process_->memory().write(index_place, index);
        }
        if (chosen.flag) {
            process_->memory().write(chosen.flag, chosen.value);
        }
        return chosen.flag ? 0 : chosen.value;
    }

    void complain(std::span<char*> arguments, bool lacks_argument, bool has_long_options) const {
        const std::string_view word = optind > 1 && std::cmp_less(optind, arguments.size())
                                          ? arguments[static_cast<std::size_t>(optind) - 1]
                                          : "";
        const char* unknown = has_long_options ? "invalid option" : "illegal option";
        std::string complaint =
            text("{} -- {}", lacks_argument ? "option requires an argument" : unknown, static_cast<char>(optopt));
        if (has_long_options && word.starts_with("--") && (lacks_argument || optopt == 0)) {
            complaint = lacks_argument ? text("option `{}' requires an argument", word)
                                       : text("unrecognized option `{}'", word);
        }
        if (process_->memory().read<int>(variable("opterr")) != 0) {
            std::fputs(text("{}: {}\n", Path(arguments.front()).filename(), complaint).c_str(),
                       process_->state<Streams>().standard(STDERR_FILENO));
        }
    }

    Process* process_;
    std::set<std::pair<Address, std::string>> copies_;
    std::map<const char*, Address> originals_;
    bool has_started_ = false;
};

void start_parsing(Process& process) {
    process.memory().write(process.stubs.address_of("optind"), 1);
    process.memory().write(process.stubs.address_of("opterr"), 1);
}

} // namespace

Parts option_parts() {
    return {{"unistd.h",
             "",
             {},
             {
                 variable("char *optarg"),
                 variable("int optind"),
                 variable("int opterr"),
                 variable("int optopt"),
                 variable("int optreset"),
                 function("int getopt(int, char *const *, const char *)",
                          [](OptionParser& parser, int count, Address list, const char* letters) {
                              return parser.next(count, list, letters, {}, {});
                          }),
             },
             start_parsing},
            {"getopt.h",
             R"(#include <unistd.h>
#define no_argument 0
#define required_argument 1
#define optional_argument 2
struct option { const char *name; int has_arg; int *flag; int val; };
)",
             {},
             {
                 function("int getopt_long(int, char *const *, const char *, const struct option *, int *)",
                          [](OptionParser& parser, int count, Address list, const char* letters, Address table,
                             Address index) { return parser.next(count, list, letters, table, index); }),
             }}};
}

} // namespace abide::darwin
