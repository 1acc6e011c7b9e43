//===- Explain.cpp - The text of `tilec explain` --------------------------===//
#include "fusion/Explain.h"

#include "fusion/terms/Sizes.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

std::string linesOf(ArrayRef<Operation *> ops) {
  // Equal ops are merged, so the simplest may have come from any line.
  std::set<int> lines{lineOf(ops[0])};
  for (Operation *op : ops)
    if (lineOf(op) && !isa<tile::ViewOp, tile::IotaOp, tile::SplatOp, tile::LoadOp, tile::ReshapeOp,
                           tile::BroadcastOp, arith::ConstantOp>(op))
      lines.insert(lineOf(op));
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
      ++counts[term->op ? "atomic" : "write"];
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
      llvm::map_to_vector(view.axes, [&](auto axis) { return spell(pool, axis.extent); });
  return llvm::formatv("{0}[{1}]", nameOf(pool.typeOfTensor(view.tensor)),
                       llvm::join(extents, ", "));
}

} // namespace

std::string explainTiles(const Pool &pool, const Draft &draft, const ExtentNames &names) {
  const auto &[formula, schedule] = draft;
  auto tiled = [&](Term axis) {
    std::string text = names.lookup_or(axis->extent(), spell(pool, axis->extent()));
    return schedule.tile(axis) > 1 ? llvm::formatv("{0} by {1}", text, schedule.tile(axis)).str()
                                   : text;
  };
  SmallVector<std::string> grid, loops, held;
  for (Term axis : schedule.grid(formula))
    grid.push_back(tiled(axis));
  for (Term axis : llvm::make_first_range(schedule.tiles))
    if (llvm::is_contained(schedule.assumedWhole, axis))
      held.push_back(
          llvm::formatv("{0} up to {1}", spell(pool, axis->extent()), schedule.tile(axis)));
  for (Term term : formula.terms())
    if (term->kind == Kind::Axis && !schedule.isWhole(term) && formula.isSerial(term) &&
        term != schedule.lookBackAxis)
      loops.push_back(tiled(term));
  std::string text = grid.empty() ? "one program" : "grid " + llvm::join(grid, ", ");
  text += loops.empty() ? "" : "; loops " + llvm::join(loops, ", ");
  return text + (held.empty() ? "" : "; holds " + llvm::join(held, ", "));
}

std::string explainStep(int number, const Part &part, const Explained &explained) {
  std::string text = llvm::formatv("step {0}, {1}: ", number, linesOf(part.ops.getArrayRef()));
  if (part.launch)
    return text + "launches " + explained.candidates[0] + "\n";
  text += "fuses " + workOf(part.formula) + "\n";
  for (const std::string &note : explained.notes)
    text += "  " + note + "\n";
  for (auto [index, candidate] : llvm::enumerate(explained.candidates))
    text += (index ? "  or " : "  as ") + candidate + "\n";
  return text;
}

std::string explainMemory(const Body &body, const std::vector<Part> &parts) {
  const Pool &pool = body.pool;
  std::multimap<int, std::string> lines;
  DenseSet<int> listed;
  for (const auto &[value, stored] : body.materialised) {
    if (stored.store && value.hasOneUse())
      continue; // It is only a result.
    int line = value.getDefiningOp() ? lineOf(value.getDefiningOp()) : 0;
    lines.emplace(line, typeOf(pool, stored.view) + ", because " + stored.reason);
    listed.insert(pool.view(stored.view).tensor);
  }
  // The func's own temporaries, where they are first written.
  auto list = [&](int view, const Part &part, const char *reason) {
    int tensor = pool.view(view).tensor;
    if (tensor >= std::ssize(pool.signature.arguments) && listed.insert(tensor).second)
      lines.emplace(lineOf(part.ops[0]), typeOf(pool, view) + ", because " + reason);
  };
  for (const Part &part : parts) {
    for (Term term : part.formula.terms())
      if (term->kind == Kind::Write)
        list(term->number, part, "the func stores into it, or passes it to a kernel");
    for (const manifest::Operand &operand :
         part.launch ? part.launch->operands : std::vector<manifest::Operand>())
      if (const auto *view = std::get_if<manifest::View>(&operand))
        list(viewOf(body.pool, *view), part, "a kernel writes it");
  }
  std::string text =
      lines.empty() ? "Nothing goes through memory between steps.\n" : "Through memory:\n";
  for (const auto &[line, what] : lines)
    text += llvm::formatv("  line {0}: {1}\n", line, what);
  return text;
}

} // namespace tilec::fusion
