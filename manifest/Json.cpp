//===- Json.cpp - The manifest as JSON ------------------------------------===//
//
// A field that has its default value is left out, and an unknown one is
// ignored, so a later release may add a field without a new format. Names here
// and in Fields.h are part of the format, and must not change.
//
//===----------------------------------------------------------------------===//
#include "manifest/Consistency.h"
#include "manifest/Fields.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tilec::manifest {
namespace {

using Json = nlohmann::ordered_json;

// An enumeration's names, in the order of its values.
using Names = std::vector<std::string_view>;
Names namesOf(Mode) { return {"in", "out", "inout"}; }
Names namesOf(Parameter::Kind) {
  return {"scalar", "pointer", "stride", "dimension", "numPrograms", "tensorMap", "order"};
}
Names namesOf(Op) {
  return {"constant",  "dimension", "argument", "cast", "neg", "abs", "not",   "~",
          "next_pow2", "+",         "-",        "*",    "/",   "//",  "cdiv",  "%",
          "**",        "min",       "max",      "<<",   ">>",  "&",   "|",     "^",
          "==",        "!=",        "<",        "<=",   ">",   ">=",  "select"};
}

template <typename T>
concept Plain = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;
template <typename T>
concept Named = requires(T value) { namesOf(value); };

/// Converts each way. `read` throws on JSON of the wrong form.
struct Codec {
  static Json write(const Plain auto &value) { return value; }
  static void read(const Json &json, Plain auto &value) { json.get_to(value); }

  static Json write(const Named auto &value) { return namesOf(value).at(int(value)); }
  template <Named T>
  static void read(const Json &json, T &value) {
    Names names = namesOf(value);
    auto found = std::find(names.begin(), names.end(), json.get<std::string>());
    require(found != names.end(), json);
    value = T(found - names.begin());
  }

  // Values and scalars are spelt as in the language, since JSON lacks `inf` and `nan`.
  static Json write(const Value &value) { return spell(value); }
  static void read(const Json &json, Value &value) {
    std::optional<Value> parsed = parseValue(json.get<std::string>());
    require(parsed.has_value(), json);
    value = *parsed;
  }

  static Json write(const ElementType &type) { return nameOf(type); }
  static void read(const Json &json, ElementType &type) {
    std::optional<ElementType> parsed = parseElementType(json.get<std::string>());
    require(parsed.has_value(), json);
    type = *parsed;
  }

  static Json write(const Scalar &scalar) {
    const auto *integer = std::get_if<std::int64_t>(&scalar);
    return integer ? Json(*integer) : write(Value(std::get<double>(scalar)));
  }
  static void read(const Json &json, Scalar &scalar) {
    Value value;
    if (json.is_number_integer()) {
      scalar = json.get<std::int64_t>();
      return;
    }
    read(json, value);
    require(std::holds_alternative<double>(value), json);
    scalar = std::get<double>(value);
  }

  // An expression is a constant, or a list such as ["cdiv", ["dimension", 0], 128].
  static Json write(const Expr &expr) {
    if (expr.op == Op::Constant)
      return write(expr.value);
    Json json = Json::array({write(expr.op)});
    for (const Expr &operand : expr.operands)
      json.push_back(write(operand));
    if (expr.op == Op::Cast)
      json.push_back(write(expr.type));
    else if (expr.operands.empty())
      json.push_back(expr.index);
    return json;
  }
  static void read(const Json &json, Expr &expr) {
    expr = {};
    if (!json.is_array())
      return read(json, expr.value);
    read(json.at(0), expr.op);
    for (int i = 1; i <= arityOf(expr.op); ++i)
      read(json.at(i), expr.operands.emplace_back());
    if (expr.op == Op::Cast)
      read(json.at(2), expr.type);
    else if (expr.operands.empty())
      read(json.at(1), expr.index);
  }

  // An operand is null, an expression, or the object of a view.
  static Json write(const Operand &operand) {
    if (const auto *view = std::get_if<View>(&operand))
      return write(*view);
    const auto *scalar = std::get_if<Expr>(&operand);
    return scalar ? write(*scalar) : Json();
  }
  static void read(const Json &json, Operand &operand) {
    if (json.is_object())
      read(json, operand.emplace<View>());
    else if (!json.is_null())
      read(json, operand.emplace<Expr>());
  }

