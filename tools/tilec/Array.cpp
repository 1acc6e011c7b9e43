//===- Array.cpp - A dense tensor on the host -----------------------------===//
#include "tools/tilec/Array.h"

#include "runtime/core/Message.h"

#include <cmath>
#include <random>
#include <sstream>

namespace tilec::cli {

using namespace manifest;
using core::wrongArgument;

namespace {

/// An element's value. Unlike a `Scalar` or a `double`, this holds every `u64` and `i64` exactly.
long double valueAt(const Array &array, std::size_t index) {
  Scalar value = array.get(index);
  if (array.type == ElementType::U64)
    return std::uint64_t(std::get<std::int64_t>(value));
  return std::visit([](auto number) -> long double { return number; }, value);
}

std::string show(long double value, bool isFloat) {
  std::ostringstream text;
  text.precision(isFloat ? 6 : 20);
  text << value;
  return text.str();
}

/// The position in memory of the element that comes `index`th in row-major order.
std::size_t positionOf(const Array &array, const std::vector<std::int64_t> &strides,
                       std::size_t index) {
  std::size_t position = 0;
  for (std::size_t axis = strides.size(); axis-- > 0; index /= array.shape[axis])
    position += index % array.shape[axis] * strides[axis];
  return position;
}

} // namespace

std::vector<std::int64_t> Array::strides() const {
  std::vector<std::int64_t> result(shape.size());
  std::int64_t step = 1;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    std::size_t axis = columnMajor ? i : shape.size() - 1 - i;
    result[axis] = step;
    step *= std::max<std::int64_t>(shape[axis], 1);
  }
  return result;
}

Scalar Array::get(std::size_t index) const {
  return readElement(type, &bytes[index * bytesOf(type)]);
}

void Array::set(std::size_t index, Scalar value) {
  writeElement(type, value, &bytes[index * bytesOf(type)]);
}

std::optional<std::size_t> byteCount(ElementType type, const std::vector<std::int64_t> &shape) {
  double count = bytesOf(type), reach = count;
  for (std::int64_t extent : shape) {
    count *= double(extent);
    reach *= double(std::max<std::int64_t>(extent, 1));
  }
  return reach < 0x1p52 ? std::optional(std::size_t(count)) : std::nullopt;
}

Expected<Array> generate(std::string_view kind, ElementType type, std::vector<std::int64_t> shape,
                         std::uint64_t seed) {
  std::optional<std::size_t> bytes = byteCount(type, shape);
  if (!bytes)
    return wrongArgument("it has too many elements");
  if (kind.starts_with("rand") && !isFloat(type))
    return wrongArgument("`", kind, "` makes floats, not `", nameOf(type), "`");
  Array array{type, std::move(shape), false, std::string(*bytes, '\0')};
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> uniform;
  auto belowOne = [&] {
    double value = 1;
    while (value >= 1)
      value = toDouble(cast(type, uniform(random)));
    return value;
  };
  for (std::size_t i = 0; kind != "zeros" && i < array.size(); ++i)
    array.set(i, kind == "randn" ? normal(random) : kind == "rand" ? belowOne() : 1.0);
  return array;
}

Expected<Array> convert(Array array, ElementType type) {
  if (array.type == type)
    return array;
  if (isFloat(array.type) && !isFloat(type))
    return wrongArgument("its `", nameOf(array.type), "` elements cannot become `", nameOf(type),
                         "`");
  Array result{type, array.shape, array.columnMajor,
               std::string(array.size() * bytesOf(type), '\0')};
  for (std::size_t i = 0; i < array.size(); ++i) {
    long double value = valueAt(array, i);
    result.set(i, value > INT64_MAX ? Scalar(double(value)) : array.get(i));
    if (!isFloat(type) && valueAt(result, i) != value)
      return wrongArgument("its element ", show(value, false), " does not fit `", nameOf(type),
                           "`");
  }
  return result;
}

Array toRowMajor(Array array) {
  if (!array.columnMajor)
    return array;
  Array result{array.type, array.shape};
  std::vector<std::int64_t> strides = array.strides();
  std::size_t bytes = bytesOf(array.type);
  for (std::size_t i = 0; i < array.size(); ++i)
    result.bytes.append(array.bytes, positionOf(array, strides, i) * bytes, bytes);
  return result;
}

std::string summarise(const Array &array) {
  std::string text = core::concat(nameOf(array.type), "[");
  for (std::int64_t extent : array.shape)
    text += core::concat(text.ends_with('[') ? "" : ", ", extent);
  text += "]";
  if (array.size() == 0)
    return text;

  constexpr std::size_t shown = 8;
  std::vector<std::int64_t> strides = array.strides();
  for (std::size_t i = 0; i < std::min(array.size(), shown); ++i)
    text += (i ? ", " : " = ") +
            show(valueAt(array, positionOf(array, strides, i)), isFloat(array.type));
  if (array.size() <= shown)
    return text;

  long double least = NAN, most = NAN, total = 0;
  std::size_t nans = 0;
  for (std::size_t i = 0; i < array.size(); ++i) {
    long double value = valueAt(array, i);
    least = std::fmin(least, value);
    most = std::fmax(most, value);
    total += value;
    nans += std::isnan(value);
  }
  return core::concat(text, ", ...; min ", show(least, isFloat(array.type)), ", max ",
                      show(most, isFloat(array.type)), ", mean ", show(total / array.size(), true),
                      nans ? core::concat(", ", nans, " NaN") : "");
}

} // namespace tilec::cli
