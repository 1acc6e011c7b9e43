//===- Gil.h - Where the GIL may change hands -----------------------------===//
//
// Once Python is exiting, it ends a daemon thread that asks for the GIL by
// unwinding its stack. Our destructors would then run without the GIL, so each
// of these stops such a thread for good instead, as Python 3.14 itself does.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "Handles.h"

#include <array>
#include <span>

namespace tilepy {

/// While it lives, the GIL is released, and the library runs Python's signal handlers during long
/// work. It stops if one raises. What kernels print goes to `sys.stdout`, then and at the end.
class Released {
public:
  Released();
  ~Released();
  Released(const Released &) = delete;

private:
  static std::int32_t handleSignals(void *context);
  /// Needs the GIL. If that raises, or an exception was pending, it gives false.
  bool writePrinted();

  std::string printed;
  PyThreadState *state = nullptr;
  std::int64_t lastCheck = 0;
};

/// Gives the error of `work`, which calls the library, or raises what a signal's handler raised.
Owned<TileError> withoutGil(const auto &work) {
  Owned<TileError> error;
  {
    Released released;
    error.reset(work());
  }
  if (PyErr_Occurred())
    throw nb::python_error();
  return error;
}

/// For a framework that takes the GIL back in a destructor, which cannot be unwound. It affects
/// only threads that have come through `callPython`, and only once Python is exiting.
void hangInsteadOfTerminating();

nb::object vectorcall(nb::handle function, std::span<PyObject *const> arguments);

/// Each of `arguments` is a Python object.
nb::object callPython(nb::handle function, const auto &...arguments) {
  return vectorcall(function, std::array<PyObject *, sizeof...(arguments)>{arguments.ptr()...});
}

} // namespace tilepy
