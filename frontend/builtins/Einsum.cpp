//===- Einsum.cpp - Products and sums, spelled with letters ---------------===//
//
// Operands are combined two at a time, from the left. The letters that the two
// share, and that nothing later needs, become the one axis that `@` sums over:
//
//   einsum("bqhd,hde->bqe", x, w)   is   reshape(x, [B, Q, H * D]) @ reshape(w, [H * D, E])
//
// Each operand's last letter of its own gives the rows or the columns. Every other
// letter is a batch axis, which an operand that lacks it is broadcast along.
//
//===----------------------------------------------------------------------===//
#include "frontend/builtins/Builtin.h"

#include "llvm/ADT/StringExtras.h"

namespace tilec::frontend {
namespace {

using llvm::StringRef;

/// A tile with a letter for each axis. The axes of `...` have digits, which count down to 0.
struct Operand {
  Tile tile;
  std::string letters;

  bool has(char letter) const { return llvm::is_contained(letters, letter); }
  int64_t extent(char letter) const { return has(letter) ? tile.shape()[letters.find(letter)] : 1; }
};

/// Those of `letters` that pass `test`, each once.
std::string those(StringRef letters, llvm::function_ref<bool(char)> test) {
  std::string chosen;
  for (char letter : letters)
    if (test(letter) && !llvm::is_contained(chosen, letter))
      chosen += letter;
  return chosen;
}

/// `term` with its `...`, if it has one, written as `spare` digits.
std::string expand(Emitter &emitter, StringRef term, size_t spare) {
  auto [before, after] = term.split("...");
  if (!llvm::all_of(before.str() + after.str(), llvm::isAlpha))
    emitter.fail(Mistake::Call,
                 "`einsum` names axes with letters and at most one `...`, not " + quote(term));
  std::string letters(before);
  for (size_t axis = term.contains("...") ? spare : 0; axis-- > 0;)
    letters += char('0' + axis);
  return letters + after.str();
}

/// Keeps the elements at which the axes of one letter have one position.
Operand takeDiagonals(Emitter &emitter, const Operand &operand) {
  std::string distinct = those(operand.letters, [](char) { return true; });
  if (distinct == operand.letters)
    return operand;
  Shape shape;
  for (char letter : distinct)
    shape.push_back(operand.extent(letter));
  llvm::SmallVector<mlir::Value> indices;
  for (auto [letter, extent] : llvm::zip_equal(operand.letters, operand.tile.shape())) {
    std::string message = "`einsum` repeats " + quote({&letter, 1}) + " on axes of " +
                          describe(operand.tile) + " that differ";
    if (!requireEqual(emitter, sizeOf(emitter, extent), sizeOf(emitter, operand.extent(letter)),
                      message))
      emitter.fail(Mistake::Shape, message);
    indices.push_back(emitter.coordinates(shape, int64_t(distinct.find(letter))));
  }
  return {{operand.tile.type, emitter.gather(operand.tile.ir, indices, shape)}, distinct};
}

/// Gives each letter one extent in all the operands. An extent of 1 is broadcast.
void matchExtents(Emitter &emitter, llvm::MutableArrayRef<Operand> operands) {
  for (Operand &operand : operands)
    for (auto [axis, letter] : llvm::enumerate(operand.letters)) {
      auto *model = llvm::find_if(
          operands, [letter](const Operand &each) { return each.extent(letter) != 1; });
      if (model == operands.end() || operand.extent(letter) == 1)
        continue;
      Shape shape(operand.tile.shape());
      shape[axis] = model->extent(letter);
      operand.tile = retype(emitter, operand.tile, shape, Mistake::Shape,
                            "`einsum` is given " + describe(model->tile) + " and " +
                                describe(operand.tile) + ", which differ along " +
                                quote(llvm::isDigit(letter) ? "..." : std::string(1, letter)));
    }
}

/// The tile with an axis for each of `order`, of extent 1 where it has no such letter.
Tile arrange(Emitter &emitter, const Operand &operand, StringRef order) {
  Shape axes, shape;
  for (char letter : order) {
    if (operand.has(letter))
      axes.push_back(int64_t(operand.letters.find(letter)));
    shape.push_back(operand.extent(letter));
  }
  return {operand.tile.type, emitter.reshape(permuteBy(emitter, operand.tile, axes).ir, shape)};
}

/// Sums over the letters that are not `needed`.
Operand sumOthers(Emitter &emitter, const Operand &operand, StringRef needed) {
  Tuple axes;
  for (auto [axis, letter] : llvm::enumerate(operand.letters))
    if (!needed.contains(letter))
      axes.emplace_back(Number::of(int64_t(axis)));
  if (axes.empty())
    return operand;
  return {asTile(emitter, findBuiltin("sum")->emit(emitter, {operand.tile, axes, Value()})),
          those(operand.letters, [&](char letter) { return needed.contains(letter); })};
}

/// The product over the letters `summed`. `others` are the rest, in their preferred order.
Operand contract(Emitter &emitter, const Operand &a, const Operand &b, const std::string &summed,
                 const std::string &others) {
  // A letter that neither has stands for an axis of extent 1.
  auto lastOnlyIn = [&](const Operand &own, const Operand &other, char otherwise) {
    std::string free = those(others, [&](char each) { return own.has(each) && !other.has(each); });
    return free.empty() ? otherwise : free.back();
  };
  char row = lastOnlyIn(a, b, '<'), column = lastOnlyIn(b, a, '>');
  std::string batch = those(others, [&](char each) { return each != row && each != column; });
  Shape depths;
  for (char letter : summed)
    depths.push_back(a.extent(letter) == 1 ? b.extent(letter) : a.extent(letter));
  int64_t depth = depths.size() == 1 ? depths[0] : extentOf(emitter, countOf(emitter, depths));
  auto asMatrices = [&](const Operand &operand, const std::string &before,
                        StringRef after) -> Tile {
    Tile tile = arrange(emitter, operand, before + summed + after.str());
    Shape spread(tile.shape()), merged = spread;
    llvm::copy(depths, spread.begin() + before.size());
    merged.erase(merged.begin() + before.size() + 1, merged.end() - after.size());
    merged[before.size()] = depth;
    return {tile.type, emitter.reshape(emitter.broadcast(tile.ir, spread), merged)};
  };
  Tile left = asMatrices(a, batch + row, "");
  Operand whole{product(emitter, left, asMatrices(b, batch, {&column, 1}), ""),
                batch + row + column};
  std::string letters = those(whole.letters, llvm::isAlnum);
  Shape shape;
  for (char letter : letters)
    shape.push_back(whole.extent(letter));
  return {{whole.tile.type, emitter.reshape(whole.tile.ir, shape)}, letters};
}

Operand combine(Emitter &emitter, const Operand &a, const Operand &b, const std::string &needed) {
  std::string summed = those(
      a.letters, [&](char letter) { return b.has(letter) && !llvm::is_contained(needed, letter); });
  std::string others = those(needed + a.letters + b.letters, [&](char letter) {
    return (a.has(letter) || b.has(letter)) && !llvm::is_contained(summed, letter);
  });
  if (!summed.empty() &&
      (a.tile.type == b.tile.type || (isFloat8(a.tile.type) && isFloat8(b.tile.type))))
    return contract(emitter, a, b, summed, others);
  std::string all = others + summed;
  Tile left = arrange(emitter, a, all);
  return {asTile(emitter, binary(emitter, Op::Multiply, left, arrange(emitter, b, all))), all};
}

/// The operands with their letters, and the result's letters.
std::pair<std::vector<Operand>, std::string> parse(Emitter &emitter, llvm::ArrayRef<Value> given) {
  if (given.empty() || !given[0].is<std::string>() ||
      !StringRef(*given[0].as<std::string>()).contains("->"))
    emitter.fail(Mistake::Call, R"(`einsum` starts with a string that has `->`, as in )"
                                R"(`einsum("ik,kj->ij", a, b)`)");
  std::string text = *given.consume_front().as<std::string>();
  std::erase(text, ' ');
  auto [inputs, output] = StringRef(text).split("->");
  llvm::SmallVector<StringRef> terms;
  inputs.split(terms, ',');
  if (terms.size() != given.size())
    emitter.fail(Mistake::Call, quote(text) + " names " + count(terms.size(), "operand") +
                                    ", but `einsum` is given " + std::to_string(given.size()));
  std::vector<Operand> operands;
  size_t mostSpare = 0;
  bool isWide = llvm::any_of(
      given, [](const Value &each) { return each.isNumeric() && each.type() == DType::F64; });
  for (auto [term, value] : llvm::zip_equal(terms, given)) {
    Tile tile =
        isWide && value.is<Number>() ? cast(emitter, value, DType::F64) : asTile(emitter, value);
    if (isWide)
      tile = emitter.weak.strengthen(tile);
    size_t rank = tile.shape().size();
    size_t spare = rank - std::min(rank, expand(emitter, term, 0).size());
    std::string letters = expand(emitter, term, spare);
    if (letters.size() != rank)
      emitter.fail(Mistake::Shape, quote(term) + " names " + count(letters.size(), "axis", "axes") +
                                       ", and is given " + describe(tile));
    mostSpare = std::max(mostSpare, spare);
    operands.push_back(takeDiagonals(emitter, {tile, letters}));
  }
  if (mostSpare > 0 && !output.contains("..."))
    emitter.fail(Mistake::Call, "the result in " + quote(text) + " needs `...` too");
  std::string wanted = expand(emitter, output, mostSpare);
  for (char letter : wanted)
    if (llvm::count(wanted, letter) > 1 || (llvm::isAlpha(letter) && !inputs.contains(letter)))
      emitter.fail(Mistake::Call,
                   "the result in " + quote(text) + " has " + quote({&letter, 1}) +
                       (inputs.contains(letter) ? " twice" : ", which no operand has"));
  return {operands, wanted};
}

} // namespace

Value einsum(Emitter &emitter, Arguments arguments) {
  auto [operands, wanted] = parse(emitter, *arguments[0].as<Tuple>());
  matchExtents(emitter, operands);
  Operand result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string needed = wanted;
    for (const Operand &later : llvm::drop_begin(operands, i + 1))
      needed += later.letters;
    // A float would lose its fraction to an integer type, and any number its value to `bool`.
    if (DType next = operands[i].tile.type;
        i > 1 && (isFloat(next) || (isInteger(next) && !isFloat(result.tile.type))))
      result.tile = cast(emitter, result.tile, next);
    result = sumOthers(emitter, combine(emitter, result, operands[i], needed), needed);
  }
  Tile tile = arrange(emitter, sumOthers(emitter, result, wanted), wanted);
  tile.isProduct = operands.size() > 1;
  return tile;
}

} // namespace tilec::frontend
