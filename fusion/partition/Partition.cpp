//===- Partition.cpp - Divides a func into kernels ------------------------===//
//
// Each root (a store, an atomic, a kept value) is a kernel, in program order.
// Neighbours that share work become one. Beyond what `Cuts` keeps, a value goes
// through memory if inlining it would read a tensor too late, or would make two
// kernels repeat a product, reduction or scan.
//
//===----------------------------------------------------------------------===//
#include "fusion/partition/Partition.h"

#include "fusion/partition/Cuts.h"
#include "fusion/partition/Inliner.h"
#include "fusion/terms/Polynomial.h"
#include "fusion/terms/Sizes.h"

#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

constexpr size_t maxEffects = 8;

using Tensors = llvm::SmallDenseSet<int>;

Tensors tensorsOf(const Pool &pool, ArrayRef<Term> terms, Kind kind) {
  Tensors tensors;
  for (Term term : termsIn(terms))
    if (term->kind == kind)
      tensors.insert(pool.view(term->number).tensor);
  return tensors;
}

/// Keeps each load that a root would otherwise make after its tensor has been written.
bool keepStaleLoads(Body &body, Cuts &cuts) {
  bool changed = false;
  DenseMap<int, Operation *> lastWrite;
  for (Operation &root : body.block()) {
    if (body.isRoot(&root))
      for (Operation *op : body.coneOf(&root))
        if (auto load = dyn_cast<tile::LoadOp>(op)) {
          Operation *write = lastWrite.lookup(body.pool.view(body.viewOf(load.getView())).tensor);
          if (write && op->isBeforeInBlock(write))
            changed |= cuts.keep(load, "its tensor is overwritten before it is used");
        }
    for (int tensor : body.writtenBy(&root))
      lastWrite[tensor] = &root;
  }
  return changed;
}

/// Whether `term` reads an element that `write` puts there for some other value of its axes.
bool races(Pool &pool, Term write, Term term) {
  int tensor = pool.view(write->number).tensor;
  bool isOneToOne = llvm::all_of(write->free, [&](Term axis) {
    return llvm::any_of(write->indices(), [&](Term index) {
      Affine form = affineOf(pool, index);
      return form.start->free.empty() && form.steps.size() == 1 && form.steps[0].first == axis &&
             form.steps[0].second->integer();
    });
  });
  // A program reduces its row before it writes any of it, unless it has a second axis to loop over.
  Formula alone{write->free, {write}};
  isOneToOne &= llvm::count_if(write->free, [&](Term axis) { return alone.isSerial(axis); }) <= 1;
  return llvm::any_of(termsIn(term), [&](Term each) {
    // A reduction that varies along another's axis is made again for each block that is written.
    if (each->binds() && tensorsOf(pool, each, Kind::Read).contains(tensor))
      return !write->varies(each->axis()) ||
             !llvm::all_of(each->free, [&](Term axis) { return write->varies(axis); });
    return each->kind == Kind::Read && pool.view(each->number).tensor == tensor &&
           !(isOneToOne && each->number == write->number && each->indices() == write->indices());
  });
}

/// Keeps the operands of a write that read other elements of the same tensor.
bool keepRacingOperands(Body &body, Cuts &cuts) {
  bool changed = false;
  for (Operation &root : body.block()) {
    if (!isa<tile::StoreOp, tile::AtomicOp>(root) || !body.isRoot(&root))
      continue;
    Inliner inliner(body);
    Term write = inliner.formulaOf(&root).effects[0];
    write = root.getNumResults() && body.isKept(root.getResult(0)) ? write->value() : write;
    Terms axes = body.axesOf(root.getOperand(0));
    for (Value operand : root.getOperands())
      if (!isa<tile::ViewType>(operand.getType()) &&
          races(body.pool, write, inliner.element(operand, axes)))
        changed |= cuts.keep(operand, "it is made from the tensor that it overwrites");
  }
  return changed;
}

