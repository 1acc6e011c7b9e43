//===- DriverOutput.cpp - Catches what the driver prints for a kernel -----===//
#include "runtime/cuda/DriverOutput.h"

#include "runtime/core/Printing.h"
#include "support/File.h"

#include <fcntl.h>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

namespace tilec::cuda {
namespace {

struct Descriptor {
  explicit Descriptor(int number) : number(number) {}
  Descriptor(const Descriptor &) = delete;
  ~Descriptor() {
    if (number >= 0)
      close(number);
  }

  int number;
};

/// While it lives, standard output is `to`. Afterwards it is `back`.
struct Redirection {
  Redirection(int to, int back) : back(back) { point(to); }
  Redirection(const Redirection &) = delete;
  ~Redirection() { point(back); }

  static void point(int to) {
    std::fflush(stdout);
    dup2(to, STDOUT_FILENO);
  }

  int back;
};

} // namespace

Status catchOutput(const std::function<Status()> &work) {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  Descriptor caught(memfd_create("print", MFD_CLOEXEC));
  Descriptor usual(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  if (caught.number < 0 || usual.number < 0)
    return fileError("catch the output of", "print");
  Status status;
  {
    Redirection redirection(caught.number, usual.number);
    status = work();
  }
  std::string text(lseek(caught.number, 0, SEEK_END), '\0');
  if (pread(caught.number, text.data(), text.size(), 0) < 0)
    return fileError("read the output of", "print");
  core::showPrinted(text);
  return status;
}

} // namespace tilec::cuda
