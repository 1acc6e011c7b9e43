//===- Gil.cpp - Where the GIL may change hands ---------------------------===//
#include "Gil.h"

#include <ctime>
#include <exception>
#include <sys/syscall.h>
#include <unistd.h>

namespace tilepy {
namespace {

/// Taking the GIL from a busy thread takes 5 ms.
constexpr std::int64_t millisecondsBetweenChecks = 50;

/// The library holds its locks while a handler runs.
thread_local bool inSignalHandler = false;

thread_local bool hasCalledPython = false;

[[noreturn]] void hang() {
  while (true)
    pause();
}

/// Python throws no C++ exception, so only the end of the thread unwinds out of `step`.
auto orHang(const auto &step) {
  try {
    return step();
  } catch (...) {
    hang();
  }
}

} // namespace

void hangInsteadOfTerminating() {
  static const std::terminate_handler previous = std::set_terminate([] {
    if (hasCalledPython && !Py_IsInitialized() && !std::current_exception() &&
        syscall(SYS_gettid) != getpid())
      hang();
    previous();
  });
}

Released::Released() {
  if (inSignalHandler)
    fail(TILE_ERROR_ARGUMENT, "a signal's handler cannot call Tile during another of its calls; "
                              "let the handler raise, or set a flag, and make the call afterwards");
  tile_set_interrupt_check(handleSignals, this);
  tile_set_print_handler(
      [](void *kept, const char *text, std::size_t bytes) {
        static_cast<std::string *>(kept)->append(text, bytes);
      },
      &printed);
  state = PyEval_SaveThread();
}

Released::~Released() {
  tile_set_interrupt_check(nullptr, nullptr);
  tile_set_print_handler(nullptr, nullptr);
  orHang([&] {
    PyEval_RestoreThread(state);
    writePrinted();
  });
}

bool Released::writePrinted() {
  if (PyErr_Occurred())
    return false;
  if (printed.empty())
    return true;
  nb::object file = nb::borrow(PySys_GetObject("stdout"));
  nb::object text =
      nb::steal(PyUnicode_DecodeUTF8(printed.data(), Py_ssize_t(printed.size()), "replace"));
  printed.clear();
  return text.is_valid() && (!file.is_valid() || file.is_none() ||
                             PyFile_WriteObject(text.ptr(), file.ptr(), /*Py_PRINT_RAW*/ 1) == 0);
}

std::int32_t Released::handleSignals(void *context) {
  auto &self = *static_cast<Released *>(context);
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time); // The interpreter asks after each op.
  std::int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  if (self.lastCheck == 0)
    self.lastCheck = now;
  if (now - self.lastCheck < millisecondsBetweenChecks)
    return 0;
  self.lastCheck = 0;
  return orHang([&] {
    PyEval_RestoreThread(self.state);
    inSignalHandler = true;
    int status = self.writePrinted() ? PyErr_CheckSignals() : -1;
    inSignalHandler = false;
    PyEval_SaveThread();
    return status;
  });
}

nb::object vectorcall(nb::handle function, std::span<PyObject *const> arguments) {
  hasCalledPython = true;
  PyObject *result = orHang([&] {
    return PyObject_Vectorcall(function.ptr(), arguments.data(), arguments.size(), nullptr);
  });
  if (!result)
    throw nb::python_error();
  return nb::steal(result);
}

} // namespace tilepy
