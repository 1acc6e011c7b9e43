//===- Gradients.cpp - `grad`, `detach` and `@gradient` -------------------===//
#include "frontend/check/Gradients.h"

#include "frontend/builtins/Builtin.h"
#include "frontend/check/Bounds.h"
#include "frontend/check/Calls.h"
#include "frontend/check/Expressions.h"
#include "frontend/check/Funcs.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Names.h"
#include "frontend/check/Statements.h"
#include "frontend/check/Variables.h"
#include "frontend/check/Views.h"
#include "gradient/Differentiate.h"

namespace tilec::frontend {
namespace {

constexpr int deepestRule = 100;

using Irs = llvm::SmallVector<mlir::Value>;

void collectNames(const Expr &expr, Names &names) {
  if (expr.is(Expr::Kind::Name) || expr.is(Expr::Kind::Attribute))
    names.insert(expr.is(Expr::Kind::Name) ? expr.text : "." + expr.text);
  // `grad = grad(y, x)` calls the built-in.
  if (expr.is(Expr::Kind::Call) && expr.operands[0].is(Expr::Kind::Name))
    names.insert("." + expr.operands[0].text);
  for (const Expr &operand : expr.operands)
    collectNames(operand, names);
}

void collectNames(llvm::ArrayRef<Statement> block, Names &names) {
  for (const Statement &statement : block) {
    for (const Expr &expr : statement.exprs)
      collectNames(expr, names);
    collectNames(statement.body, names);
    collectNames(statement.otherwise, names);
  }
}

/// The names and the methods in `item` that may be those of items or built-ins.
Names globalsOf(const Item &item) {
  Names names, globals;
  collectNames(item.body, names);
  for (const std::string &local : assignedNames(item.body))
    names.erase(local);
  for (const Parameter &parameter : item.arguments) {
    names.erase(parameter.name);
    collectNames(parameter.value, names);
  }
  collectNames(item.value, names);
  for (llvm::StringRef name : names)
    globals.emplace(name.ltrim('.'));
  return globals;
}

bool isVariable(const Tile &tile) { return isFloat(tile.type) && !Value(tile).constant(); }

/// Whether it is what naming a tensor reads.
bool isWholeTensor(Context &context, const Tile &tile) {
  auto load = tile.ir.getDefiningOp<tile::LoadOp>();
  if (!load || load.getMask())
    return false;
  for (auto [axis, index] : llvm::enumerate(load.getIndices()))
    if (auto iota = index.getDefiningOp<tile::IotaOp>(); !iota || iota.getAxis() != axis)
      return false;
  return llvm::any_of(context.tensors, [&](const Tensor &tensor) {
    return tensor.view == load.getView() &&
           tile.shape() == llvm::ArrayRef(asShape(context.emitter, tensor.shape));
  });
}

Irs irsOf(Value value) {
  return llvm::map_to_vector(tilesOf(value), [](Tile *tile) { return tile->ir; });
}

/// `value`, with `irs` for its tiles. In a scan's `combine`, scalars have become tiles.
Value withIrs(Value value, mlir::ValueRange irs) {
  for (auto [tile, ir] : llvm::zip_equal(tilesOf(value), irs))
    *tile = {tile->type, ir, tile::shapeOf(ir.getType()).empty() ? tile->symbol : Symbol()};
  return value;
}

/// Reads every tensor in `value` that can be read.
Value readAll(Context &context, Value value) {
  if (auto *items = value.as<Tuple>())
    for (Value &item : *items)
      item = readAll(context, item);
  const auto *tensor = value.as<const Tensor *>();
  return tensor && (*tensor)->mode != manifest::Mode::Out ? read(context, value) : value;
}

/// Appends the gradient that a rule has `given` for each tile of `argument`.
void takeGradients(Emitter &emitter, const Value &argument, const Value &given, Irs &gradients,
                   const std::string &what) {
  const auto *tile = argument.as<Tile>();
  const auto *items = argument.as<Tuple>(), *parts = given.as<Tuple>();
  if (given.is<None>() || (!items && !(tile && isVariable(*tile)))) {
    gradients.append(irsOf(argument).size(), mlir::Value());
  } else if (items && parts && items->size() == parts->size()) {
    for (auto [item, part] : llvm::zip_equal(*items, *parts))
      takeGradients(emitter, item, part, gradients, what);
  } else if (tile && given.isNumeric()) {
    mlir::Value gradient = cast(emitter, given, widened(tile->type)).ir;
    Shape shape(given.shape());
    for (auto [own, wanted] : llvm::zip(llvm::reverse(shape), llvm::reverse(tile->shape())))
      if (own != 1 && wanted != 1 && !areEqual(emitter, own, wanted))
        gradient = {};
    if (!gradient)
      emitter.fail(Mistake::Gradient, what + ", which is " + describe(argument) +
                                          ", a gradient of the shape " + emitter.spell(shape));
    gradients.push_back(emitter.broadcast(gradient, emitter.broadcastShape(shape, tile->shape())));
  } else {
    emitter.fail(Mistake::Gradient, what + ", which is " + describe(argument) + ", " +
                                        describe(given) + " as its gradient");
  }
}

Irs emitRule(Context &context, tile::RedirectOp op, llvm::ArrayRef<mlir::Value> gradients) {
  Emitter &emitter = context.emitter;
  RuleCall call = context.rules[*op.getRule()];
  const Item &helper = *call.helper;
  const Expr &name = helper.decorators[0].operands[1];
  Step step(context, name.place);
  // Each rule that is inlined in another's is called from one place more.
  int depth = 0;
  for (auto at = mlir::dyn_cast<mlir::CallSiteLoc>(op.getLoc()); at;
       at = mlir::dyn_cast<mlir::CallSiteLoc>(at.getCaller()))
    ++depth;
  if (depth > deepestRule)
    emitter.fail(Mistake::Recursion, quote(name.text) + " takes a gradient that needs " +
                                         quote(name.text) + " again, without end");
  llvm::SaveAndRestore<mlir::LocationAttr> atCall(emitter.caller, op.getLoc());
  llvm::SaveAndRestore since(emitter.callStart, emitter.constant(DType::Bool, 0));
  Tuple arguments = *withIrs(call.arguments, op.getArguments()).as<Tuple>();
  for (Value &argument : arguments)
    argument = argument.constant() ? argument : setApart(emitter, argument);
  Value result = withIrs(call.result, op.getResults());
  Tuple passed = arguments;
  passed.push_back(result);
  for (auto [tile, gradient] : llvm::zip_equal(tilesOf(result), gradients)) {
    DType type = widened(tile->type);
    *tile = {type,
             gradient ? gradient : emitter.broadcast(emitter.constant(type, 0), tile->shape())};
  }
  passed.push_back(result);
  Value given = readAll(context, callValue(context, findItem(context, name.text), name.text,
                                           std::vector(passed.size(), name), passed));
  const auto *list = given.as<Tuple>();
  if (arguments.size() > 1 && (!list || list->size() != arguments.size()))
    emitter.fail(Mistake::Gradient, quote(name.text) + " must give a gradient or `None` for each " +
                                        "of the " + count(arguments.size(), "argument") + " of " +
                                        quote(helper.name) + ", not " + describe(given));
  Irs found;
  for (auto [index, argument] : llvm::enumerate(arguments))
    takeGradients(emitter, argument, arguments.size() > 1 ? (*list)[index] : given, found,
                  quote(name.text) + " gives " + quote(helper.arguments[index].name));
  return found;
}

/// The line of the source that `location` comes from.
Place placeOf(const Context &context, mlir::Location location) {
  if (auto at = location->findInstanceOf<mlir::FileLineColLoc>())
    for (const auto &source : context.file.sources)
      if (source->name == at.getFilename())
        return {source.get(), int(at.getLine()), int(at.getColumn())};
  return context.emitter.place;
}

} // namespace

bool usesGrad(Context &context, const Item &item) {
  auto [known, isNew] = context.usersOfGrad.try_emplace(&item, false);
  if (!isNew)
    return known->second;
  if (item.derivation)
    return known->second = true;
  return known->second = llvm::any_of(globalsOf(item), [&](const std::string &name) {
           const Item *callee = context.file.find(name);
           return callee ? usesGrad(context, *callee) : name == "grad";
         });
}

Value evaluateVariables(Context &context, const Expr &actual) {
  Emitter &emitter = context.emitter;
  if (!emitter.differentiates || context.combining)
    emitter.fail(Mistake::Gradient, "`grad` works on the whole tensors of a `func`, so it cannot "
                                    "stand in a kernel or in a `combine`");
  mlir::Operation *before = emitter.constant(DType::Bool, 0).getDefiningOp();
  Value all = evaluate(context, actual);
  Step step(context, actual.place);
  for (const Value &each : all.is<Tuple>() ? *all.as<Tuple>() : Tuple(1, all)) {
    if (each.is<None>())
      continue;
    if (each.constant())
      emitter.fail(Mistake::Gradient, quote(spell(actual)) +
                                          " is known when compiling, so nothing " +
                                          "depends on it at run time; pass it as an argument");
    if (!each.is<Tile>() || !isFloat(each.type()))
      emitter.fail(Mistake::Gradient,
                   "`grad` takes the gradient by floats, not by " + describe(each));
    mlir::Operation *op = each.as<Tile>()->ir.getDefiningOp();
    if (op && op->getBlock() == before->getBlock() && before->isBeforeInBlock(op) &&
        !isWholeTensor(context, *each.as<Tile>()))
      emitter.fail(Mistake::Gradient, quote(spell(actual)) +
                                          " makes a new value, on which nothing depends yet; " +
                                          "give it a name first, and compute with that name");
  }
  return all;
}

Value setApart(Emitter &emitter, Value value) {
  for (Tile *tile : tilesOf(value))
    if (isFloat(tile->type))
      tile->ir = emitter.create<tile::RedirectOp>(tile->ir, tile->ir).getResult(0);
  return value;
}

Value withRule(Context &context, const Item &helper, Thunk body) {
  Emitter &emitter = context.emitter;
  if (helper.decorators.empty() || !emitter.differentiates)
    return body();
  Tuple given;
  for (const Parameter &parameter : helper.arguments)
    given.push_back(context.frame->variables.at(parameter.name));
  Value arguments = readAll(context, given), result = body();
  if (llvm::none_of(tilesOf(arguments), [](Tile *tile) { return isVariable(*tile); }) ||
      llvm::none_of(tilesOf(result), [](Tile *tile) { return isVariable(*tile); }))
    return result;
  Irs values = irsOf(result);
  auto op = emitter.create<tile::RedirectOp>(
      mlir::TypeRange(mlir::ValueRange(values)), values, irsOf(arguments),
      emitter.builder.getI32IntegerAttr(context.rules.size()));
  context.rules.push_back({&helper, arguments, result});
  for (auto [tile, ir] : llvm::zip_equal(tilesOf(result), op.getResults()))
    tile->ir = ir;
  return result;
}

void differentiate(Context &context) {
  Emitter &emitter = context.emitter;
  FuncDraft &func = *emitter.func;
  try {
    gradient::differentiate(func.op, [&](mlir::OpBuilder &builder, tile::RedirectOp op,
                                         llvm::ArrayRef<mlir::Value> gradients) {
      // The pass and the rule both add to the func's attributes.
      func.inputs = tile::inputsOf(func.op);
      func.temporaries = tile::temporariesOf(func.op);
      llvm::SaveAndRestore inRounds(func.loop, mlir::dyn_cast<tile::ParallelOp>(op->getParentOp()));
      std::vector<manifest::Extent> extents = tile::extentsOf(func.op);
      for (const manifest::Extent &added : llvm::drop_begin(extents, func.extents.size()))
        func.extents.push_back({Symbol(added.value), Symbol(added.value).clamped()});
      emitter.builder.restoreInsertionPoint(builder.saveInsertionPoint());
      Irs found = emitRule(context, op, gradients);
      emitter.describeFunc();
      return found;
    });
  } catch (const gradient::Obstacle &obstacle) {
    Diagnostic mistake{Mistake::Gradient, placeOf(context, obstacle.location), obstacle.message};
    for (mlir::Location at = obstacle.location;
         auto call = mlir::dyn_cast<mlir::CallSiteLoc>(at);) {
      at = call.getCaller();
      if (placeOf(context, at) != mistake.place)
        mistake.notes.push_back({placeOf(context, at), "it is reached from here"});
    }
    throw Diagnostic(mistake);
  }
}

} // namespace tilec::frontend
