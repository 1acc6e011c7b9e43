//===- Overlap.cpp - Whether views share memory ---------------------------===//
//
// Both questions ask whether a sum of bounded multiples can reach a target.
// The left and right halves of a 4 x 8 matrix of bytes share one if
//
//   8 * i + j == 4 + 8 * k + l,  with i, j, k and l in 0..3,
//
// that is, if 8 * (i - k) + (j - l) == 4 with both differences in -3..3. Taking
// the largest step first leaves one or two candidates a level, and none fits.
//
// Nor do long axes add candidates. One can trade t / g of a step s for s / g of
// a later step t, where g is their greatest common divisor. So if any solution
// exists, one takes s nearly as often as it can: within the sum of those t / g.
//
//===----------------------------------------------------------------------===//
#include "runtime/core/Overlap.h"

#include "manifest/Manifest.h"
#include "runtime/core/Message.h"

#include <algorithm>
#include <numeric>

namespace tilec::core {
namespace {

using Int = std::int64_t;

class Equation {
public:
  explicit Equation(Int target) : target(target) {}

  /// Adds `step * x` to the sum, for any `x` from `low` to `high`.
  void add(Int step, Int low, Int high) {
    target -= step < 0 ? step * high : step * low;
    if (step == 0 || low == high)
      return;
    auto same = std::ranges::find(terms, std::abs(step), &Term::step);
    if (same == terms.end())
      terms.push_back({std::abs(step), high - low});
    else
      same->most += high - low;
  }

  Sharing solve() {
    std::ranges::sort(terms, std::greater(), &Term::step);
    Int reach = 0, divisor = 0;
    for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
      term->reachOfRest = reach;
      reach += term->step * term->most;
      term->divisor = divisor = std::gcd(divisor, term->step);
      for (auto later = terms.rbegin(); later != term; ++later)
        term->leeway += later->step / std::gcd(term->step, later->step);
    }
    return search(0, target);
  }

private:
  /// Contributes `step * x` for an `x` from 0 to `most`. `divisor` divides it and all later terms.
  struct Term {
    Int step, most, reachOfRest = 0, divisor = 0, leeway = 0;
  };

  Sharing search(std::size_t level, Int rest) {
    if (level == terms.size())
      return rest == 0 ? Sharing::Yes : Sharing::No;
    const Term &term = terms[level];
    if (rest < 0 || rest % term.divisor != 0)
      return Sharing::No;
    Int top = std::min(term.most, rest / term.step), least = std::max<Int>(top - term.leeway, 0);
    for (Int x = top; x >= least && rest - x * term.step <= term.reachOfRest; --x) {
      if (--budget < 0)
        return Sharing::Unknown;
      if (Sharing found = search(level + 1, rest - x * term.step); found != Sharing::No)
        return found;
    }
    return Sharing::No;
  }

  std::vector<Term> terms;
  Int target;
  int budget = 1 << 20;
};

bool isSameView(const Tensor &a, const Tensor &b) {
  bool same = a.data == b.data && bytesOf(a.type) == bytesOf(b.type) && a.shape == b.shape;
  for (int axis = 0; same && axis < a.rank(); ++axis)
    same = a.shape[axis] == 1 || a.strides[axis] == b.strides[axis];
  return same;
}

/// Whether each stride steps over all the later axes, as nearly every tensor's do.
bool isNested(const Tensor &tensor) {
  Int reach = 0;
  for (int axis = tensor.rank(); axis-- > 0;) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] <= reach)
      return false;
    reach += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  return true;
}

Status checkAlone(const BoundArgument &written) {
  Sharing found = sharingWithItself(*written.tensor);
  if (found == Sharing::No)
    return {};
  return wrongArgument("argument `", written.declared->name, "` is written, but its strides ",
                       found == Sharing::Yes ? "put" : "may put",
                       " several elements at one address; pass a contiguous tensor");
}

/// Whether the two are apart. The only other choice that has a meaning is one view.
Expected<bool> checkPair(const BoundArgument &written, const BoundArgument &other, bool ofFunc) {
  const std::string &name = written.declared->name, &otherName = other.declared->name;
  if (isSameView(*written.tensor, *other.tensor)) {
    // Fusion reorders the stores to different arguments, and forwards each one's to its readers.
    if (ofFunc && other.written())
      return wrongArgument("a func cannot write one tensor as both `", name, "` and `", otherName,
                           "`; pass a separate tensor for each");
    return false;
  }
  Sharing found = sharing(*written.tensor, *other.tensor);
  if (found == Sharing::No)
    return true;
  return wrongArgument("argument `", name, "` is written, and ",
                       found == Sharing::Yes ? "overlaps `" : "may overlap `", otherName,
                       "` without being the same view; pass a copy of one of them");
}

} // namespace

Sharing sharing(const Tensor &a, const Tensor &b) {
  auto [aBegin, aEnd] = a.span();
  auto [bBegin, bEnd] = b.span();
  if (std::max(aBegin, bBegin) >= std::min(aEnd, bEnd))
    return Sharing::No;
  Equation equation(Int(b.data - a.data));
  for (auto [tensor, sign] : {std::pair(&a, 1), std::pair(&b, -1)}) {
    equation.add(sign, 0, bytesOf(tensor->type) - 1);
    for (int axis = 0; axis < tensor->rank(); ++axis)
      if (tensor->shape[axis] > 1)
        equation.add(sign * tensor->strides[axis] * bytesOf(tensor->type), 0,
                     tensor->shape[axis] - 1);
  }
  return equation.solve();
}

Sharing sharingWithItself(const Tensor &tensor) {
  Sharing result = Sharing::No;
  if (tensor.empty() || isNested(tensor))
    return result;
  // `first` is the first axis on which the two elements' indices differ.
  for (int first = 0; first < tensor.rank() && result != Sharing::Yes; ++first) {
    if (tensor.shape[first] == 1)
      continue;
    Equation equation(0);
    for (int axis = first; axis < tensor.rank(); ++axis)
      equation.add(tensor.strides[axis], axis == first ? 1 : 1 - tensor.shape[axis],
                   tensor.shape[axis] - 1);
    if (Sharing found = equation.solve(); found != Sharing::No)
      result = found;
  }
  return result;
}

bool mayBeOverwritten(const Tensor &tensor, const Call &call) {
  return !call.disjoint && std::ranges::any_of(call.arguments, [&](const BoundArgument &other) {
    return other.tensor && other.written() && sharing(tensor, *other.tensor) != Sharing::No;
  });
}

Expected<bool> checkOverlap(const manifest::Signature &signature,
                            std::span<const BoundArgument> arguments) {
  bool disjoint = true;
  for (const BoundArgument &written : arguments) {
    if (!written.tensor || !written.written() || written.tensor->empty())
      continue;
    TILE_TRY(checkAlone(written));
    auto [begin, end] = written.tensor->span();
    for (const BoundArgument &other : arguments) {
      if (!other.tensor || &other == &written)
        continue;
      if (auto [first, last] = other.tensor->span(); last <= begin || end <= first)
        continue;
      Expected<bool> apart = checkPair(written, other, isFunc(signature));
      TILE_TRY(apart);
      disjoint &= *apart;
    }
  }
  return disjoint;
}

} // namespace tilec::core
