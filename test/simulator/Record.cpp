//===- Record.cpp - Records what a GPU makes of the probes ----------------===//
#include "runtime/cuda/CudaDevice.h"
#include "test/simulator/probes/Probe.h"

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <unistd.h>

using namespace tilec;
using namespace tilec::sim::test;

static Expected<Bytes> run(core::Device &device, const Probe &probe) {
  Bytes output(probe.outputBytes);
  auto in = device.allocate(probe.input.size() + 1), out = device.allocate(output.size());
  TILE_TRY(in);
  TILE_TRY(out);
  TILE_TRY(device.write(*in, probe.input.data(), probe.input.size()));
  TILE_TRY(device.write(*out, output.data(), output.size()));
  TILE_TRY(launch(*device.driver(), probe, *in, *out));
  TILE_TRY(device.read(output.data(), *out, output.size()));
  device.release(*in);
  device.release(*out);
  return output;
}

int main(int count, char **arguments) {
  if (count != 2 && count != 3) {
    std::cerr << "usage: tile-sim-record FOLDER [PROBES-TO-SKIP]\n";
    return 2;
  }
  auto device = cuda::openDevice(0);
  if (!device) {
    std::cerr << device.error().message << "\n";
    return 1;
  }
  long skipped = count == 3 ? std::strtol(arguments[2], nullptr, 10) : 0, index = 0;
  for (auto [family, probes] : families) {
    std::string path = sim::text(arguments[1], "/", family, ".txt");
    std::ofstream file(path, index < skipped ? std::ios::app : std::ios::trunc);
    if (index >= skipped)
      file << "# Recorded by tile-sim-record on: " << (*device)->description << "\n";
    for (const Probe &probe : probes()) {
      if (index++ < skipped)
        continue;
      Expected<Bytes> output = run(**device, probe);
      if (output)
        file << probe.name << " " << toHex(*output) << "\n";
      if (!file.flush()) {
        std::cerr << "cannot write " << path << "\n";
        return 1;
      }
      if (!output) { // A fault spoils the whole process, so a new one takes the remaining probes.
        std::cerr << probe.name << ": " << output.error().message << "\n";
        execl("/proc/self/exe", arguments[0], arguments[1], sim::text(index).c_str(), nullptr);
        return 1;
      }
    }
  }
  return skipped != 0;
}
