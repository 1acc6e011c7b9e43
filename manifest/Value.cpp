//===- Value.cpp - Element types, scalars and compile-time values ---------===//
#include "manifest/Value.h"

#include <array>
#include <charconv>

namespace tilec::manifest {
namespace {

struct TypeRow {
  std::string_view name;
  int bytes;
};

constexpr std::array<TypeRow, 15> types = {{{"bool", 1},
                                            {"i8", 1},
                                            {"i16", 2},
                                            {"i32", 4},
                                            {"i64", 8},
                                            {"u8", 1},
                                            {"u16", 2},
                                            {"u32", 4},
                                            {"u64", 8},
                                            {"f8e4m3", 1},
                                            {"f8e5m2", 1},
                                            {"f16", 2},
                                            {"bf16", 2},
                                            {"f32", 4},
                                            {"f64", 8}}};

/// Reads all of `text` with `std::from_chars`.
template <typename T, typename... Base>
std::optional<T> parseWhole(std::string_view text, Base... base) {
  T value{};
  const char *begin = text.data(), *end = begin + text.size();
  auto [stop, problem] = std::from_chars(begin, end, value, base...);
  return problem == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

std::optional<Value> parseNumber(std::string_view text) {
  std::string digits(text);
  std::erase(digits, '_');
  bool negative = digits.starts_with('-');
  if (negative || digits.starts_with('+'))
    digits.erase(0, 1);
  if (text.starts_with('_') || digits.starts_with('-'))
    return std::nullopt;
  int base = digits.starts_with("0x") ? 16 : digits.starts_with("0b") ? 2 : 10;
  if (base != 10 || digits.find_first_not_of("0123456789") == std::string::npos) {
    auto magnitude = parseWhole<std::uint64_t>(digits.substr(base == 10 ? 0 : 2), base);
    if (!magnitude || *magnitude > std::uint64_t{INT64_MAX} + negative)
      return std::nullopt;
    return static_cast<std::int64_t>(negative ? 0 - *magnitude : *magnitude);
  }
  if (auto real = parseWhole<double>(digits))
    return negative ? -*real : *real;
  return std::nullopt;
}

} // namespace

std::string_view nameOf(ElementType type) { return types[static_cast<int>(type)].name; }

std::optional<ElementType> parseElementType(std::string_view name) {
  for (std::size_t i = 0; i < types.size(); ++i)
    if (types[i].name == (name == "int" ? "i64" : name))
      return static_cast<ElementType>(i);
  return std::nullopt;
}

int bytesOf(ElementType type) { return types[static_cast<int>(type)].bytes; }
bool isFloat(ElementType type) { return type >= ElementType::F8E4M3; }
bool isSigned(ElementType type) { return type >= ElementType::I8 && type <= ElementType::I64; }
bool isUnsigned(ElementType type) { return type >= ElementType::U8 && type <= ElementType::U64; }

std::string spell(const Value &value) {
  if (auto *flag = std::get_if<bool>(&value))
    return *flag ? "true" : "false";
  if (auto *integer = std::get_if<std::int64_t>(&value))
    return std::to_string(*integer);
  if (auto *type = std::get_if<ElementType>(&value))
    return std::string(nameOf(*type));
  if (auto *real = std::get_if<double>(&value)) {
    std::array<char, 32> buffer;
    std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), *real).ptr);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  return "None";
}

std::optional<Value> parseValue(std::string_view text) {
  if (text == "true" || text == "True")
    return true;
  if (text == "false" || text == "False")
    return false;
  if (text == "None")
    return None();
  if (auto type = parseElementType(text))
    return *type;
  return parseNumber(text);
}

} // namespace tilec::manifest
