//===- Facts.h - What compiled code may assume of a call ------------------===//
#pragma once

#include "manifest/Kernel.h"
#include "runtime/core/Call.h"

namespace tilec::core {

/// The most that is true of `tensor`, or of `call`.
manifest::TensorFacts observe(const Tensor &tensor);
manifest::Facts observeFacts(const Call &call);

/// The first of `facts` that is not true of `call`, in words; nothing if they all hold.
std::optional<std::string> findBrokenFact(const manifest::Facts &facts, const Call &call);

/// The facts that hold for every call.
manifest::Facts noFacts(const manifest::Signature &signature);

} // namespace tilec::core
