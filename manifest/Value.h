//===- Value.h - Element types, scalars and compile-time values -----------===//
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace tilec::manifest {

enum class ElementType {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F8E4M3,
  F8E5M2,
  F16,
  BF16,
  F32,
  F64,
};

/// The type's name in the language, such as `bf16`.
std::string_view nameOf(ElementType type);
/// The type of that name; `int` is `i64`.
std::optional<ElementType> parseElementType(std::string_view name);
/// The size of one element in memory; a bool takes one byte.
int bytesOf(ElementType type);
bool isFloat(ElementType type);
bool isSigned(ElementType type);   ///< `i8` to `i64`.
bool isUnsigned(ElementType type); ///< `u8` to `u64`.

/// A number at run time. A bool is 0 or 1, and a `u64` is held as its bits.
using Scalar = std::variant<std::int64_t, double>;

/// What a tensor that is left out is set to, as in `-D bias=None`.
using None = std::monostate;
/// The value of a compile-time parameter.
using Value = std::variant<None, bool, std::int64_t, double, ElementType>;
/// What `-D` sets: compile-time parameters, dimensions, and tensors that are left out.
using Definitions = std::map<std::string, Value>;

/// The value as the language spells it; `parseValue` reads it back exactly.
std::string spell(const Value &value);
/// Reads a number, `true`, `false`, `None` or a type's name.
std::optional<Value> parseValue(std::string_view text);

} // namespace tilec::manifest
