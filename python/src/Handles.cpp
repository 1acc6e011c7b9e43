//===- Handles.cpp - The handles and errors of tile.h ---------------------===//
#include "Handles.h"

namespace tilepy {

void fail(TileErrorCode code, const std::string &message) {
  nb::object cause = PyErr_Occurred() ? nb::borrow(nb::python_error().value()) : nb::object();
  nb::object type = nb::module_::import_("tile._errors").attr("BY_CODE")[nb::int_(int(code))];
  nb::object error = type(textOf(message));
  if (cause.is_valid())
    PyException_SetCause(error.ptr(), cause.release().ptr());
  PyErr_SetObject(type.ptr(), error.ptr());
  throw nb::python_error();
}

void check(TileError *error) {
  if (Owned<TileError> owned{error})
    fail(tile_error_code(error), tile_error_message(error));
}

void refuseArgument(const char *name, const std::string &complaint) {
  fail(TILE_ERROR_ARGUMENT, std::string("argument `") + name + "` " + complaint);
}

nb::str textOf(std::string_view text) {
  PyObject *decoded = PyUnicode_DecodeUTF8(text.data(), Py_ssize_t(text.size()), "replace");
  if (!decoded)
    throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

std::string typeNameOf(nb::handle object) {
  std::string module = nb::str(object.type().attr("__module__")).c_str();
  std::string name = nb::str(object.type().attr("__name__")).c_str();
  return module == "builtins" ? name : module + "." + name;
}

} // namespace tilepy
