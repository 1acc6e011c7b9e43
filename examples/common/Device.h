//===- Device.h - Where a model runs, and a step that it repeats ----------===//
#pragma once

#include <tile/tile.hpp>

namespace example {

inline bool isGpu(const tile::Device &device) { return device.name().starts_with("cuda"); }

inline tile::Device openDevice(const std::string &name) {
  tile::Device device = tile::Device::open(name).value();
  // With no GPU, `auto` is the simulator, whose checks make it far slower than the interpreter.
  return name == "auto" && !isGpu(device) ? tile::Device::open("interp").value() : device;
}

/// Compiles a call, and gives a graph that makes it. The caller keeps the tensors alive.
inline tile::Graph captureCall(const tile::Stream &stream, const tile::Entry &entry,
                               const tile::Arguments &arguments) {
  // A plan's launch neither compiles nor allocates, so a graph can capture it.
  tile::Plan plan = entry.prepare(stream.device(), arguments).value();
  tile::Buffer workspace = tile::Buffer::create(stream.device(), plan.workspaceBytes()).value();
  return stream.capture([=] { return plan.launch(stream, workspace.data(), arguments); }).value();
}

} // namespace example
