//===- Explain.h - What `tilec explain` and `tilec bench` learn from the IR ===//
#pragma once

#include "codegen/Backend.h"
#include "explain/report/Explanation.h"
#include "explain/report/Work.h"
#include "manifest/Signature.h"

#include <array>
#include <span>

namespace tilec::explain {

/// What the kernel takes. The context's diagnostic handlers get a remark for each of its slow
/// paths. Those name tensors as `signature` does, where an empty name is a func's temporary.
Expected<report::Kernel> describe(mlir::ModuleOp module, const codegen::Options &options,
                                  const manifest::Signature &signature, bool isDerived);

/// Adds one launch of the kernel to `work`; see Work.h.
Status countWork(mlir::ModuleOp module, const codegen::Options &options,
                 std::span<const std::uint64_t> arguments, std::array<std::int64_t, 3> grid,
                 report::Work &work);

} // namespace tilec::explain
