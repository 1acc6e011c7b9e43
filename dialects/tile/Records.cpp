//===- Records.cpp - The manifest's structs, as attributes ----------------===//
#include "dialects/tile/Records.h"

#include "dialects/tile/ExprAttr.h"
#include "manifest/Fields.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace tilec::tile {
namespace {

using manifest::ElementType;
using manifest::Mode;

constexpr auto modes = std::to_array<StringLiteral>({"in", "out", "inout"});

template <typename T>
concept Struct = requires(T *object) { fields(object, [](const char *, auto) {}); };

struct Writer {
  Attribute write(manifest::None) { return builder.getUnitAttr(); }
  Attribute write(bool flag) { return builder.getBoolAttr(flag); }
  Attribute write(std::signed_integral auto integer) { return builder.getI64IntegerAttr(integer); }
  Attribute write(double real) { return builder.getF64FloatAttr(real); }
  Attribute write(const std::string &text) { return builder.getStringAttr(text); }
  Attribute write(ElementType type) { return builder.getStringAttr(nameOf(type)); }
  Attribute write(Mode mode) { return builder.getStringAttr(modes[static_cast<size_t>(mode)]); }
  Attribute write(const manifest::Expr &expr) { return attributeOf(builder.getContext(), expr); }

  template <typename... Ts>
  Attribute write(const std::variant<Ts...> &any) {
    return std::visit([&](const auto &item) { return write(item); }, any);
  }
  template <typename T>
  Attribute write(const std::optional<T> &item) {
    return item ? write(*item) : Attribute();
  }
  template <typename T>
  Attribute write(const std::vector<T> &items) {
    return builder.getArrayAttr(
        llvm::map_to_vector(items, [&](const T &item) { return write(item); }));
  }
  template <typename T>
  Attribute write(const std::map<std::string, T> &items) {
    NamedAttrList all;
    for (const auto &[name, item] : items)
      all.append(name, write(item));
    return builder.getDictionaryAttr(all);
  }
  template <Struct T>
  Attribute write(const T &object) {
    const T defaults{};
    NamedAttrList all;
    fields(static_cast<T *>(nullptr), [&](const char *name, auto member) {
      if (Attribute field = write(object.*member); field != write(defaults.*member))
        all.append(name, field);
    });
    return builder.getDictionaryAttr(all);
  }

  Builder builder;
};

/// Each `read` says whether the attribute has the form that `Writer` gives to that type.
struct Reader {
  static bool read(Attribute attribute, manifest::None &) { return isa<UnitAttr>(attribute); }
  static bool read(Attribute attribute, bool &flag) {
    auto found = dyn_cast<BoolAttr>(attribute);
    flag = found && found.getValue();
    return found != nullptr;
  }
  template <std::signed_integral T>
  static bool read(Attribute attribute, T &integer) {
    auto found = dyn_cast<IntegerAttr>(attribute);
    if (!found || !found.getType().isSignlessInteger(64))
      return false;
    integer = static_cast<T>(found.getInt());
    return integer == found.getInt();
  }
  static bool read(Attribute attribute, double &real) {
    auto found = dyn_cast<FloatAttr>(attribute);
    real = found ? found.getValueAsDouble() : 0;
    return found != nullptr;
  }
  static bool read(Attribute attribute, std::string &text) {
    auto found = dyn_cast<StringAttr>(attribute);
    text = found ? found.str() : "";
    return found != nullptr;
  }
  static bool read(Attribute attribute, ElementType &type) {
    std::string name;
    std::optional<ElementType> found =
        read(attribute, name) ? manifest::parseElementType(name) : std::nullopt;
    type = found.value_or(type);
    return found.has_value();
  }
  static bool read(Attribute attribute, Mode &mode) {
    std::string name;
    if (!read(attribute, name) || !llvm::is_contained(modes, name))
      return false;
    mode = static_cast<Mode>(llvm::find(modes, name) - modes.begin());
    return true;
  }
  static bool read(Attribute attribute, manifest::Expr &expr) {
    auto found = dyn_cast<ExprAttr>(attribute);
    expr = found ? exprOf(found) : manifest::Expr();
    return found != nullptr;
  }

  template <typename... Ts>
  static bool read(Attribute attribute, std::variant<Ts...> &any) {
    return (read(attribute, any.template emplace<Ts>()) || ...);
  }
  template <typename T>
  static bool read(Attribute attribute, std::optional<T> &item) {
    return read(attribute, item.emplace());
  }
  template <typename T>
  static bool read(Attribute attribute, std::vector<T> &items) {
    auto all = dyn_cast<ArrayAttr>(attribute);
    return all &&
           llvm::all_of(all, [&](Attribute item) { return read(item, items.emplace_back()); });
  }
  template <typename T>
  static bool read(Attribute attribute, std::map<std::string, T> &items) {
    auto all = dyn_cast<DictionaryAttr>(attribute);
    return all && llvm::all_of(all, [&](NamedAttribute item) {
             return read(item.getValue(), items[item.getName().str()]);
           });
  }
  template <Struct T>
  static bool read(Attribute attribute, T &object) {
    auto all = dyn_cast<DictionaryAttr>(attribute);
    if (!all)
      return false;
    size_t understood = 0;
    fields(&object, [&](const char *name, auto member) {
      Attribute field = all.get(name);
      understood += field && read(field, object.*member);
    });
    return understood == all.size();
  }
};

} // namespace

template <typename T>
Attribute Record<T>::write(MLIRContext *context, const T &value) {
  return Writer{Builder(context)}.write(value);
}

template <typename T>
std::optional<T> Record<T>::read(Attribute attribute) {
  T value;
  if (attribute && !Reader::read(attribute, value))
    return std::nullopt;
  return value;
}

template struct Record<manifest::Signature>;
template struct Record<Hints>;
template struct Record<manifest::Extent>;
template struct Record<std::vector<manifest::Extent>>;
template struct Record<std::vector<manifest::Temporary>>;
template struct Record<std::vector<manifest::Operand>>;

} // namespace tilec::tile
