//===- NoDestructors.cpp - Drops the destructors of libtile's globals -----===//

/// The linker sends here each registration of one, LLVM's too.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __wrap___cxa_atexit(void (*)(void *), void *, void *) { return 0; }
