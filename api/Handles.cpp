//===- Handles.cpp - References, errors and text --------------------------===//
#include "api/Handles.h"

#include "runtime/core/Printing.h"
#include "support/Interrupt.h"

using namespace tilec;

namespace {

/// Made when the library loads, for when there is no memory to make another.
TileError *const outOfMemory = new TileError({ErrorCode::Internal, "the host is out of memory"});

} // namespace

TileError *api::toHandle(const Error &error) noexcept {
  try {
    return new TileError(error);
  } catch (...) {
    tile_retain(outOfMemory);
    return outOfMemory;
  }
}

TileError *api::currentException() noexcept {
  try {
    try {
      throw;
    } catch (const std::bad_alloc &) {
      throw;
    } catch (const std::exception &problem) {
      return new TileError({ErrorCode::Internal, core::concat("a bug in Tile: ", problem.what())});
    } catch (...) {
      return new TileError({ErrorCode::Internal, "a bug in Tile: an unknown exception"});
    }
  } catch (...) {
    tile_retain(outOfMemory);
    return outOfMemory;
  }
}

void tile_retain(const void *handle) {
  if (handle)
    ++static_cast<const api::Object *>(handle)->references;
}

void tile_release(const void *handle) {
  if (const auto *object = static_cast<const api::Object *>(handle);
      object && --object->references == 0)
    delete object;
}

const char *tile_version() { return TILE_VERSION; }

void tile_set_interrupt_check(int32_t (*check)(void *), void *context) {
  interruptCheck = {check, context};
}

void tile_set_print_handler(void (*write)(void *, const char *, size_t), void *context) {
  core::printHandler = {write, context};
}

TileErrorCode tile_error_code(const TileError *error) {
  switch (error ? error->value.code : ErrorCode::Internal) {
  case ErrorCode::Program:
    return TILE_ERROR_PROGRAM;
  case ErrorCode::Argument:
    return TILE_ERROR_ARGUMENT;
  case ErrorCode::Io:
    return TILE_ERROR_IO;
  case ErrorCode::NoDevice:
    return TILE_ERROR_NO_DEVICE;
  case ErrorCode::Device:
    return TILE_ERROR_DEVICE;
  default:
    return TILE_ERROR_INTERNAL;
  }
}

const char *tile_error_message(const TileError *error) {
  return error ? error->value.message.c_str() : "";
}

const char *tile_text_data(const TileText *text) { return text ? text->value.c_str() : ""; }
