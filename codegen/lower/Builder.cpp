//===- Builder.cpp - Writing one thread's scalar code ---------------------===//
#include "codegen/lower/Builder.h"

#include "dialects/sm/SmDialect.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec::codegen {

Int Int::like(int64_t constant) const {
  return builder->wrap(builder->constant(builder->getIntegerAttr(value.getType(), constant)));
}

Int Int::to(unsigned width) const {
  Type type = builder->getIntegerType(width);
  if (type == value.getType())
    return *this;
  return builder->wrap(width < value.getType().getIntOrFloatBitWidth()
                           ? builder->createOrFold<arith::TruncIOp>(type, value)
                           : builder->createOrFold<arith::ExtSIOp>(type, value));
}

Int Int::zeroExtended(unsigned width) const {
  Type type = builder->getIntegerType(width);
  return type == value.getType()
             ? *this
             : builder->wrap(builder->createOrFold<arith::ExtUIOp>(type, value));
}

Int Int::select(Int ifTrue, Int ifFalse) const {
  return builder->wrap(builder->createOrFold<arith::SelectOp>(value, ifTrue.value, ifFalse.value));
}

bool Int::isTrue() const { return matchPattern(value, m_One()); }

Builder::Builder(Location location, Block *entry)
    : ImplicitLocOpBuilder(location, entry, entry->end()), entry(entry) {}

Value Builder::constant(TypedAttr value) {
  Value &known = constants[value];
  if (!known) {
    OpBuilder top = OpBuilder::atBlockBegin(entry);
    known = arith::ConstantOp::create(top, entry->getParentOp()->getLoc(), value);
  }
  return known;
}

Value Builder::variable(Type type, int64_t count) {
  Value size = i32(count);
  InsertionGuard guard(*this);
  setInsertionPointAfterValue(size);
  return LLVM::AllocaOp::create(*this, LLVM::LLVMPointerType::get(getContext()), type, size);
}

Value Builder::variable(Int initial) {
  Value address = variable(getI32Type());
  assign(address, initial);
  return address;
}

Int Builder::read(Value variable) {
  return wrap(LLVM::LoadOp::create(*this, getI32Type(), variable));
}

void Builder::assign(Value variable, Int value) { LLVM::StoreOp::create(*this, value, variable); }

void Builder::when(Int condition, function_ref<void()> body) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(scf::IfOp::create(*this, Value(condition)).thenBlock());
  body();
}

Values Builder::choose(Int condition, function_ref<Values()> ifTrue,
                       function_ref<Values()> ifFalse) {
  auto arm = [this](function_ref<Values()> body) {
    return [this, body](OpBuilder &, Location) { scf::YieldOp::create(*this, body()); };
  };
  return scf::IfOp::create(*this, Value(condition), arm(ifTrue), arm(ifFalse)).getResults();
}

Values Builder::loop(Int begin, Int end, Int step, ArrayRef<Value> initial,
                     function_ref<Values(Int, Values)> body) {
  auto build = [&](OpBuilder &, Location, Value counter, ValueRange carried) {
    scf::YieldOp::create(*this, body(wrap(counter), carried));
  };
  return scf::ForOp::create(*this, begin, end, step, initial, build).getResults();
}

Value Builder::bitcast(Value value, Type type) {
  return value.getType() == type ? value : LLVM::BitcastOp::create(*this, type, value);
}

// LLVM would take each byte out and put it back, at three instructions apiece.
Value Builder::permute(ArrayRef<Value> bytes) {
  Values words;
  int selector = 0;
  for (auto [index, byte] : llvm::enumerate(bytes)) {
    auto [word, place] = origins.lookup(byte);
    if (word && !llvm::is_contained(words, word))
      words.push_back(word);
    if (!word || words.size() > 2)
      return {};
    selector |= (place + (word == words[0] ? 0 : 4)) << 4 * index;
  }
  Int low = wrap(words.front()).zeroExtended(32), high = wrap(words.back()).zeroExtended(32);
  if (selector != (bytes.size() == 4 ? 0x3210 : 0x10))
    low = wrap(ptx(Purity::Pure, "prmt.b32 $0, $1, $2, " + std::to_string(selector) + ";",
                   getI32Type(), {low, high})[0]);
  return low.to(8 * bytes.size());
}

Values Builder::pack(ArrayRef<Value> elements) {
  Type element = elements[0].getType();
  if (element.isInteger(1))
    return pack(llvm::map_to_vector(elements,
                                    [&](Value bit) -> Value { return wrap(bit).zeroExtended(8); }));
  size_t bytes = sm::bytesOf(element);
  if (bytes * elements.size() == 1)
    return {wrap(elements[0]).zeroExtended(16)};
  Values words;
  size_t perWord = std::min(elements.size(), std::max<size_t>(4 / bytes, 1));
  for (size_t first = 0; first < elements.size(); first += perWord) {
    Value group = bytes == 1 ? permute(elements.slice(first, perWord)) : elements[first];
    if (perWord > 1 && (bytes > 1 || !group)) {
      group = LLVM::PoisonOp::create(*this, VectorType::get(perWord, element));
      for (size_t i = 0; i < perWord; ++i)
        group = LLVM::InsertElementOp::create(*this, group, elements[first + i], i32(i));
    }
    Int bits = wrap(bitcast(group, getIntegerType(8 * bytes * perWord)));
    if (bytes == 8)
      words.append({bits.to(32), (bits >> 32).to(32)});
    else
      words.push_back(bits);
  }
  return words;
}

