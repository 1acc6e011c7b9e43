//===- Explain.cpp - The text of `tilec explain`, and of each stage -------===//
#include "fusion/Explain.h"

#include "fusion/group/Joins.h"
#include "fusion/terms/Print.h"
#include "fusion/terms/Sizes.h"
#include "manifest/Element.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

std::string sourceOf(const Group &group) {
  std::set<int> lines{lineOf(group.ops[0]->getLoc())};
  // Equal ops are merged, so the simplest may have come from any line.
  for (Operation *op : group.ops)
    if (!isa<tile::ViewOp, tile::IotaOp, tile::SplatOp, tile::LoadOp, tile::ReshapeOp,
             tile::BroadcastOp, arith::ConstantOp>(op))
      for (int line : linesOf(op->getLoc()))
        lines.insert(line);
  return llvm::formatv("line{0} {1:$[, ]}", lines.size() == 1 ? "" : "s",
                       llvm::make_range(lines.begin(), lines.end()));
}

std::string workOf(const Formula &formula) {
  llvm::MapVector<StringRef, int> counts;
  for (Term term : formula.terms()) {
    auto isData = [](Term index) { return index->reads; };
    if (term->kind == Kind::Product)
      ++counts["product"];
    else if (term->kind == Kind::Reduce)
      ++counts["reduction"];
    else if (term->kind == Kind::Scan)
      ++counts["scan"];
    else if (term->kind == Kind::Read)
      ++counts[llvm::any_of(term->indices(), isData) ? "gather" : "read"];
    else if (term->kind == Kind::Write)
      ++counts[term->isAtomic() ? "atomic" : "write"];
    else if (term->kind == Kind::Debug)
      ++counts[isa<tile::PrintOp>(term->op) ? "print" : "assert"];
    else if (term->kind == Kind::Map && term->reads)
      ++counts["elementwise op"];
  }
  SmallVector<std::string> items;
  for (auto [what, count] : counts)
    items.push_back(llvm::formatv("{0} {1}{2}", count, what, count == 1 ? "" : "s"));
  return llvm::join(items, ", ");
}

std::string typeOf(const Pool &pool, int number) {
  const View &view = pool.view(number);
  auto extents =
      llvm::map_to_vector(view.axes, [&](const auto &axis) { return spell(pool, axis.extent); });
  return llvm::formatv("{0}[{1}]", nameOf(pool.typeOfTensor(view.tensor)),
                       llvm::join(extents, ", "));
}

/// With `inFull`, it also has the axes of compile-time extent that are whole, and the rows.
std::string tilesOf(const Pool &pool, const Draft &draft, const ExtentNames &names, bool inFull) {
  const auto &[formula, schedule, cost] = draft;
  auto nameOf = [&](Term axis) {
    return names.lookup_or(axis->extent(), spell(pool, axis->extent()));
  };
  auto tiled = [&](Term axis) {
    return schedule.tile(axis) > 1
               ? llvm::formatv("{0} by {1}", nameOf(axis), schedule.tile(axis)).str()
               : nameOf(axis);
  };
  SmallVector<std::string> loops, held;
  for (Term term : formula.terms()) {
    if (term->kind != Kind::Axis)
      continue;
    if (llvm::is_contained(schedule.assumedWhole, term) || (inFull && schedule.isWhole(term)))
      held.push_back(llvm::formatv("{0} up to {1}", nameOf(term), schedule.tile(term)));
    else if (!schedule.isWhole(term) && formula.isSerial(term) && term != schedule.lookBackAxis)
      loops.push_back(tiled(term));
  }
  Terms grid = schedule.grid(formula);
  auto inGrid = [&](Term axis) {
    return llvm::join(llvm::map_range(axis->isAbreast() ? formula.abreast() : Terms{axis}, tiled),
                      " beside ");
  };
  std::string text =
      grid.empty() ? "one program" : "grid " + llvm::join(llvm::map_range(grid, inGrid), ", ");
  text += loops.empty() ? "" : "; loops " + llvm::join(loops, ", ");
  text += held.empty() ? "" : "; holds " + llvm::join(held, ", ");
  if (inFull && !schedule.rows.empty())
    text += "; rows " + llvm::join(llvm::map_range(schedule.rows, nameOf), ", ");
  return text;
}

