//===- Npy.cpp - NumPy's file format --------------------------------------===//
#include "tools/tilec/Npy.h"

#include "runtime/core/Message.h"

#include <algorithm>
#include <charconv>

namespace tilec::cli {
namespace {

using core::concat;
using core::wrongArgument;
using manifest::ElementType;

/// NumPy's name for a type, such as `f4`; empty if it has none.
std::string codeOf(ElementType type) {
  if (type == ElementType::BF16 || (isFloat(type) && bytesOf(type) == 1))
    return "";
  return concat(isFloat(type)      ? "f"
                : isSigned(type)   ? "i"
                : isUnsigned(type) ? "u"
                                   : "b",
                bytesOf(type));
}

/// The rest of the header from the value of `key` on; empty without that key.
std::string_view valueOf(std::string_view header, std::string_view key) {
  std::size_t at = header.find(key);
  if (at != std::string_view::npos)
    at = header.find_first_not_of(": ", at + key.size() + 1);
  return header.substr(std::min(at, header.size()));
}

std::optional<std::vector<std::int64_t>> parseShape(std::string_view text) {
  if (!text.starts_with('('))
    return std::nullopt;
  std::vector<std::int64_t> shape;
  const char *at = text.data() + 1, *end = text.data() + text.size();
  for (; at != end && *at != ')'; ++at) {
    // Python 2 wrote an `L` after each extent.
    if (*at == ' ' || *at == ',' || *at == 'L')
      continue;
    auto [stop, problem] = std::from_chars(at, end, shape.emplace_back());
    if (problem != std::errc() || shape.back() < 0)
      return std::nullopt;
    at = stop - 1;
  }
  return at == end ? std::nullopt : std::optional(shape);
}

} // namespace

Expected<Array> parseNpy(std::string file) {
  if (!file.starts_with(npyMagic) || file.size() < 12)
    return wrongArgument("it is not a .npy file");
  int version = std::uint8_t(file[npyMagic.size()]);
  if (version < 1 || version > 3)
    return wrongArgument("it has version ", version, " of the .npy format, not 1 to 3");
  ElementType lengthType = version == 1 ? ElementType::U16 : ElementType::U32;
  std::size_t start = 8 + bytesOf(lengthType);
  std::size_t length = std::get<std::int64_t>(readElement(lengthType, &file[8]));
  std::string header = file.substr(start, length);

  std::string_view description = valueOf(header, "descr"), order = valueOf(header, "fortran_order");
  auto shape = parseShape(valueOf(header, "shape"));
  if (header.size() < length || description.size() < 3 || !shape ||
      !(order.starts_with("True") || order.starts_with("False")))
    return wrongArgument("its header is damaged");
  std::string_view code = description.substr(2, description.find(description[0], 2) - 2);
  std::optional<ElementType> type;
  for (int i = 0; i <= int(ElementType::F64); ++i)
    if (!code.empty() && codeOf(ElementType(i)) == code)
      type = ElementType(i);
  // NumPy records only the kind and size of ml_dtypes' types, which tell these two from the rest.
  if (code == "V2" || code == "f1")
    type = code == "V2" ? ElementType::BF16 : ElementType::F8E5M2;
  if (code == "V1")
    return wrongArgument("it does not say which 8-bit type its elements have; save them as "
                         "`float32`, or in a .safetensors file");
  if (!type)
    return wrongArgument("its elements are not bools, integers, or floats of 16 to 64 bits");

  file.erase(0, start + length);
  if (byteCount(*type, *shape) != file.size())
    return wrongArgument("its ", file.size(), " bytes of data do not match its shape");
  if (description[1] == '>')
    for (auto at = file.begin(); at != file.end(); at += bytesOf(*type))
      std::reverse(at, at + bytesOf(*type));
  return Array{*type, *shape, order.starts_with("True"), std::move(file)};
}

std::string formatNpy(Array array) {
  if (codeOf(array.type).empty())
    array = std::move(*convert(std::move(array), ElementType::F32));
  std::string header =
      concat("{'descr': '", bytesOf(array.type) == 1 ? "|" : "<", codeOf(array.type),
             "', 'fortran_order': ", array.columnMajor ? "True" : "False", ", 'shape': (");
  for (std::int64_t extent : array.shape)
    header += concat(extent, ", ");
  header += "), }";
  // The data starts on 64 bytes: after 10 of magic, version and length, and a line break.
  header.append(63 - (10 + header.size()) % 64, ' ').append("\n");
  std::string lead{1, 0, char(header.size() % 256), char(header.size() / 256)};
  return concat(npyMagic, lead, header, array.bytes);
}

} // namespace tilec::cli
