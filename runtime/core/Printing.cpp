//===- Printing.cpp - Where a kernel's `print` goes -----------------------===//
#include "runtime/core/Printing.h"

#include <cstdio>

namespace tilec::core {

void showPrinted(std::string_view text) {
  if (text.empty())
    return;
  if (printHandler.write)
    return printHandler.write(printHandler.context, text.data(), text.size());
  std::fwrite(text.data(), 1, text.size(), stdout);
  if (text.ends_with('\n'))
    std::fflush(stdout);
}

} // namespace tilec::core