std::string storedBetween(const Body &body, ArrayRef<Group> groups,
                          const DenseMap<Value, std::string> &reasons) {
  const Pool &pool = body.pool;
  std::map<std::pair<int, std::string>, int> lines;
  DenseSet<int> listed, read;
  for (const Group &group : groups)
    read.insert_range(Footprint(body, group).reads);
  for (const auto &[value, stored] : body.materialised)
    if (reasons.contains(value) && read.contains(pool.view(stored.view).tensor)) {
      ++lines[{lineOf(value.getLoc()),
               typeOf(pool, stored.view) + ", because " + reasons.at(value)}];
      listed.insert(pool.view(stored.view).tensor);
    }
  // The func's own temporaries, where they are first written.
  auto list = [&](int view, Location location, const char *reason) {
    int tensor = pool.view(view).tensor;
    if (tensor >= std::ssize(pool.signature.arguments) && listed.insert(tensor).second)
      ++lines[{lineOf(location),
               typeOf(pool, view) + ", because " + body.purposes.lookup_or(tensor, reason)}];
  };
  for (const Group &group : groups) {
    for (Term term : group.formula.terms())
      if (term->kind == Kind::Write)
        list(term->number, term->location, "the func stores into it, or passes it to a kernel");
    for (const manifest::Operand &operand :
         group.launch ? group.launch->operands : std::vector<manifest::Operand>())
      if (const auto *view = std::get_if<manifest::View>(&operand))
        list(viewOf(body.pool, *view), group.ops[0]->getLoc(), "a kernel writes it");
  }
  std::string text =
      lines.empty() ? "Nothing goes through memory between steps.\n" : "Through memory:\n";
  for (const auto &[what, count] : lines)
    text += llvm::formatv("  line {0}: {1}{2}\n", what.first, what.second,
                          count > 1 ? llvm::formatv(" ({0} times)", count).str() : "");
  return text;
}

} // namespace

std::string printGroups(const Pool &pool, ArrayRef<Group> groups) {
  std::string text = "func " + pool.signature.name + "\n";
  for (auto [number, group] : llvm::enumerate(groups))
    text += llvm::formatv("group {0}, {1}: {2}", number + 1, sourceOf(group),
                          group.launch ? "launches a kernel\n" : print(pool, group.formula));
  return text;
}

std::string printSchedules(const Pool &pool, int number, const Group &group, Chooser &chooser) {
  std::string text = llvm::formatv("step {0}, {1}\n", number, sourceOf(group));
  for (auto [rank, proposal] : llvm::enumerate(chooser.ranked(group.formula))) {
    text += llvm::formatv("  schedule {0}: {1:F0} cycles\n", rank, proposal.cycles);
    for (const Draft &draft : proposal.drafts) {
      const Cost::Parts &parts = draft.cost.parts;
      text += llvm::formatv(
          "    {0}\n      tensor {1:F0}, issue {2:F0}, special {3:F0}, cache {4:F0}, "
          "memory {5:F0}, latency {6:F0}; {7} registers, {8} shared bytes\n",
          tilesOf(pool, draft, chooser.names, true), parts.tensor, parts.issue, parts.special,
          parts.cache, parts.memory, parts.latency, draft.cost.registers, draft.cost.sharedBytes);
    }
  }
  return text;
}

void Explainer::add(const Group &group, ArrayRef<Candidate> candidates,
                    const manifest::Step &step) {
  std::string &text = steps.emplace_back(sourceOf(group), "").second;
  if (group.launch) {
    text = "launches " + kernels.nameOf(step[0].launches[0].kernel) + "\n";
    return;
  }
  ArrayRef<manifest::Candidate> emitted = step;
  if (call) {
    size_t taken = std::ranges::min_element(step, {},
                                            [&](const manifest::Candidate &each) {
                                              return manifest::toDouble(evaluate(
                                                  each.cost, call->dimensions, call->arguments));
                                            }) -
                   step.begin();
    candidates = candidates.slice(taken, 1);
    emitted = emitted.slice(taken, 1);
  }
  std::set<std::string> notes;
  std::string ways;
  for (auto [candidate, launched] : llvm::zip_equal(candidates, emitted)) {
    const char *word = ways.empty() ? "  as " : "  or ";
    for (auto [draft, launch] : llvm::zip_equal(candidate.proposal.drafts, launched.launches)) {
      notes.insert(draft.formula.notes.begin(), draft.formula.notes.end());
      ways += std::exchange(word, "     then ") + kernels.nameOf(launch.kernel) + ": " +
              tilesOf(body.pool, draft, chooser.names, false);
      ways += call ? llvm::formatv("; about {0:F0} cycles\n", draft.cost.total).str() : "\n";
    }
  }
  text = "fuses " + workOf(group.formula) + "\n";
  for (const std::string &note : notes)
    text += "  " + note + "\n";
  text += ways;
}

std::string Explainer::finish(ArrayRef<Group> groups,
                              const DenseMap<Value, std::string> &reasons) const {
  std::string text = "func " + body.pool.signature.name + "\n";
  llvm::StringMap<size_t> firsts;
  for (size_t next = 0; next < steps.size();) {
    std::set<size_t> repeated;
    size_t end = next;
    for (; end < steps.size() && firsts.contains(steps[end].second); ++end)
      repeated.insert(firsts[steps[end].second] + 1);
    if (end == next) {
      firsts[steps[next].second] = next;
      text += llvm::formatv("step {0}, {1}: {2}", ++end, steps[next].first, steps[next].second);
    } else if (end == next + 1) {
      text += llvm::formatv("step {0}, {1}: repeats step {2}\n", end, steps[next].first,
                            *repeated.begin());
    } else {
      text += llvm::formatv("steps {0} to {1} repeat step{2} {3:$[, ]}\n", next + 1, end,
                            repeated.size() > 1 ? "s" : "",
                            llvm::make_range(repeated.begin(), repeated.end()));
    }
    next = end;
  }
  return text + storedBetween(body, groups, reasons);
}

} // namespace tilec::fusion