bool canJoin(Pool &pool, const Part &first, const Part &second) {
  const Formula &a = first.formula, &b = second.formula;
  Terms effects = llvm::to_vector<4>(llvm::concat<const Term>(a.effects, b.effects));
  if (first.launch || second.launch || effects.size() > maxEffects ||
      llvm::any_of(effects, [](Term effect) { return effect->op || effect->value()->op; }))
    return false;
  auto of = [&](const Formula &formula, Kind kind) {
    return tensorsOf(pool, formula.effects, kind);
  };
  if (llvm::set_intersects(of(a, Kind::Write), of(b, Kind::Write)) ||
      llvm::set_intersects(of(a, Kind::Write), of(b, Kind::Read)) ||
      llvm::set_intersects(of(a, Kind::Read), of(b, Kind::Write)))
    return false;

  // Products and scans decide the tiles, so one side must have all that the other has.
  auto deciding = [&](const Formula &formula) {
    DenseSet<Term> all;
    for (Term term : formula.terms())
      if (term->kind == Kind::Product)
        all.insert(term);
      else if (term->kind == Kind::Scan) // Its first result stands for all of them.
        all.insert(
            pool.intern({Kind::Scan, (*term)[1]->type, term->operands, 0, {}, {}, term->op}));
    return all;
  };
  DenseSet<Term> mine = deciding(a), theirs = deciding(b);
  if (mine.empty() != theirs.empty() ||
      !(llvm::set_is_subset(mine, theirs) || llvm::set_is_subset(theirs, mine)))
    return false;
  DenseSet<Term> terms(llvm::from_range, a.terms());
  auto shares = [&](function_ref<bool(Term)> counts) {
    return llvm::any_of(b.terms(), [&](Term term) { return counts(term) && terms.contains(term); });
  };
  Formula both{a.axes.size() > b.axes.size() ? a.axes : b.axes, effects};
  bool isInPlace = llvm::set_intersects(of(both, Kind::Read), of(both, Kind::Write));
  if (isInPlace && llvm::any_of(both.axes, [&](Term axis) { return both.isSerial(axis); }))
    return false;
  if (a.axes == b.axes)
    return shares([](Term term) { return term->kind == Kind::Read; });

  // A row's statistics may go with the row, if every row has a program. It may have several.
  ArrayRef<Term> fewer = a.axes.size() > b.axes.size() ? b.axes : a.axes;
  return !isInPlace && ArrayRef(both.axes).take_front(fewer.size()) == fewer &&
         llvm::all_of(
             llvm::drop_begin(both.axes, fewer.size()),
             [&](Term axis) { return axis->extent()->integer() > 0 || both.passes(axis); }) &&
         shares([](Term term) { return term->binds(); });
}

std::vector<Part> group(const Body &body) {
  Inliner inliner(body);
  std::vector<Part> parts;
  for (Operation &root : body.block()) {
    if (!body.isRoot(&root))
      continue;
    Part part{{}, {}, body.coneOf(&root)};
    if (auto launch = dyn_cast<tile::LaunchOp>(root))
      part.launch = body.func.launches[launch.getIndex()];
    else
      part.formula = inliner.formulaOf(&root);
    if (parts.empty() || !canJoin(body.pool, parts.back(), part)) {
      parts.push_back(std::move(part));
      continue;
    }
    Formula &joined = parts.back().formula;
    joined.effects.append(part.formula.effects);
    if (joined.axes.size() < part.formula.axes.size())
      joined.axes = part.formula.axes;
    parts.back().ops.insert_range(part.ops);
  }
  return parts;
}

