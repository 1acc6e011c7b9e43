//===- Repeats.cpp - Steps that differ only in their tensors --------------===//
#include "fusion/plan/Repeats.h"

#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Sizes.h"

#include <map>

using namespace mlir;

namespace tilec::fusion {
namespace {

/// A one-to-one map, which grows as long as it can stay one.
template <typename Key>
struct Pairing {
  bool pair(Key from, Key to) {
    return forwards.try_emplace(from, to).first->second == to &&
           backwards.try_emplace(to, from).first->second == from;
  }

  llvm::MapVector<Key, Key> forwards, backwards;
};

class Renaming {
public:
  explicit Renaming(Pool &pool) : pool(pool), arguments(pool.signature.arguments.size()) {}

  /// Whether `term` is `model` with other tensors, and other slices of them.
  bool matches(Term model, Term term) {
    if (!model->reads || !term->reads)
      return model == term;
    if (auto [known, isNew] = terms.try_emplace(model, term); !isNew)
      return known->second == term;
    auto headOf = [](Term t) {
      return std::tuple(t->kind, t->type, t->isAccess() ? 0 : t->number, t->attribute, t->name,
                        t->op, t->operands.size());
    };
    if (headOf(model) != headOf(term) || (model->isAccess() && !matchesPlace(model, term)))
      return false;
    size_t indices = model->isAccess() ? model->indices().size() : 0;
    return llvm::equal(ArrayRef(model->operands).drop_back(indices),
                       ArrayRef(term->operands).drop_back(indices),
                       [&](Term a, Term b) { return matches(a, b); });
  }

  /// False if the kernel itself holds an index that differs.
  bool apply(manifest::View &view) {
    for (auto [along, start] : llvm::enumerate(view.start)) {
      auto &moved = slices[{view.tensor, along}].forwards;
      if (llvm::all_of(moved, [](auto each) { return each.first == each.second; }))
        continue;
      auto *found =
          llvm::find_if(moved, [&](auto each) { return exprOf(pool, each.first) == start; });
      if (found == moved.end() ||
          std::ranges::count(view.axes, int(along), &manifest::View::Axis::along))
        return false;
      start = exprOf(pool, found->second);
    }
    // What passes between the kernels of one step.
    auto [place, isNew] = tensors.forwards.try_emplace(view.tensor);
    if (isNew) {
      place->second = arguments + int(pool.temporaries.size());
      pool.temporaries.push_back(pool.temporaries[view.tensor - arguments]);
    }
    view.tensor = place->second;
    return true;
  }

private:
  bool areAlike(int a, int b) const {
    if (a >= arguments || b >= arguments)
      return std::min(a, b) >= arguments &&
             pool.temporaries[a - arguments] == pool.temporaries[b - arguments];
    const manifest::Argument &x = pool.signature.arguments[a], &y = pool.signature.arguments[b];
    return x.mode == y.mode && x.type == y.type &&
           std::ranges::equal(x.shape, y.shape, {}, &manifest::Extent::value,
                              &manifest::Extent::value);
  }

  bool matchesPlace(Term model, Term access) {
    const View &from = pool.view(model->number), &to = pool.view(access->number);
    if (from.axes != to.axes || !areAlike(from.tensor, to.tensor) ||
        !tensors.pair(from.tensor, to.tensor))
      return false;
    Terms before = from.start, after = to.start;
    for (auto [a, b, axis] : llvm::zip(model->indices(), access->indices(), from.axes)) {
      bool isSlice = axis.along >= 0 && llvm::all_of(std::array{a, b}, [&](Term index) {
                       return index->integer() && isInRange(pool, index, axis.extent);
                     });
      if (!isSlice && !matches(a, b))
        return false;
      if (isSlice) {
        before[axis.along] = pool.add(before[axis.along], pool.multiply(a, axis.step));
        after[axis.along] = pool.add(after[axis.along], pool.multiply(b, axis.step));
      }
    }
    return llvm::all_of(llvm::seq(before.size()), [&](size_t along) {
      return slices[{from.tensor, along}].pair(before[along], after[along]);
    });
  }

  Pool &pool;
  int arguments;
  DenseMap<Term, Term> terms;
  Pairing<int> tensors;
  /// Where views start, by the model's tensor and its axis.
  std::map<std::pair<int, size_t>, Pairing<Term>> slices;
};

} // namespace

std::optional<manifest::Step> repeatStep(Pool &pool, manifest::Step step, const Formula &model,
                                         const Formula &formula, int line) {
  Renaming renaming(pool);
  if (!llvm::equal(model.effects, formula.effects,
                   [&](Term a, Term b) { return renaming.matches(a, b); }))
    return std::nullopt;
  for (manifest::Candidate &candidate : step)
    for (manifest::Launch &launch : candidate.launches) {
      launch.line = line;
      for (manifest::Operand &operand : launch.operands)
        if (auto *view = std::get_if<manifest::View>(&operand); view && !renaming.apply(*view))
          return std::nullopt;
    }
  return step;
}

} // namespace tilec::fusion
