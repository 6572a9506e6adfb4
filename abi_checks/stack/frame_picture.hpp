#pragma once

#include "abi_checks/rules/scene.hpp"

namespace abide {

/// For an error that has just been detected. Nothing unless its rule is about the stack.
std::optional<FramePicture> picture_frame(const Scene& scene, const Finding& finding);

} // namespace abide