Values Builder::unpack(ArrayRef<Value> words, Type element, size_t count) {
  Values elements;
  unsigned width = 8 * sm::bytesOf(element);
  for (size_t i = 0; i < count; ++i) {
    Int bits = wrap(words[i * width / 32]);
    bits = width == 64 ? bits.zeroExtended(64) | wrap(words[2 * i + 1]).zeroExtended(64) << 32
                       : (bits >> (i * width % 32)).to(element.getIntOrFloatBitWidth());
    elements.push_back(bitcast(bits, element));
    if (element.isInteger(8))
      origins.try_emplace(elements.back(), words[i / 4], i % 4);
  }
  return elements;
}

static StringRef constraintOf(Type type) {
  if (type.isF32())
    return "f";
  return type.isInteger(1) ? "b" : type.isInteger(16) ? "h" : type.isInteger(32) ? "r" : "l";
}

Values Builder::ptx(Purity purity, StringRef text, TypeRange results, ArrayRef<Value> inputs,
                    ArrayRef<Value> tied) {
  SmallVector<std::string> constraints;
  for (Type type : results)
    constraints.push_back(("=" + constraintOf(type)).str());
  for (Value input : inputs)
    constraints.push_back(constraintOf(input.getType()).str());
  for (size_t i = 0; i < tied.size(); ++i)
    constraints.push_back(std::to_string(i));
  if (purity == Purity::Ordered)
    constraints.emplace_back("~{memory}");

  SmallVector<Type> types(results);
  if (results.size() > 1)
    types = {LLVM::LLVMStructType::getLiteral(getContext(), types)};
  Values operands(inputs);
  llvm::append_range(operands, tied);
  auto call = LLVM::InlineAsmOp::create(*this, TypeRange(types), operands, text,
                                        llvm::join(constraints, ","), purity == Purity::Ordered,
                                        false, LLVM::TailCallKind::None, nullptr, nullptr);
  if (results.size() <= 1)
    return call->getResults();
  Values values;
  for (int64_t i = 0; i < std::ssize(results); ++i)
    values.push_back(LLVM::ExtractValueOp::create(*this, call.getRes(), ArrayRef(i)));
  return values;
}

Value Builder::f32Instruction(StringRef name, ArrayRef<Value> inputs) {
  std::string text = (name + (inputs.size() == 1 ? " $0, $1;" : " $0, $1, $2;")).str();
  return ptx(Purity::Pure, text, getF32Type(), inputs)[0];
}

std::string operandList(size_t first, size_t count) {
  std::string list = "{";
  for (size_t i = 0; i < count; ++i)
    list += (i ? ", $" : "$") + std::to_string(first + i);
  return list + "}";
}

/// The instruction's type, and its list of registers from operand `first`.
static std::pair<std::string, std::string> dataOperand(int64_t bytes, size_t first) {
  if (bytes <= 4)
    return {"b" + std::to_string(8 * bytes), "$" + std::to_string(first)};
  return {"v" + std::to_string(bytes / 4) + ".b32", operandList(first, bytes / 4)};
}

/// Takes a constant out of `address`, for the instruction to add. LLVM would spell a small one as
/// an `or`, which ptxas cannot fold.
static std::string takeOffset(Int &address, Builder &b) {
  auto sum = Value(address).getDefiningOp<arith::AddIOp>();
  std::optional<int64_t> offset = sum ? getConstantIntValue(sum.getRhs()) : std::nullopt;
  if (!offset || !llvm::isUInt<23>(*offset))
    return "";
  address = b.wrap(sum.getLhs());
  return "+" + std::to_string(*offset);
}

// LLVM has no predicated access, and a branch around each one would cost compile time and code.
Values Builder::load(StringRef space, Int address, int64_t bytes, Int active,
                     ArrayRef<Value> otherwise) {
  size_t words = otherwise.size();
  auto [type, data] = dataOperand(bytes, 0);
  std::string text = llvm::formatv("ld.{0}.{1} {2}, [${3}{4}];", space, type, data, words,
                                   takeOffset(address, *this));
  TypeRange results = ValueRange(otherwise);
  if (active.isTrue())
    return ptx(Purity::Ordered, text, results, {address});
  return ptx(Purity::Ordered, "@$" + std::to_string(words + 1) + " " + text, results,
             {address, active}, otherwise);
}

void Builder::store(StringRef space, Int address, ArrayRef<Value> elements, Int active) {
  std::string offset = takeOffset(address, *this);
  Values operands{address};
  llvm::append_range(operands, pack(elements));
  auto [type, data] = dataOperand(elements.size() * sm::bytesOf(elements[0].getType()), 1);
  std::string text = llvm::formatv("st.{0}.{1} [$0{2}], {3};", space, type, offset, data);
  if (!active.isTrue()) {
    text = "@$" + std::to_string(operands.size()) + " " + text;
    operands.push_back(active);
  }
  ptx(Purity::Ordered, text, {}, operands);
}

Int Builder::inBlock(Int rank, Int address) {
  return wrap(
      ptx(Purity::Pure, "mapa.shared::cluster.u32 $0, $1, $2;", getI32Type(), {address, rank})[0]);
}

void Builder::storeShared(Int address, ArrayRef<Value> elements, Int active) {
  if (cluster == 1)
    return store("shared", address, elements, active);
  for (int rank = 0; rank < cluster; ++rank)
    store("shared::cluster", inBlock(i32(rank), address), elements, active);
}

} // namespace tilec::codegen
