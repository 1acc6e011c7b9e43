//===- Entries.cpp - Reads and writes what an entry's IR says of it -------===//
#include "dialects/tile/Entries.h"

#include "manifest/Hints.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace tilec::tile {
namespace {

using Operands = std::vector<manifest::Operand>;

/// Null for an empty list or map, so that it is not printed.
template <typename Attr, typename T>
Attr unlessEmpty(MLIRContext *context, const T &items) {
  return items.empty() ? Attr() : cast<Attr>(Record<T>::write(context, items));
}

/// The name is left to a symbol.
DictionaryAttr withoutName(MLIRContext *context, manifest::Signature signature) {
  signature.name.clear();
  return cast<DictionaryAttr>(Record<manifest::Signature>::write(context, signature));
}

manifest::Signature withName(DictionaryAttr attribute, Operation *symbol) {
  manifest::Signature signature = *Record<manifest::Signature>::read(attribute);
  signature.name = SymbolTable::getSymbolName(symbol).str();
  return signature;
}

} // namespace

FuncOp EntryModule::func() const { return dyn_cast<FuncOp>(module.get().getBody()->front()); }

void EntryModule::setHint(const std::string &name, int value) {
  bool isForPlanner = manifest::isScheduleHint(name);
  if (func() || !isForPlanner)
    hints[name] = value;
  auto replace = [&](auto op) {
    Hints own = *Record<Hints>::read(op.getHintsAttr());
    own[name] = value;
    op.setHintsAttr(unlessEmpty<DictionaryAttr>(op.getContext(), own));
  };
  llvm::for_each(module->getOps<FuncOp>(), replace);
  if (!isForPlanner)
    llvm::for_each(module->getOps<KernelOp>(), replace);
}

manifest::Signature signatureOf(FuncOp func) { return withName(func.getSignature(), func); }

Hints hintsOf(FuncOp func) { return *Record<Hints>::read(func.getHintsAttr()); }

std::vector<manifest::Extent> extentsOf(FuncOp func) {
  return *Record<std::vector<manifest::Extent>>::read(func.getExtentsAttr());
}

std::vector<manifest::Temporary> temporariesOf(FuncOp func) {
  return *Record<std::vector<manifest::Temporary>>::read(func.getTemporariesAttr());
}

Operands inputsOf(FuncOp func) { return *Record<Operands>::read(func.getInputsAttr()); }

void describe(FuncOp func, const manifest::Signature &signature, const Hints &hints,
              const std::vector<manifest::Temporary> &temporaries, const Operands &inputs) {
  MLIRContext *context = func.getContext();
  func.setSignatureAttr(withoutName(context, signature));
  func.setHintsAttr(unlessEmpty<DictionaryAttr>(context, hints));
  func.setTemporariesAttr(unlessEmpty<ArrayAttr>(context, temporaries));
  func.setInputsAttr(unlessEmpty<ArrayAttr>(context, inputs));
}

void addExtent(FuncOp func, const manifest::Extent &extent) {
  SmallVector<Attribute> all;
  if (ArrayAttr earlier = func.getExtentsAttr())
    llvm::append_range(all, earlier);
  all.push_back(Record<manifest::Extent>::write(func.getContext(), extent));
  func.setExtentsAttr(ArrayAttr::get(func.getContext(), all));
}

int64_t extentFor(FuncOp func, const manifest::Expr &value) {
  if (const auto *known = std::get_if<int64_t>(&value.value);
      value.op == manifest::Op::Constant && known && *known > 0)
    return *known;
  std::vector<manifest::Extent> extents = extentsOf(func);
  llvm::SmallDenseSet<int64_t> ragged; // Their values are only bounds.
  for (ParallelOp loop : func.getOps<ParallelOp>())
    for (RaggedOp op : loop.getOps<RaggedOp>())
      ragged.insert(int64_t(op.getExtent()));
  for (int64_t place : llvm::seq<int64_t>(std::ssize(extents)))
    if (extents[place].value == value && !ragged.contains(-1 - place))
      return -1 - place;
  addExtent(func, {value});
  return -1 - std::ssize(extents);
}

manifest::Expr valueOfExtent(FuncOp func, int64_t extent) {
  return isNamed(extent) ? extentsOf(func)[-1 - extent].value : manifest::Expr::constant(extent);
}

Value inputFor(FuncOp func, const manifest::Operand &operand) {
  MLIRContext *context = func.getContext();
  Type type = std::holds_alternative<manifest::View>(operand) ? Type(PointerType::get(context))
                                                              : IntegerType::get(context, 64);
  Operands inputs = inputsOf(func);
  for (auto [argument, input] : llvm::zip_equal(func.getBody()->getArguments(), inputs))
    if (argument.getType() == type && input == operand)
      return argument;
  inputs.push_back(operand);
  func.setInputsAttr(unlessEmpty<ArrayAttr>(context, inputs));
  return func.getBody()->addArgument(type, func.getLoc());
}

void eraseUnusedInputs(FuncOp func) {
  Operands used;
  for (auto [argument, input] : llvm::zip_equal(func.getBody()->getArguments(), inputsOf(func)))
    if (!argument.use_empty())
      used.push_back(std::move(input));
  func.getBody()->eraseArguments([](BlockArgument argument) { return argument.use_empty(); });
  func.setInputsAttr(unlessEmpty<ArrayAttr>(func.getContext(), used));
}

manifest::Signature signatureOf(KernelOp kernel) {
  return withName(kernel.getSignature(), &kernel.getBody()->front());
}

KernelOp embed(ModuleOp module, EntryModule kernel) {
  MLIRContext *context = module.getContext();
  OpBuilder builder(context);
  auto op = KernelOp::create(builder, kernel.module->getLoc(), kernel.signature.name,
                             withoutName(context, kernel.signature),
                             unlessEmpty<DictionaryAttr>(context, kernel.hints));
  op.getRegion().takeBody(kernel.module->getBodyRegion());
  SymbolTable(module).insert(op);
  return op;
}

EntryModule extract(KernelOp kernel) {
  EntryModule entry{ModuleOp::create(kernel.getLoc()), signatureOf(kernel),
                    *Record<Hints>::read(kernel.getHintsAttr())};
  entry.module->push_back(kernel.getBody()->front().clone());
  return entry;
}

manifest::Launch launchOf(LaunchOp launch) {
  return {.operands = *Record<Operands>::read(launch.getPassed()),
          .line = static_cast<int>(launch.getLine())};
}

KernelOp kernelOf(LaunchOp launch) {
  return SymbolTable::lookupNearestSymbolFrom<KernelOp>(launch, launch.getKernelAttr());
}

SmallVector<int> writesOf(LaunchOp launch, KernelOp kernel) {
  SmallVector<int> tensors;
  manifest::Launch call = launchOf(launch);
  manifest::Signature signature = signatureOf(kernel);
  for (auto [operand, argument] : llvm::zip_equal(call.operands, signature.arguments))
    if (const auto *view = std::get_if<manifest::View>(&operand);
        view && argument.mode != manifest::Mode::In)
      tensors.push_back(view->tensor);
  return tensors;
}

} // namespace tilec::tile
