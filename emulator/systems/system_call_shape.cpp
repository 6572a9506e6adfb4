#include "emulator/systems/system_call_shape.hpp"

#include "emulator/darwin/libsystem.hpp"
#include "emulator/darwin/system_calls.hpp"
#include "emulator/linux/system_call.hpp"

namespace abide {
namespace {

SystemCallShape linux_shape(std::uint32_t number) {
    const linux_os::SystemCallRow* row = linux_os::find_system_call(number);
    if (row == nullptr) {
        return {Register::x8};
    }
    SystemCallShape shape{Register::x8, std::string(row->name)};
    for (const linux_os::Argument argument : row->signature) {
        if (argument.kind == linux_os::Argument::Kind::none || argument.is_optional) {
            break;
        }
        shape.sizes.push_back(argument.bytes_in_register());
    }
    return shape;
}

/// From the C declaration of the function that does the same.
SystemCallShape darwin_shape(std::uint64_t number) {
    SystemCallShape shape{.number_register = Register::x16};
    shape.name = darwin::system_call_function(number);
    if (shape.name.empty()) {
        return shape;
    }
    const std::string_view declaration = darwin::libsystem().function(shape.name).declaration;
    const std::string parameters = replaced(std::string(declaration.substr(declaration.find('(') + 1)), ",", "\n");
    for (const std::string_view parameter : split_lines(parameters)) {
        const auto mentions = [&](std::string_view word) { return parameter.find(word) != std::string_view::npos; };
        if (parameter != "void)" && !mentions("...")) {
            shape.sizes.push_back(mentions("*") || mentions("size_t") || mentions("off_t") ? 8 : 4);
        }
    }
    return shape;
}

} // namespace

SystemCallShape shape_of_system_call(const Cpu& cpu, Target target) {
    return target == Target::macos ? darwin_shape(cpu.read(Register::x16))
                                   : linux_shape(static_cast<std::uint32_t>(cpu.read(Register::x8)));
}

} // namespace abide
