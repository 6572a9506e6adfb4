// sysctl. The names and numbers are those of XNU's bsd/sys/sysctl.h and bsd/kern/kern_mib.c.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"

#include <unistd.h>

namespace abide::darwin {
namespace {

constexpr const char* darwin_release = "20.0.0";
constexpr int kernel_facts = 1;
constexpr int hardware_facts = 6;

struct Fact {
    std::string name;
    std::array<int, 2> numbers;
    std::string bytes;
};

template <typename T>
std::string bytes_of(T value) {
    return std::string(as_characters(std::as_bytes(std::span(&value, 1))));
}

std::vector<Fact> all_facts(Process& process) {
    const auto string = [](const char* value) { return std::string(value) + '\0'; };
    const std::string processors = bytes_of(static_cast<int>(process.host.processors()));
    std::array<char, 256> host_name{"localhost"};
    if (!process.options.confined) {
        gethostname(host_name.data(), host_name.size() - 1);
    }
    std::vector<Fact> facts{
        {"kern.ostype", {kernel_facts, 1}, string("Darwin")},
        {"kern.osrelease", {kernel_facts, 2}, string(darwin_release)},
        {"kern.argmax", {kernel_facts, 8}, bytes_of(int{mebibyte})},
        {"kern.hostname", {kernel_facts, 10}, string(host_name.data())},
        {"kern.maxfilesperproc",
         {kernel_facts, 29},
         bytes_of(static_cast<int>(std::min<rlim_t>(process.host.limit(RLIMIT_NOFILE).rlim_max, INT_MAX)))},
        {"hw.machine", {hardware_facts, 1}, string("arm64")},
        {"hw.ncpu", {hardware_facts, 3}, processors},
        {"hw.pagesize", {hardware_facts, 7}, bytes_of(darwin_page_size)},
        {"hw.memsize", {hardware_facts, 24}, bytes_of(process.host.memory_size())},
        {"hw.activecpu", {hardware_facts, 25}, processors},
        {"kern.osproductversion", {}, string("11.0")},
        {"kern.ipc.somaxconn", {}, bytes_of(128)},
        {"hw.logicalcpu", {}, processors},
        {"hw.physicalcpu", {}, processors},
        {"hw.cachelinesize", {}, bytes_of(std::uint64_t{128})},
        {"machdep.cpu.brand_string", {}, string("abide")},
    };
    const CpuModel& cpu = process.cpu().model();
    const auto add_option = [&](const std::string& name, Extension extension) {
        facts.push_back({"hw.optional." + name, {}, bytes_of(cpu.executes(extension) ? 1 : 0)});
    };
    for (const CpuFeature& feature : cpu_features) {
        if (!feature.apples_name.empty()) {
            add_option(text("arm.FEAT_{}", feature.apples_name), feature.extension);
        }
    }
    // The names from before macOS 12.
    for (const char* name : {"arm64", "floatingpoint", "neon", "AdvSIMD", "neon_hpfp"}) {
        add_option(name, Extension::none);
    }
    for (const auto& [name, extension] : {std::pair{"neon_fp16", Extension::fp16},
                                          {"armv8_crc32", Extension::crc32},
                                          {"armv8_1_atomics", Extension::lse},
                                          {"armv8_2_fhm", Extension::fhm},
                                          {"armv8_2_sha512", Extension::sha512},
                                          {"armv8_2_sha3", Extension::sha3},
                                          {"armv8_3_compnum", Extension::fcma}}) {
        add_option(name, extension);
    }
    for (std::size_t index = 0; index < facts.size(); ++index) {
        constexpr int first_free_number = 100;
        if (facts[index].numbers[0] == 0) {
            facts[index].numbers = {hardware_facts, first_free_number + static_cast<int>(index)};
        }
    }
    return facts;
}

template <typename Key>
Fact find_fact(Process& process, Key Fact::* member, const Key& wanted) {
    const std::vector<Fact> facts = all_facts(process);
    const auto found = std::ranges::find(facts, wanted, member);
    if (found == facts.end()) {
        fail_with(ENOENT);
    }
    return *found;
}

/// A long whose value fits may be read as an int.
int tell_bytes(AddressSpace& memory, std::string bytes, Address buffer, std::size_t* size) {
    if (buffer && *size == sizeof(int) && bytes.size() == sizeof(long) && bytes.ends_with(bytes_of(0))) {
        bytes.resize(sizeof(int));
    }
    if (buffer && *size < bytes.size()) {
        fail_with(ENOMEM);
    }
    memory.write_bytes(buffer, std::as_bytes(std::span(bytes)).first(buffer ? bytes.size() : 0));
    *size = bytes.size();
    return 0;
}

int fact_by_numbers(Process& process, Address path, unsigned length, Address buffer, std::size_t* size, Address given,
                    std::size_t given_size) {
    constexpr std::array numbers_of_name{0, 3};
    AddressSpace& memory = process.memory();
    const auto numbers = length == 2 ? memory.read<std::array<int, 2>>(path) : std::array{0, 0};
    if (numbers == numbers_of_name) {
        return tell_bytes(
            memory, bytes_of(find_fact(process, &Fact::name, std::string(memory.string(given, given_size))).numbers),
            buffer, size);
    }
    if (given) {
        fail_with(EPERM);
    }
    return tell_bytes(memory, find_fact(process, &Fact::numbers, numbers).bytes, buffer, size);
}

int name_machine(std::array<std::array<char, 256>, 5>* names) {
    *names = {{{"Darwin"}, {"localhost"}, {}, {"abide"}, {"arm64"}}};
    std::string_view(darwin_release).copy(names->at(2).data(), names->at(2).size());
    return 0;
}

} // namespace

Parts machine_fact_parts() {
    return {{"sys/sysctl.h",
             "#define CTL_KERN 1\n#define KERN_OSRELEASE 2\n#define CTL_HW 6\n#define HW_NCPU 3\n#define HW_PAGESIZE "
             "7\n#define HW_MEMSIZE 24\n",
             {},
             {
                 function("int sysctl(int *, unsigned, void *, size_t *, void *, size_t)", fact_by_numbers),
                 function("int sysctlbyname(const char *, void *, size_t *, void *, size_t)",
                          [](Process& process, const char* name, Address buffer, std::size_t* size) {
                              return tell_bytes(process.memory(),
                                                find_fact(process, &Fact::name, std::string(name)).bytes, buffer, size);
                          }),
             }},
            {"sys/utsname.h",
             "struct utsname { char sysname[256], nodename[256], release[256], version[256], machine[256]; };\n",
             {},
             {function("int uname(struct utsname *)", name_machine)}}};
}

} // namespace abide::darwin
