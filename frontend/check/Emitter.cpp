//===- Emitter.cpp - Builds IR at a place in the source -------------------===//
#include "frontend/check/Emitter.h"

#include "dialects/tile/ElementTypes.h"
#include "frontend/check/Extents.h"

#include "mlir/IR/Matchers.h"

namespace tilec::frontend {

using mlir::ArrayRef;

constexpr int64_t maxElements = 1 << 20;
constexpr int64_t maxFuncElements = int64_t{1} << 60;
constexpr int maxOperations = 50'000;

void Emitter::fail(Mistake kind, std::string message) const {
  frontend::fail(kind, place, std::move(message));
}

void Emitter::failSize(const std::string &limit) const {
  if (inFunc())
    fail(Mistake::Limit, "the func passes the limit on unrolled size, which is " + limit);
  fail(Mistake::Limit,
       "the kernel passes the limit on unrolled size, which is " + limit + "; loop with `range`");
}

void Emitter::countOperation() {
  if (++operations > maxOperations * room())
    failSize(count(size_t(maxOperations) * room(), "operation"));
}

void Emitter::requireAtLaunch(const manifest::Expr &condition, const std::string &message) {
  std::vector<manifest::Assertion> &assertions = instance.signature.assertions;
  if (std::ranges::find(assertions, condition, &manifest::Assertion::condition) == assertions.end())
    assertions.push_back({condition, message, line()});
}

void Emitter::describeFunc() {
  tile::describe(func->op, instance.signature, instance.hints, func->temporaries, func->inputs);
}

std::string Emitter::spell(ArrayRef<int64_t> shape) const {
  return "[" + spellExtents(shape, entry) + "]";
}

mlir::Location Emitter::location() {
  // A user has no file to find the prelude in, so its code stands where it is called.
  if (inPrelude())
    return caller;
  mlir::Location here =
      mlir::FileLineColLoc::get(builder.getContext(), place.source->name, place.line, place.column);
  return caller ? mlir::CallSiteLoc::get(here, caller) : here;
}

int Emitter::line() {
  if (place.source == &source)
    return place.line;
  mlir::Location outermost = location();
  while (auto call = mlir::dyn_cast<mlir::CallSiteLoc>(outermost))
    outermost = call.getCaller();
  return int(mlir::cast<mlir::FileLineColLoc>(outermost).getLine());
}

mlir::Value Emitter::addInput(mlir::Type type, const manifest::Operand &operand) {
  if (func)
    func->inputs.push_back(operand);
  return entry->addArgument(type, location());
}

mlir::Value Emitter::input(mlir::Type type, const manifest::Operand &operand) {
  for (auto [argument, given] : llvm::zip_equal(entry->getArguments(), func->inputs))
    if (argument.getType() == type && given == operand)
      return argument;
  return addInput(type, operand);
}

mlir::Type Emitter::irType(DType type) { return tile::scalarTypeOf(builder.getContext(), type); }

mlir::Type Emitter::irType(mlir::Type element, ArrayRef<int64_t> shape) {
  if (shape.empty())
    return element;
  if (shape.size() > maxRank)
    fail(Mistake::Shape, "a tile has at most " + count(maxRank, "axis", "axes") + ", and " +
                             spell(shape) + " has more");
  double elements = 1;
  for (int64_t extent : shape) {
    if (extent <= 0 && !inFunc())
      fail(Mistake::Shape, "a tile's extents must be positive, not " + spell(shape));
    elements *= double(std::max<int64_t>(extent, 1));
  }
  if (int64_t most = inFunc() ? maxFuncElements : maxElements; elements > double(most))
    fail(Mistake::Limit, "a tile holds at most " + std::to_string(most) + " elements, and " +
                             spell(shape) + " has more");
  return tile::typeOf(shape, element);
}

mlir::Value Emitter::fold(mlir::Operation *op) {
  // Folding a tile could make a constant tile, which the dialect does not have.
  llvm::SmallVector<mlir::Value> results;
  if (mlir::isa<mlir::TensorType>(op->getResult(0).getType()) ||
      mlir::failed(builder.tryFold(op, results)) || results.empty())
    return op->getResult(0);
  op->erase();
  return results.front();
}

mlir::Value Emitter::compare(arith::CmpIPredicate predicate, mlir::Value a, mlir::Value b) {
  llvm::SmallVector<mlir::Value> values = broadcastAll({a, b});
  return fold(create<arith::CmpIOp>(predicate, values[0], values[1]));
}

mlir::Value Emitter::compare(arith::CmpFPredicate predicate, mlir::Value a, mlir::Value b) {
  llvm::SmallVector<mlir::Value> values = broadcastAll({a, b});
  return fold(create<arith::CmpFOp>(predicate, values[0], values[1]));
}

mlir::Value Emitter::select(mlir::Value condition, mlir::Value a, mlir::Value b) {
  if (llvm::APInt known; mlir::matchPattern(condition, mlir::m_ConstantInt(&known)))
    return broadcastAll({a, b})[known.isZero()];
  return map<arith::SelectOp>(condition, a, b);
}

mlir::Value Emitter::constant(DType type, const Number &number) {
  mlir::Type ir = irType(type);
  auto floatType = mlir::dyn_cast<mlir::FloatType>(ir);
  if (!floatType)
    return create<arith::ConstantOp>(
        builder.getIntegerAttr(ir, number.bits().trunc(ir.getIntOrFloatBitWidth())));
  llvm::APFloat real(number.real());
  bool inexact = false;
  real.convert(floatType.getFloatSemantics(), llvm::APFloat::rmNearestTiesToEven, &inexact);
  if (!number.isFloat())
    real.convertFromAPInt(number.bits(), true, llvm::APFloat::rmNearestTiesToEven);
  return create<arith::ConstantOp>(builder.getFloatAttr(ir, real));
}

mlir::Value Emitter::zerosLike(mlir::Value model) {
  return broadcast(
      create<arith::ConstantOp>(builder.getZeroAttr(mlir::getElementTypeOrSelf(model))),
      tile::shapeOf(model.getType()));
}

mlir::Value Emitter::coordinates(ArrayRef<int64_t> shape, int64_t axis) {
  return create<tile::IotaOp>(irType(builder.getI64Type(), shape), uint32_t(axis));
}

mlir::Value Emitter::sequence(mlir::Value first, int64_t length, int64_t step) {
  mlir::Value steps = coordinates(length, 0);
  if (step != 1)
    steps = map<arith::MulIOp>(steps, constant(DType::I64, step));
  return mlir::matchPattern(first, mlir::m_Zero()) ? steps : map<arith::AddIOp>(first, steps);
}

Shape Emitter::broadcastShape(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  Shape shape(a.size() >= b.size() ? a : b);
  for (auto [into, x, y] : llvm::zip(llvm::reverse(shape), llvm::reverse(a), llvm::reverse(b))) {
    if (x != 1 && y != 1 && !areEqual(*this, x, y))
      fail(Mistake::Shape, "the shapes " + spell(a) + " and " + spell(b) + " do not broadcast" +
                               (inFunc() && tile::isNamed(std::min(x, y))
                                    ? ", as nothing proves that " + quote(spellExtents(x, entry)) +
                                          " equals " + quote(spellExtents(y, entry))
                                    : ""));
    into = y == 1 ? x : y;
  }
  return shape;
}

mlir::Value Emitter::broadcast(mlir::Value value, ArrayRef<int64_t> shape) {
  Shape from(tile::shapeOf(value.getType()));
  if (ArrayRef(from) == shape)
    return value;
  if (ArrayRef<int64_t>(broadcastShape(from, shape)) != shape)
    fail(Mistake::Shape, "the shape " + spell(from) + " does not broadcast to " + spell(shape));
  mlir::Type type = irType(mlir::getElementTypeOrSelf(value), shape);
  if (from.empty())
    return create<tile::SplatOp>(type, value);
  from.insert(from.begin(), shape.size() - from.size(), 1);
  value = reshape(value, from);
  return value.getType() == type ? value : create<tile::BroadcastOp>(type, value);
}

mlir::Value Emitter::reshape(mlir::Value value, ArrayRef<int64_t> shape) {
  mlir::Type element = mlir::getElementTypeOrSelf(value), type = irType(element, shape);
  if (value.getType() == type)
    return value;
  if (value.getType() == element)
    return broadcast(value, shape);
  if (!shape.empty())
    return create<tile::ReshapeOp>(type, value);
  if (element.isFloat(8))
    return gather(reshape(value, 1), constant(DType::I64, 0), {});
  // A reduction costs less than a gather, and over one element these two change nothing.
  auto kind = mlir::isa<mlir::FloatType>(element) ? arith::AtomicRMWKind::maximumf
                                                  : arith::AtomicRMWKind::ori;
  return create<tile::ReduceOp>(type, kind, reshape(value, 1), 0);
}

mlir::Value Emitter::gather(mlir::Value source, ArrayRef<mlir::Value> indices,
                            ArrayRef<int64_t> shape) {
  return create<tile::GatherOp>(irType(mlir::getElementTypeOrSelf(source), shape), source, indices);
}

mlir::Value Emitter::redirect(mlir::Value value, mlir::Value target) {
  if (!differentiates || mlir::matchPattern(value, mlir::m_Constant()))
    return value;
  return create<tile::RedirectOp>(value, ArrayRef(target).take_front(target ? 1 : 0)).getResult(0);
}

llvm::SmallVector<mlir::Value> Emitter::broadcastAll(ArrayRef<mlir::Value> values) {
  Shape shape;
  for (mlir::Value value : values)
    shape = broadcastShape(shape, tile::shapeOf(value.getType()));
  llvm::SmallVector<mlir::Value> results;
  for (mlir::Value value : values)
    results.push_back(broadcast(value, shape));
  return results;
}

Symbol Emitter::symbolOf(const Tile &tile) {
  if (!tile.shape().empty())
    return {};
  std::optional<Number> known = Value(tile).constant();
  if (known && tile.type != DType::U64)
    return Symbol(known->isFloat() ? manifest::Expr::real(known->real())
                                   : manifest::Expr::constant(int64_t(known->integer())));
  if (tile.symbol)
    return tile.symbol;
  int next = gridUnknowns + int(unknowns.size());
  return Symbol::unknown(unknowns.try_emplace(tile.ir, next).first->second);
}

} // namespace tilec::frontend
