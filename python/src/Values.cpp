//===- Values.cpp - Python's numbers and types as values of tile.h --------===//
#include "Values.h"

#include "Gil.h"

#include <cstring>

namespace tilepy {
namespace {

/// Once found, the module is kept for good, since no reference can be dropped after Python ends.
nb::handle valuesModule() {
  static nb::handle module;
  if (!module.is_valid())
    module = nb::module_::import_("tile._values").release();
  return module;
}

std::optional<TileValue> readBuiltin(PyObject *object) {
  if (PyBool_Check(object))
    return TileValue{TILE_VALUE_BOOL, {.integer = object == Py_True}};
  if (PyLong_Check(object)) {
    int overflow = 0;
    std::int64_t integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow == 0)
      return TileValue{TILE_VALUE_INT, {.integer = integer}};
    std::uint64_t natural = PyLong_AsUnsignedLongLong(object);
    if (!PyErr_Occurred())
      return TileValue{TILE_VALUE_UINT, {.natural = natural}};
    PyErr_Clear();
  }
  if (PyFloat_Check(object))
    return TileValue{TILE_VALUE_FLOAT, {.real = PyFloat_AsDouble(object)}};
  return std::nullopt;
}

nb::object writeValue(const TileValue &value) {
  switch (value.kind) {
  case TILE_VALUE_BOOL:
    return nb::bool_(value.as.integer != 0);
  case TILE_VALUE_INT:
    return nb::int_(value.as.integer);
  case TILE_VALUE_FLOAT:
    return nb::float_(value.as.real);
  case TILE_VALUE_TYPE:
    return nameOf(value.as.type);
  default:
    return nb::none();
  }
}

} // namespace

std::optional<TileValue> readNumber(nb::handle object) {
  if (std::optional<TileValue> number = readBuiltin(object.ptr()))
    return number;
  return readBuiltin(callPython(valuesModule().attr("plain_number"), object).ptr());
}

std::optional<TileType> readType(nb::handle object) {
  nb::object found = callPython(valuesModule().attr("dlpack_type"), object);
  if (found.is_none())
    return std::nullopt;
  return TileType{nb::cast<std::uint8_t>(found[0]), nb::cast<std::uint8_t>(found[1]), 1};
}

nb::object nameOf(TileType type) {
  return valuesModule().attr("NAMES")[nb::make_tuple(type.code, type.bits)];
}

nb::tuple tupleOf(const std::vector<std::int64_t> &shape) {
  nb::list extents;
  for (std::int64_t extent : shape)
    extents.append(extent);
  return nb::tuple(extents);
}

const char *readName(nb::handle name) {
  Py_ssize_t size = 0;
  const char *text = PyUnicode_AsUTF8AndSize(name.ptr(), &size);
  if (!text || std::strlen(text) != std::size_t(size))
    fail(TILE_ERROR_ARGUMENT, "a name must be a `str`, without null characters");
  return text;
}

TileSetting readSetting(const char *name, nb::handle value) {
  TileSetting setting{name, {TILE_VALUE_NONE, {.integer = 0}}};
  if (value.is_none())
    return setting;
  if (std::optional<TileValue> number = readNumber(value))
    return {name, *number};
  std::optional<TileType> type = readType(value);
  if (!type)
    fail(TILE_ERROR_ARGUMENT,
         std::string("`") + name + "` is set to a value of type `" + typeNameOf(value) +
             "` that is not a 64-bit number, an element type such as \"bf16\", or `None`");
  // The value's other bytes stay zero, since they become part of a key.
  setting.value.kind = TILE_VALUE_TYPE;
  setting.value.as.type = *type;
  return setting;
}

std::vector<TileSetting> readSettings(const nb::dict &settings) {
  std::vector<TileSetting> result;
  for (auto [name, value] : settings)
    result.push_back(readSetting(readName(name), value));
  return result;
}

nb::dict writeSettings(const TileSetting *settings, std::size_t count) {
  nb::dict result;
  for (std::size_t i = 0; i < count; ++i)
    result[settings[i].name] = writeValue(settings[i].value);
  return result;
}

} // namespace tilepy
