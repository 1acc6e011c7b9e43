//===- DropCopies.cpp - Uses views instead of copies ----------------------===//
//
// The frontend copies most of what a launched kernel reads to temporaries, and a
// temporary that is returned to its result.
//
// Skips: a value that is computed, or that may reach outside its tensor; a view
//        of a tensor that the kernel also writes.
//
//===----------------------------------------------------------------------===//
#include "fusion/group/Joins.h"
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

/// The one element that `value` is made from, by a few ops that need nothing else; or null.
Term onlyReadIn(Term value) {
  constexpr size_t mostTerms = 6;
  std::vector<Term> terms = termsIn(value, [](Term term) { return term->kind == Kind::Map; });
  auto leaves = llvm::filter_to_vector(
      terms, [](Term term) { return term->kind != Kind::Map && term->kind != Kind::Constant; });
  return terms.size() <= mostTerms && leaves.size() == 1 && leaves[0]->kind == Kind::Read
             ? leaves[0]
             : nullptr;
}

/// A temporary of the func's own that is copied whole to a result is that result from the start.
/// If the copy also scales or casts it, and nothing else reads it, then each store does that.
void returnInPlace(const Body &body, std::vector<Group> &groups, Group &copy) {
  Pool &pool = body.pool;
  Term write = copy.formula.effects.size() == 1 ? copy.formula.effects[0] : nullptr;
  Term source = write && write->kind == Kind::Write ? onlyReadIn(write->value()) : nullptr;
  if (!source || write->op || write->mask()->integer() != 1 ||
      write->indices() != source->indices() || write->indices() != ArrayRef(write->domain()))
    return;
  const View from = pool.view(source->number), to = pool.view(write->number);
  bool converts =
      source != write->value() || pool.typeOfTensor(from.tensor) != pool.typeOfTensor(to.tensor);
  int arguments = pool.signature.arguments.size();
  auto isStored = [&](const auto &each) {
    return pool.view(each.second.view).tensor == from.tensor;
  };
  if (from.tensor < arguments || to.tensor >= arguments ||
      !pool.signature.arguments[to.tensor].isResult || from.start != to.start ||
      from.axes != to.axes || llvm::any_of(body.materialised, isStored) ||
      !llvm::equal(
          pool.temporaries[from.tensor - arguments].shape, to.axes,
          [&](const manifest::Expr &a, const View::Axis &b) {
            return termOf(pool, a) == b.extent;
          }))
    return;
  for (const Group &group : groups) {
    Footprint footprint(body, group);
    if (group.launch ? footprint.reads.contains(from.tensor)
                     : &group > &copy && footprint.writes.contains(from.tensor))
      return;
    auto needsAsItIs = [&](Term term) {
      return term->isAccess() && pool.tensorOf(term) == from.tensor &&
             (term->kind == Kind::Read || term->op || term->type != source->type);
    };
    if (converts && &group != &copy && llvm::any_of(group.formula.terms(), needsAsItIs))
      return;
  }
  copy.formula = Formula();
  for (Group &group : groups)
    group.formula.effects = pool.rewrite(group.formula.effects, [&](Term, Term term) {
      if (!term->isAccess() || pool.tensorOf(term) != from.tensor)
        return term;
      View view = pool.view(term->number);
      view.tensor = to.tensor;
      Node moved{term->kind, term->type, term->operands, 0, {}, {}, term->op};
      if (converts) {
        moved.operands[2] = moved.operands[3] = pool.rewrite(write->value(), {}, [&](Term each) {
          return each == source ? term->value() : nullptr;
        })[0];
        moved.type = view.element = to.element;
      }
      moved.number = pool.add(view);
      return pool.intern(moved);
    });
}

} // namespace

void dropCopies(const Body &body, std::vector<Group> &groups) {
  for (Group &group : groups)
    returnInPlace(body, groups, group);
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
