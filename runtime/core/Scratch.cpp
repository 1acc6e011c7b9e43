//===- Scratch.cpp - Stand-ins for the tensors that a call writes ---------===//
#include "runtime/core/Scratch.h"

#include "manifest/Element.h"
#include "runtime/core/Message.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tilec::core {
namespace {

using manifest::ElementType;

constexpr std::size_t alignment = 256;

/// A few units in the last place, but room enough for the 16-bit values inside an `f32` kernel.
double toleranceOf(ElementType type) {
  return !isFloat(type)              ? 0
         : bytesOf(type) == 1        ? 0x1p-2
         : type == ElementType::BF16 ? 0x1p-5
                                     : 0x1p-8;
}

/// It makes NaN, or an unlikely integer, so that an element that is never written stands out.
std::byte poisonFor(ElementType type) { return std::byte(isFloat(type) ? 0xff : 0xa5); }

/// Calls `visit` with each element's distance from the start of the span, for as long as it holds.
bool allOf(const Tensor &tensor, const auto &visit, int axis, std::int64_t offset) {
  if (axis == tensor.rank())
    return visit(offset);
  std::int64_t step = tensor.strides[axis] * bytesOf(tensor.type);
  for (std::int64_t i = 0; i < tensor.shape[axis]; ++i)
    if (!allOf(tensor, visit, axis + 1, offset + i * step))
      return false;
  return true;
}
bool allOf(const Tensor &tensor, const auto &visit) {
  return allOf(tensor, visit, 0, std::int64_t(tensor.data - tensor.span().first));
}

/// The mean magnitude of the finite elements, which is the scale of a sum's rounding errors.
double typicalSize(const Tensor &tensor, const std::byte *span) {
  double total = 0, count = 0;
  allOf(tensor, [&](std::int64_t offset) {
    if (double value = manifest::toDouble(readElement(tensor.type, span + offset));
        std::isfinite(value)) {
      total += std::abs(value);
      ++count;
    }
    return true;
  });
  return total / std::max(count, 1.0);
}

} // namespace

Expected<Allocation> Allocation::make(Device &device, std::size_t bytes) {
  Expected<driver::Address> address = device.allocate(std::max<std::size_t>(bytes, 1));
  TILE_TRY(address);
  Allocation result;
  result.owned = {new driver::Address(*address), [&device](const driver::Address *each) {
                    device.release(*each);
                    delete each;
                  }};
  return result;
}

Expected<Scratch> Scratch::make(Device &device, const Call &call) {
  Scratch scratch(device);
  scratch.operands.assign(call.operands.begin(), call.operands.end());
  for (const BoundArgument &argument : call.arguments) {
    if (!argument.tensor || argument.tensor->empty())
      continue;
    const Tensor &tensor = *argument.tensor;
    scratch.tolerance = std::max(scratch.tolerance, toleranceOf(tensor.type));
    auto [begin, end] = tensor.span();
    auto covers = [&](const StandIn &each) { return each.original.span() == tensor.span(); };
    if (!argument.written() || std::ranges::any_of(scratch.standIns, covers))
      continue;
    Expected<Allocation> memory = Allocation::make(device, end - begin + alignment);
    TILE_TRY(memory);
    driver::Address to = memory->address() + begin % alignment;
    // Arguments that are one view stay one.
    int users = 0;
    for (std::size_t i = 0; i < call.operands.size(); ++i)
      if (const Tensor *other = tensorAt(call.operands, i);
          other && other->span() == tensor.span()) {
        std::get<Tensor>(scratch.operands[i]).data += to - begin;
        ++users;
      }
    scratch.standIns.push_back({argument.declared->name, tensor, *memory, begin, to, end - begin,
                                users > 1 || argument.declared->mode == manifest::Mode::InOut});
  }
  return scratch;
}

Status Scratch::reset(bool all) const {
  for (const StandIn &each : standIns)
    if (each.isRead)
      TILE_TRY(device->copy(each.to, each.from, each.bytes));
    else if (all)
      TILE_TRY(device->write(each.to, std::vector(each.bytes, poisonFor(each.original.type)).data(),
                             each.bytes));
  return {};
}

bool Scratch::isRead() const { return std::ranges::any_of(standIns, &StandIn::isRead); }

Expected<Scratch::Contents> Scratch::read() const {
  Contents contents;
  for (const StandIn &each : standIns)
    TILE_TRY(device->read(contents.emplace_back(each.bytes).data(), each.to, each.bytes));
  return contents;
}

Status Scratch::compare(const Contents &found, const Contents &wanted) const {
  for (std::size_t i = 0; i < standIns.size(); ++i) {
    if (std::memcmp(found[i].data(), wanted[i].data(), standIns[i].bytes) == 0)
      continue;
    const Tensor &tensor = standIns[i].original;
    double scale = typicalSize(tensor, wanted[i].data());
    manifest::Scalar is, should;
    auto agrees = [&, bytes = bytesOf(tensor.type)](std::int64_t offset) {
      if (std::memcmp(&found[i][offset], &wanted[i][offset], bytes) == 0)
        return true;
      is = readElement(tensor.type, &found[i][offset]);
      should = readElement(tensor.type, &wanted[i][offset]);
      double a = manifest::toDouble(is), b = manifest::toDouble(should);
      if (!isFloat(tensor.type) || !std::isfinite(b))
        return std::isnan(a) && std::isnan(b);
      return std::abs(a - b) <= tolerance * (std::abs(b) + scale);
    };
    auto show = [](auto number) { return manifest::spell(number); };
    if (!allOf(tensor, agrees))
      return Error{ErrorCode::Program,
                   concat("it disagrees with the first that ran: `", standIns[i].name, "` has ",
                          std::visit(show, is), " in place of ", std::visit(show, should))};
  }
  return {};
}

} // namespace tilec::core