  template <typename T>
  static Json write(const std::optional<T> &item) {
    return item ? write(*item) : Json();
  }
  template <typename T>
  static void read(const Json &json, std::optional<T> &item) {
    read(json, item.emplace());
  }

  template <typename T>
  static Json write(const std::vector<T> &items) {
    Json json = Json::array();
    for (const T &item : items)
      json.push_back(write(item));
    return json;
  }
  template <typename T>
  static void read(const Json &json, std::vector<T> &items) {
    require(json.is_array(), json);
    for (const Json &item : json)
      read(item, items.emplace_back());
  }

  template <typename T>
  static Json write(const std::map<std::string, T> &items) {
    Json json = Json::object();
    for (const auto &[name, item] : items)
      json[name] = write(item);
    return json;
  }
  template <typename T>
  static void read(const Json &json, std::map<std::string, T> &items) {
    require(json.is_object(), json);
    for (auto item = json.begin(); item != json.end(); ++item)
      read(*item, items[item.key()]);
  }

  template <typename T>
    requires(std::is_aggregate_v<T>)
  static Json write(const T &object) {
    Json json = Json::object();
    // Growing would copy every field so far, since keys are constant.
    std::size_t count = 0;
    fields(static_cast<T *>(nullptr), [&](const char *, auto) { ++count; });
    json.get_ref<Json::object_t &>().reserve(count);
    fields(static_cast<T *>(nullptr), [&](const char *name, auto member) {
      Json field = write(object.*member);
      if (std::is_enum_v<std::decay_t<decltype(object.*member)>> || field != write(T{}.*member))
        json[name] = std::move(field);
    });
    return json;
  }
  template <typename T>
    requires(std::is_aggregate_v<T>)
  static void read(const Json &json, T &object) {
    require(json.is_object(), json);
    fields(&object, [&](const char *name, auto member) {
      if (json.contains(name))
        read(json.at(name), object.*member);
    });
  }

  static std::string flat(const Json &json) {
    return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  }
  static void require(bool holds, const Json &json) {
    if (!holds)
      throw std::runtime_error("unexpected " + flat(json).substr(0, 60));
  }
};

/// Takes 1 from `room` for each value in `json`, but stops once there is none.
int roomAfter(const Json &json, int room) {
  if (json.is_structured())
    for (auto item = json.begin(); item != json.end() && room > 0; ++item)
      room = roomAfter(*item, room);
  return room - 1;
}

/// Keeps whatever is short on one line.
std::string layOut(const Json &json, const std::string &indent) {
  constexpr int width = 100;
  bool isExpression = json.is_array() && !json.empty() && json[0].is_string();
  if (isExpression || !json.is_structured())
    return Codec::flat(json);
  if (roomAfter(json, width) >= 0)
    if (std::string line = Codec::flat(json); line.size() <= width)
      return line;
  std::string text = json.is_object() ? "{" : "[";
  for (auto item = json.begin(); item != json.end(); ++item) {
    text.append(item == json.begin() ? "\n " : ",\n ").append(indent);
    text.append(json.is_object() ? Codec::flat(item.key()) + ": " : "");
    text.append(layOut(*item, indent + " "));
  }
  return text + (json.is_object() ? "}" : "]");
}

} // namespace

std::string toJson(const Manifest &manifest) { return layOut(Codec::write(manifest), ""); }

Expected<Manifest> fromJson(std::string_view text) {
  auto limitDepth = [](int depth, Json::parse_event_t, Json &) {
    if (depth > 1000)
      throw std::runtime_error("too much nesting");
    return true;
  };
  Manifest manifest;
  try {
    Codec::read(Json::parse(text, limitDepth), manifest);
  } catch (const std::exception &problem) {
    return Error{ErrorCode::Program, std::string("its manifest is unreadable: ") + problem.what()};
  }
  TILE_TRY(checkConsistency(manifest));
  return manifest;
}

} // namespace tilec::manifest
