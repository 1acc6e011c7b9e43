//===- JustInTime.h - Code that is compiled for the calls it sees ---------===//
#pragma once

#include "jit/Source.h"

namespace tilec::jit {

/// What `@tune` lists. A name that is not a parameter is a hint.
using Candidates = std::map<std::string, std::vector<manifest::Value>>;

struct Instantiated {
  manifest::Signature signature;
  Candidates candidates;
  std::vector<int> sizeArguments; ///< As in Samples.h.
  /// Nothing is planned or compiled until a call needs it.
  core::Instance::Builder build;
};

Expected<Instantiated> instantiate(std::shared_ptr<Source> source, Request request);

} // namespace tilec::jit
