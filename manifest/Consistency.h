//===- Consistency.h - Whether a manifest can be used as it is ------------===//
#pragma once

#include "manifest/Manifest.h"

namespace tilec::manifest {

/// Checks every index and count that the launcher uses without looking.
Status checkConsistency(const Manifest &manifest);

/// Whether it names only dimensions and arguments that `signature` has.
bool isSound(const Expr &expr, const Signature &signature);
bool isSound(const Signature &signature);

/// What a func's expressions and views may refer to. It points to the signature. What depends on a
/// call, such as the reach of a view, waits for the call.
class FuncScope {
public:
  FuncScope(const Signature &func, std::span<const Temporary> temporaries);

  bool has(const Expr &expr) const { return isSound(expr, func); }
  bool has(std::span<const Expr> exprs) const;
  bool has(const View &view) const;
  bool canPass(const Operand &operand, const Argument &argument) const;
  /// Whether the snapshot's temporary can stand for its argument.
  bool canTake(const Snapshot &snapshot) const;

private:
  struct Tensor {
    bool exists, writable;
    ElementType type;
    std::size_t rank;
  };

  const Signature &func;
  std::vector<Tensor> tensors;
};

} // namespace tilec::manifest
