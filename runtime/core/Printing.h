//===- Printing.h - Where a kernel's `print` goes -------------------------===//
#pragma once

#include <string_view>

namespace tilec::core {

/// As `tile_set_print_handler`.
struct PrintHandler {
  void (*write)(void *context, const char *text, std::size_t bytes) = nullptr;
  void *context = nullptr;
};

constinit inline thread_local PrintHandler printHandler;

/// Gives `text` to this thread's handler, or else puts it on standard output, as a GPU's driver
/// does.
void showPrinted(std::string_view text);

} // namespace tilec::core
