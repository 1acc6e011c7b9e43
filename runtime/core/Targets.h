//===- Targets.h - Which code a GPU gets ----------------------------------===//
#pragma once

#include "runtime/driver/Driver.h"
#include "target/Target.h"

#include <vector>

namespace tilec::core {

/// What `tilec` writes when nothing names a target.
constexpr std::string_view defaultArch = "sm_90a";

Expected<const sm::Target *> targetNamed(std::string_view arch);

/// Those of a list such as `sm_90a,sm_80`, each once.
Expected<std::vector<const sm::Target *>> targetsNamed(std::string_view list);

/// Of the list `arch`, or of all if it is empty, the target that suits `gpu` best.
Expected<const sm::Target *> targetFor(const driver::Properties &gpu, std::string_view arch = "");

/// Whether `gpu` has the instructions of `target`.
bool understands(const driver::Properties &gpu, const sm::Target &target);

} // namespace tilec::core
