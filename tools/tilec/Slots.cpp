//===- Slots.cpp - The arguments that the command line names --------------===//
#include "tools/tilec/Slots.h"

#include "api/Dlpack.h"
#include "tools/tilec/Clashes.h"
#include "tools/tilec/TensorFile.h"

#include <charconv>
#include <iostream>

namespace tilec::cli {
namespace {

using core::wrongArgument;

/// Reads `4x64`; no text is no axes.
Expected<std::vector<std::int64_t>> parseShape(std::string_view text) {
  std::vector<std::int64_t> shape;
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    bool separated = shape.empty() || *at++ == 'x';
    auto [stop, problem] = std::from_chars(at, end, shape.emplace_back());
    if (!separated || problem != std::errc() || shape.back() < 0)
      return wrongArgument("`", text, "` is not a shape such as `4x64`");
    at = stop;
  }
  return shape;
}

Status readArgument(Slot &slot, const std::string &text) {
  if (std::optional<tile::Value> value = parseValue(text)) {
    slot.scalar = *value;
    return {};
  }
  if (slot.info.role == TILE_ROLE_SCALAR)
    return wrongArgument("`", text, "` is not a number of up to 64 bits, `true` or `false`");
  for (std::string_view kind : {"randn:", "rand:", "zeros:", "ones:"})
    if (text.starts_with(kind)) {
      auto shape = parseShape(std::string_view(text).substr(kind.size()));
      TILE_TRY(shape);
      slot.generator = kind.substr(0, kind.size() - 1);
      slot.view.emplace(nullptr, tile::Type{}, *shape);
      return {};
    }
  Expected<Array> array = readTensor(toRead(text));
  TILE_TRY(array);
  slot.array = std::move(*array);
  slot.view.emplace(nullptr, slot.info.typeIsOpen ? toDlpack(slot.array.type) : tile::Type{},
                    slot.array.shape, slot.array.strides());
  return {};
}

Expected<Slot *> find(std::vector<Slot> &slots, const std::string &name) {
  std::vector<const char *> names;
  for (Slot &slot : slots) {
    if (slot.info.name == name)
      return &slot;
    names.push_back(slot.info.name);
  }
  return wrongArgument("the entry has no argument `", name, "`; it has ", core::listOf(names));
}

/// Gives each tensor its type, and a shape to each `out` that was left out.
void infer(std::vector<Slot> &slots, const tile::Entry &entry) {
  for (std::size_t i = 0; i < slots.size(); ++i) {
    Slot &slot = slots[i];
    if (!slot.view && slot.info.role == TILE_ROLE_OUT &&
        slot.scalar.get().kind == TILE_VALUE_NONE) {
      slot.view = entry.inferTensor(i, valuesOf(slots)).value();
      slot.generator = "zeros";
    }
    if (slot.view && slot.view->type.bits == 0)
      slot.view->type = entry.inferType(i, valuesOf(slots)).value();
  }
}

Status fill(std::vector<Slot> &slots) {
  for (std::size_t i = 0; i < slots.size(); ++i) {
    Slot &slot = slots[i];
    if (!slot.view)
      continue;
    manifest::ElementType type = *manifest::fromDlpack(slot.view->type);
    Expected<Array> array = slot.generator.empty()
                                ? convert(std::move(slot.array), type)
                                : generate(slot.generator, type, slot.view->shape, i);
    if (!array)
      return slot.blame(array.error());
    slot.array = std::move(*array);
  }
  return {};
}

tile::Device openDevice(const CommandLine &line) {
  bool simulatesArch = line.device == "sim" && !line.options.arch.empty();
  std::string first = line.options.arch.substr(0, line.options.arch.find(','));
  tile::Device device = tile::Device::open(simulatesArch ? "sim:" + first : line.device).value();
  if (line.device == "auto")
    std::cerr << "tilec: running on " << device.description() << "\n";
  return device;
}

void upload(std::vector<Slot> &slots, const tile::Device &device) {
  for (Slot &slot : slots)
    if (slot.view) {
      slot.buffer = tile::Array::create(device, slot.view->type, slot.view->shape).value().buffer;
      slot.buffer->write(slot.array.bytes.data(), slot.array.bytes.size()).value();
      slot.view->data = slot.buffer->data();
    }
}

} // namespace

Expected<std::vector<Slot>> readExamples(const CommandLine &line, const tile::Entry &entry) {
  std::vector<Slot> slots;
  for (const TileArgumentInfo &info : entry.arguments())
    slots.push_back({info});
  for (const auto &[name, path] : line.saves) {
    Expected<Slot *> slot = find(slots, name);
    TILE_TRY(slot);
    if (!(*slot)->written())
      return wrongArgument("cannot save `", name, "`, which is not `out` or `inout`");
  }
  for (const auto &[name, text] : line.arguments) {
    Expected<Slot *> slot = find(slots, name);
    TILE_TRY(slot);
    if (Status read = readArgument(**slot, text); !read)
      return (*slot)->blame(read.error());
  }
  return slots;
}

Expected<std::vector<Slot>> outlineCall(const CommandLine &line, const tile::Entry &entry) {
  Expected<std::vector<Slot>> slots = readExamples(line, entry);
  TILE_TRY(slots);
  infer(*slots, entry);
  constexpr std::uintptr_t spacing = std::uintptr_t{1} << 44;
  for (std::uintptr_t address = 0; Slot &slot : *slots)
    if (slot.view)
      slot.view->data = reinterpret_cast<void *>(address += spacing);
  return slots;
}

Expected<LoadedCall> loadCall(const CommandLine &line) {
  tile::Module module = tile::Module::open(line.file, line.options).value();
  TILE_TRY(checkOutputs(line, module));
  tile::Entry entry = module.entry(line.entry).value();
  Expected<std::vector<Slot>> slots = readExamples(line, entry);
  TILE_TRY(slots);
  infer(*slots, entry);
  TILE_TRY(fill(*slots));
  tile::Device device = openDevice(line);
  upload(*slots, device);
  return LoadedCall{entry, device, std::move(*slots)};
}

tile::Arguments valuesOf(const std::vector<Slot> &slots) {
  tile::Arguments values;
  values.reserve(slots.size());
  for (const Slot &slot : slots)
    values.push_back(slot.view ? tile::Value(*slot.view) : slot.scalar);
  return values;
}

} // namespace tilec::cli
