//===- Values.cpp - Reads and writes the structs of tile.h ----------------===//
#include "api/Values.h"

#include "api/Dlpack.h"
#include "manifest/Hints.h"
#include "runtime/core/Message.h"
#include "runtime/core/Targets.h"

#include <algorithm>
#include <cstring>

namespace tilec::api {
namespace {

using core::wrongArgument;

constexpr int dlpackCuda = 2, maxRank = 64;

/// An error's message continues a sentence that starts with the argument's name.
Expected<core::Operand> readTensor(const TileTensor *view, bool allowUntyped) {
  if (!view || (view->rank > 0 && !view->shape))
    return wrongArgument("has a null tensor or shape");
  if (view->rank < 0 || view->rank > maxRank)
    return wrongArgument("has an impossible rank, or not one stride for each axis");
  std::optional<manifest::ElementType> type = manifest::fromDlpack(view->type);
  if (!type && !(allowUntyped && view->type.bits == 0))
    return wrongArgument("has an element type that Tile lacks (code ", view->type.code, ", ",
                         view->type.bits, " bits, ", view->type.lanes, " lanes)");
  core::Tensor tensor{.data = reinterpret_cast<driver::Address>(view->data) + view->byteOffset,
                      .type = type.value_or(manifest::ElementType::F32),
                      .shape = {view->shape, view->shape + view->rank},
                      .strides = std::vector<std::int64_t>(view->rank),
                      .typed = type.has_value(),
                      .onGpu = view->deviceType == dlpackCuda};
  std::int64_t dense = 1;
  for (int axis = view->rank; axis-- > 0;) {
    tensor.strides[axis] = view->strides ? view->strides[axis] : dense;
    if (__builtin_mul_overflow(dense, tensor.shape[axis], &dense))
      dense = INT64_MAX;
  }
  return core::Operand(std::move(tensor));
}

Expected<core::Operand> readOperand(const TileValue &value, bool allowUntyped) {
  switch (value.kind) {
  case TILE_VALUE_NONE:
    return core::Operand();
  case TILE_VALUE_BOOL:
    return core::Operand(value.as.integer != 0);
  case TILE_VALUE_INT:
    return core::Operand(value.as.integer);
  case TILE_VALUE_UINT:
    return core::Operand(value.as.natural);
  case TILE_VALUE_FLOAT:
    return core::Operand(value.as.real);
  case TILE_VALUE_TENSOR:
    return readTensor(value.as.tensor, allowUntyped);
  default:
    return wrongArgument("is neither a number nor a tensor");
  }
}

std::optional<manifest::Value> readValue(const TileValue &value) {
  switch (value.kind) {
  case TILE_VALUE_NONE:
    return manifest::None();
  case TILE_VALUE_BOOL:
    return value.as.integer != 0;
  case TILE_VALUE_INT:
    return value.as.integer;
  case TILE_VALUE_UINT:
    return value.as.integer < 0 ? std::nullopt : std::optional(value.as.integer);
  case TILE_VALUE_FLOAT:
    return value.as.real;
  case TILE_VALUE_TYPE:
    return manifest::fromDlpack(value.as.type);
  default:
    return std::nullopt;
  }
}

Expected<std::map<std::string, int>> readHints(const TileSetting *settings, std::size_t count) {
  Expected<manifest::Definitions> values = readSettings(settings, count);
  TILE_TRY(values);
  std::map<std::string, int> hints;
  for (const auto &[name, value] : *values) {
    if (!manifest::isHint(name))
      return wrongArgument("there is no hint `", name,
                           "`; there are `warps`, `stages`, `cluster`, "
                           "`schedule`, and `schedule_1` and so on");
    const auto *number = std::get_if<std::int64_t>(&value);
    int least = manifest::leastValueOfHint(name);
    if (!number || *number < least || *number > INT32_MAX)
      return wrongArgument("hint `", name, "` must be ", least ? "" : "0 or ",
                           "a positive integer, not ", spell(value));
    hints[name] = int(*number);
  }
  return hints;
}

} // namespace

Expected<manifest::Definitions> readSettings(const TileSetting *settings, std::size_t count) {
  manifest::Definitions definitions;
  for (std::size_t i = 0; i < count; ++i) {
    if (!settings || !settings[i].name)
      return wrongArgument("setting ", i, " has no name");
    std::optional<manifest::Value> value = readValue(settings[i].value);
    if (!value)
      return wrongArgument("`", settings[i].name,
                           "` must be set to an `int`, a float, a bool, an element type or `None`");
    definitions[settings[i].name] = *value;
  }
  return definitions;
}

TileValue writeValue(const manifest::Value &value) {
  if (const auto *flag = std::get_if<bool>(&value))
    return {TILE_VALUE_BOOL, {.integer = *flag}};
  if (const auto *integer = std::get_if<std::int64_t>(&value))
    return {TILE_VALUE_INT, {.integer = *integer}};
  if (const auto *real = std::get_if<double>(&value))
    return {TILE_VALUE_FLOAT, {.real = *real}};
  if (const auto *type = std::get_if<manifest::ElementType>(&value))
    return {TILE_VALUE_TYPE, {.type = manifest::toDlpack(*type)}};
  return {};
}

Expected<core::Options> readOptions(const TileOptions *given) {
  core::Options result;
  if (!given)
    return result;
  if (given->size < sizeof(given->size))
    return wrongArgument("the options' `size` is not set");
  // A caller built for an older release gives fewer fields, and one for a newer release more.
  TileOptions options{};
  std::memcpy(&options, given, std::min(given->size, sizeof(options)));
  for (std::size_t i = sizeof(options); i < given->size; ++i)
    if (reinterpret_cast<const char *>(given)[i] != 0)
      return wrongArgument("the options set a field that Tile ", tile_version(), " lacks");

  if (options.arch) {
    TILE_TRY(core::targetsNamed(options.arch));
    result.arch = options.arch;
  }
  auto definitions = readSettings(options.definitions, options.numDefinitions);
  TILE_TRY(definitions);
  auto hints = readHints(options.hints, options.numHints);
  TILE_TRY(hints);
  result.definitions = *definitions;
  result.hints = *hints;
  result.precise = options.precise;
  result.debug = options.debug;
  for (std::size_t i = 0; i < options.numIncludeFolders; ++i) {
    if (!options.includeFolders || !options.includeFolders[i])
      return wrongArgument("include folder ", i, " is null");
    result.includeFolders.emplace_back(options.includeFolders[i]);
  }
  if (options.grad < 0 || (options.grad == 0 && options.numWrt > 0))
    return wrongArgument(options.grad < 0 ? "`grad` cannot be negative" : "`wrt` needs `grad`");
  result.gradients.order = options.grad;
  result.deterministic = options.deterministic;
  for (std::size_t i = 0; i < options.numWrt; ++i) {
    if (!options.wrt || !options.wrt[i])
      return wrongArgument("name ", i, " of `wrt` is null");
    result.gradients.wrt.emplace_back(options.wrt[i]);
  }
  if (options.warn)
    result.warn = [options](const std::string &text) {
      options.warn(options.warnContext, text.c_str());
    };
  return result;
}

Expected<std::vector<core::Operand>>
readOperands(const TileValue *values, std::size_t count,
             const std::function<std::string(std::size_t)> &nameOf, bool allowUntyped) {
  if (count > 0 && !values)
    return wrongArgument("the array of arguments is null");
  std::vector<core::Operand> operands;
  operands.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    Expected<core::Operand> operand = readOperand(values[i], allowUntyped);
    if (!operand)
      return wrongArgument("argument `", nameOf(i), "` ", operand.error().message);
    operands.push_back(std::move(*operand));
  }
  return operands;
}

} // namespace tilec::api