/// Keeps a row's or a column's statistic where one program would have to loop over both.
bool keepCrossed(Cuts &cuts, const std::vector<Part> &parts) {
  for (const auto &[formula, launch, ops] : parts) {
    auto isLongLoop = [&](Term axis) {
      return formula.passes(axis) && axis->extent()->integer().value_or(INT64_MAX) > smallExtent;
    };
    if (llvm::count_if(formula.axes, isLongLoop) < 2)
      continue;
    // A row's own statistic, whose last extent is 1, is the better one to go on fusing.
    Value chosen;
    for (Operation *op : ops)
      for (Value operand : op->getOperands())
        if (Value source = cuts.workOf(operand).repeated;
            source &&
            (!chosen || tile::shapeOf(chosen.getType()).take_back() == ArrayRef<int64_t>(1)))
          chosen = source;
    if (chosen && cuts.cut(chosen, "both the rows and the columns are reduced"))
      return true;
  }
  return false;
}

/// Keeps the last values that hold heavy work and that two kernels need.
bool keepShared(Body &body, Cuts &cuts, const std::vector<Part> &parts) {
  // Each kernel is known by one of its ops, and null stands for several.
  DenseMap<Operation *, Operation *> owners;
  for (const Part &part : parts)
    for (Operation *op : part.ops)
      if (body.isRoot(op))
        owners.try_emplace(op, part.ops[0]);
  bool changed = false;
  for (Operation &op : llvm::reverse(body.block())) {
    if (!owners.contains(&op))
      continue;
    for (Value result : op.getResults())
      if (!owners[&op] && !result.use_empty() && cuts.workOf(result).ownsHeavy())
        changed |= cuts.cut(result, "more than one kernel needs it");
    Operation *owner = !owners[&op] && body.isRoot(&op) ? &op : owners[&op];
    for (Value operand : op.getOperands())
      if (Operation *source = operand.getDefiningOp()) {
        auto [known, isNew] = owners.try_emplace(source, body.isKept(operand) ? source : owner);
        if (!isNew && !body.isKept(operand) && known->second != owner)
          known->second = nullptr;
      }
  }
  return changed;
}

/// The view that `formula` merely copies to the whole of a tensor, if strides can express it.
std::optional<View> copiedView(Pool &pool, const Formula &formula) {
  Term write = formula.effects[0], source = write->value();
  if (formula.effects.size() != 1 || source->kind != Kind::Read)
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

/// Passes a launch the views that were only copied for it to read.
void dropCopies(const Body &body, std::vector<Part> &parts) {
  for (auto [position, part] : llvm::enumerate(parts)) {
    if (!part.launch)
      continue;
    SmallVector<int> written = body.writtenBy(part.ops[0]);
    for (manifest::Operand &operand : part.launch->operands) {
      auto *passed = std::get_if<manifest::View>(&operand);
      if (!passed || llvm::is_contained(written, passed->tensor))
        continue;
      for (Part &copy : llvm::reverse(MutableArrayRef(parts).take_front(position))) {
        if (copy.launch)
          break;
        Term *write = llvm::find_if(copy.formula.effects, [&](Term effect) {
          return effect->isAccess() && body.pool.view(effect->number).tensor == passed->tensor;
        });
        if (write == copy.formula.effects.end())
          continue;
        bool isKept = llvm::any_of(
            body.kept, [&](const auto &each) { return each.second.view == (*write)->number; });
        if (auto view = copiedView(body.pool, {{}, {*write}});
            view && !isKept && !llvm::is_contained(written, view->tensor)) {
          *passed = manifestOf(body.pool, *view);
          copy.formula.effects.erase(write);
        }
        break;
      }
    }
  }
  std::erase_if(parts,
                [](const Part &part) { return !part.launch && part.formula.effects.empty(); });
}

} // namespace

std::vector<Part> partition(Body &body) {
  Cuts cuts(body);
  cuts.cutAll();
  while (true) {
    if (keepStaleLoads(body, cuts) || keepRacingOperands(body, cuts))
      continue;
    std::vector<Part> parts = group(body);
    if (!keepShared(body, cuts, parts) && !keepCrossed(cuts, parts)) {
      dropCopies(body, parts);
      return parts;
    }
  }
}

} // namespace tilec::fusion
