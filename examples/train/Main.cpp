//===- Main.cpp - Trains a transformer on a text file ---------------------===//
#include "Batches.h"
#include "Model.h"
#include "Plot.h"
#include "Progress.h"

#include "examples/common/Device.h"

#include <cmath>
#include <csignal>
#include <iostream>

namespace train {
namespace {

/// Guessing costs 5.5, so a run whose loss passes this has diverged, even if it is not yet NaN.
constexpr float worstLoss = 100;

volatile std::sig_atomic_t stopSignal = 0;

/// The first signal lets the run save. A second ends it at once.
void catchStopSignals() {
  for (int number : {SIGINT, SIGTERM})
    std::signal(number, [](int caught) {
      stopSignal = caught;
      std::signal(caught, SIG_DFL);
    });
}

/// Fills in what was not given, from the checkpoint or to suit the device.
void complete(Flags &flags, bool onGpu) {
  Sizes usual = onGpu ? Sizes{4, 4, 256, 256} : Sizes{2, 2, 32, 32};
  if (!flags.from.empty())
    flags.sizes = Checkpoint::readSizes(flags.from, flags.sizes);
  for (const SizeField &field : sizeFields)
    if (flags.sizes.*field.member == 0)
      flags.sizes.*field.member = usual.*field.member;
  if (flags.sizes.width % flags.sizes.heads != 0)
    throw std::runtime_error("the width, " + std::to_string(flags.sizes.width) +
                             ", must be a multiple of the heads, " +
                             std::to_string(flags.sizes.heads));
  if (flags.batch == 0)
    flags.batch = onGpu ? 32 : 4;
  if (flags.type.empty())
    flags.type = onGpu ? "bf16" : "f32";
}

void checkOutputs(const Flags &flags) {
  if (isSameFile(flags.output, flags.text))
    fail(flags.output, "the checkpoint would replace the text");
  for (const std::string &other : {flags.text, flags.from, flags.output})
    if (!other.empty() && isSameFile(flags.plot, other))
      fail(flags.plot, "the plot would replace the text or a checkpoint");
  checkReplaceable(flags.output);
  checkReplaceable(flags.plot);
}

/// A step gives the loss of the weights that it started with. So a copy of them is saved only once
/// the next step has shown it to be sound, and a run ends with a step whose update is dropped.
void takeSteps(const Flags &flags, const Batches &batches, Model &model, Checkpoint &state) {
  std::size_t first = state.losses.size(), last = first + flags.steps;
  std::string kept = flags.output + " was not written";
  auto diverged = [&](std::size_t step, const std::string &sign) {
    return std::runtime_error("the run diverged after step " + std::to_string(step) + ", with " +
                              sign + "; " + kept + "; try a lower `--rate`");
  };
  Progress progress(last);
  for (std::size_t done = first;; ++done) {
    bool ends = done == last || stopSignal != 0;
    bool saves = ends || (done > first && (done - first) % flags.saveEvery == 0);
    if (saves)
      state.tensors = model.read();
    float loss = model.step(batches.at(done));
    if (!(loss <= worstLoss))
      throw diverged(done, "a loss of " + (std::isnan(loss) ? "NaN" : std::to_string(loss)));
    if (saves && !state.isSound())
      throw diverged(done, "weights that are huge or NaN");
    if (saves) {
      state.write(flags.output);
      replaceFile(flags.plot, {{plot(state.losses)}});
      kept = flags.output + " holds step " + std::to_string(done);
    }
    if (ends)
      return;
    state.losses.push_back(loss);
    progress.add(done + 1, loss);
  }
}

void run(Flags flags) {
  tile::Device device = openDevice(flags.device);
  complete(flags, isGpu(device));
  Batches batches(flags.text, flags.batch, flags.sizes.context, flags.seed);
  checkOutputs(flags);

  Model model(flags, device);
  Checkpoint state = flags.from.empty()
                         ? Checkpoint::random(flags.sizes, model.shapes(), flags.seed)
                         : Checkpoint::read(flags.from, flags.sizes, model.shapes());
  model.write(state);
  std::cerr << "Compiling for " << device.description()
            << (device.name() == "interp" ? ".\n" : ", which can take minutes the first time.\n");
  model.compile();
  catchStopSignals();
  takeSteps(flags, batches, model, state);
  std::cerr << "Saved step " << state.losses.size() << " in " << flags.output
            << ", and the plot in " << flags.plot << ".\n";
}

} // namespace
} // namespace train

int main(int count, char **words) {
  return example::runProgram("train", train::usage, [&] {
    train::run(train::parse({words + 1, words + count}));
    return train::stopSignal ? 128 + train::stopSignal : 0;
  });
}
