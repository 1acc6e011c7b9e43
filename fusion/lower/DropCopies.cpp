//===- DropCopies.cpp - Passes a kernel views instead of copies -----------===//
//
// The frontend copies most of what a launched kernel reads to temporaries.
//
// Skips: a value that is computed, or that may reach outside its tensor; a view
//        of a tensor that the kernel also writes.
//
//===----------------------------------------------------------------------===//
#include "fusion/lower/Lower.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Sizes.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// The view that `write` merely copies to the whole of a tensor, if strides can express it.
std::optional<View> copiedView(Pool &pool, Term write) {
  Term source = write->value();
  if (source->kind != Kind::Read)
    return std::nullopt;
  const View &from = pool.view(source->number), &to = pool.view(write->number);
  View view{from.tensor, from.element, from.start, {}};
  for (const View::Axis &axis : to.axes)
    view.axes.push_back({axis.extent, -1, pool.integer(1)});
  for (auto [index, axis] : llvm::zip(source->indices(), from.axes)) {
    Affine form = affineOf(pool, index);
    if (!isKnownAtLaunch(form.start) || !isInRange(pool, index, axis.extent))
      return std::nullopt;
    if (axis.along < 0)
      continue;
    view.start[axis.along] = pool.add(view.start[axis.along], pool.multiply(form.start, axis.step));
    for (auto [moving, step] : form.steps) {
      const Term *place = llvm::find(write->indices(), moving);
      if (place == write->indices().end() || !isKnownAtLaunch(step))
        return std::nullopt;
      View::Axis &target = view.axes[place - write->indices().begin()];
      if (target.along >= 0)
        return std::nullopt;
      target = {target.extent, axis.along, pool.multiply(step, axis.step)};
    }
  }
  return view;
}

} // namespace

void dropCopies(const Body &body, std::vector<Group> &groups) {
  for (auto [position, group] : llvm::enumerate(groups)) {
    if (!group.launch)
      continue;
    SmallVector<int> written = body.writtenBy(group.ops[0]);
    for (manifest::Operand &operand : group.launch->operands) {
      auto *passed = std::get_if<manifest::View>(&operand);
      if (!passed || llvm::is_contained(written, passed->tensor))
        continue;
      for (Group &copy : llvm::reverse(MutableArrayRef(groups).take_front(position))) {
        if (copy.launch)
          break;
        Term *write = llvm::find_if(copy.formula.effects, [&](Term effect) {
          return effect->isAccess() && body.pool.view(effect->number).tensor == passed->tensor;
        });
        if (write == copy.formula.effects.end())
          continue;
        bool isMaterialised = llvm::any_of(body.materialised, [&](const auto &each) {
          return each.second.view == (*write)->number;
        });
        if (auto view = copiedView(body.pool, *write);
            view && !isMaterialised && !llvm::is_contained(written, view->tensor) &&
            body.pool.typeOfTensor(view->tensor) == body.pool.typeOfTensor(passed->tensor)) {
          *passed = manifestOf(body.pool, *view);
          copy.formula.effects.erase(write);
        }
        break;
      }
    }
  }
  std::erase_if(groups,
                [](const Group &group) { return !group.launch && group.formula.effects.empty(); });
}

} // namespace tilec::fusion
