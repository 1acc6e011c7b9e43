//===- Model.cpp - Runs train.tile ----------------------------------------===//
#include "Model.h"

#include "examples/common/Device.h"

// The text of train.tile, which the build embeds.
extern const unsigned char trainSource[];
extern const unsigned long trainSourceSize;

namespace train {
namespace {

tile::Entry openEntry(const Flags &flags) {
  std::string_view source(reinterpret_cast<const char *>(trainSource), trainSourceSize);
  tile::Options options{.arch = flags.arch, .deterministic = flags.deterministic};
  tile::Settings parameters = {{"T", flags.type == "f32" ? tile::f32 : tile::bf16},
                               {"L", flags.sizes.layers},
                               {"H", flags.sizes.heads},
                               {"C", flags.sizes.width}};
  tile::Module module = tile::Module::fromSource(source, options, "train.tile").value();
  return module.entry("step", parameters).value();
}

} // namespace

Model::Model(const Flags &flags, const tile::Device &device)
    : stream(tile::Stream::create(device).value()), entry(openEntry(flags)) {
  auto add = [&](const std::string &name, const tile::Tensor &tensor) {
    tile::Array array = tile::Array::create(device, tensor.type, tensor.shape).value();
    arguments.emplace_back(tile::Tensor(array));
    arrays.emplace(name, std::move(array));
  };
  add("text", {nullptr, tile::u8, {flags.batch, flags.sizes.context + 1}});
  add("count", {nullptr, tile::i32, {}});
  arguments.insert(arguments.end(), {flags.rate, double(flags.warmup), flags.decay});
  // The rest are the weights, their moments and the result. The signature gives their shapes, so a
  // new weight needs no change here.
  std::vector<TileArgumentInfo> signature = entry.arguments();
  for (std::size_t i = arguments.size(); i < signature.size(); ++i) {
    add(signature[i].name, entry.inferTensor(i, arguments).value());
    if (!signature[i].isResult)
      stateNames.emplace_back(signature[i].name);
  }
}

Shapes Model::shapes() const {
  Shapes all;
  for (const std::string &name : stateNames)
    all[name] = arrays.at(name).shape;
  return all;
}

void Model::write(const Checkpoint &checkpoint) {
  for (const auto &[name, tensor] : checkpoint.tensors)
    arrays.at(name)
        .buffer.write(tensor.values.data(), tensor.values.size() * sizeof(float))
        .value();
  auto count = std::int32_t(checkpoint.losses.size());
  arrays.at("count").buffer.write(&count, sizeof(count)).value();
}

Tensors Model::read() const {
  Tensors tensors;
  for (const std::string &name : stateNames) {
    const tile::Array &array = arrays.at(name);
    std::vector<float> values(array.buffer.bytes() / sizeof(float));
    array.buffer.read(values.data(), values.size() * sizeof(float)).value();
    tensors[name] = {array.shape, std::move(values)};
  }
  return tensors;
}

void Model::compile() { graph = captureCall(stream, entry, arguments); }

float Model::step(const std::string &batch) {
  arrays.at("text").buffer.write(batch.data(), batch.size()).value();
  graph->launch(stream).value();
  float loss = 0;
  arrays.at("result").buffer.read(&loss, sizeof(loss)).value();
  return loss;
}

} // namespace train
