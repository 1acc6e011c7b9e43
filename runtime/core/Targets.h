//===- Targets.h - Which code a GPU gets ----------------------------------===//
#pragma once

#include "dialects/sm/Target.h"
#include "runtime/driver/Driver.h"

namespace tilec::core {

/// What `tilec` writes when nothing names a target.
constexpr std::string_view defaultArch = "sm_90a";

Expected<const sm::Target *> targetNamed(std::string_view arch);

/// The target `arch` if `gpu` has its instructions, or for no `arch` the one that suits it best.
Expected<const sm::Target *> targetFor(const driver::Properties &gpu, std::string_view arch = "");

/// Whether `gpu` has the instructions of `target`.
bool understands(const driver::Properties &gpu, const sm::Target &target);

/// 86 for `sm_86`.
int capabilityOf(const sm::Target &target);

} // namespace tilec::core
