//===- TmaProbes.cpp - Boxes, swizzles and bounds of TMA ------------------===//
#include "test/simulator/probes/Probe.h"

namespace tilec::sim::test {
namespace {

struct Box {
  int elementBytes, swizzle;
  std::vector<std::uint64_t> extents;
  std::vector<std::uint32_t> box;
  std::vector<int> origin;
  int offset = 0; ///< In shared memory, from the start of a swizzle pattern.
};

Probe tmaProbe(const Box &form, bool loads) {
  driver::TensorMapSpec map{0, form.elementBytes, form.extents, {}, form.box, form.swizzle};
  size_t rank = form.extents.size(), boxBytes = form.elementBytes;
  size_t tensorBytes = (form.extents[0] * form.elementBytes + 31) / 16 * 16; // Rows have a gap.
  std::string name = text(loads ? "load" : "store", "/", form.elementBytes, "/swizzle",
                          form.swizzle, "+", form.offset),
              origin;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (axis)
      map.strideBytes.push_back(std::exchange(tensorBytes, tensorBytes * form.extents[axis]));
    boxBytes *= form.box[axis];
    name += text("/", form.box[axis], "at", form.origin[axis], "of", form.extents[axis]);
    origin += text(axis ? ", " : "{", form.origin[axis]);
  }
  size_t rowBytes = form.box[0] * form.elementBytes;
  size_t span = form.offset + boxBytes / rowBytes * std::max<size_t>(rowBytes, form.swizzle);
  span = (span + 127) / 128 * 128;

  Probe probe{.name = name,
              .body = stageInput(span, 32),
              .outputBytes = loads ? span : tensorBytes,
              .map = map,
              .mapsOutput = !loads};
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  while (probe.input.size() < std::max(span, tensorBytes))
    probe.input.push_back(1 + random() % 255);
  std::string copy = text("@%p0 cp.async.bulk.tensor.", rank, "d"),
              tensor = text("[%map, ", origin, "}]");
  std::string shared = text("[%s+", form.offset, "]");
  probe.body += "setp.eq.u32 %p0, %t, 0;\n";
  if (!loads) {
    probe.body += text(copy, ".global.shared::cta.bulk_group ", tensor, ", ", shared,
                       ";\n"
                       "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
    return probe;
  }
  probe.body +=
      text("@%p0 mbarrier.init.shared.b64 [%s+32768], 1; fence.proxy.async; bar.sync 0;\n"
           "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [%s+32768], ",
           boxBytes, ";\n", copy, ".shared::cluster.global.mbarrier::complete_tx::bytes ", shared,
           ", ", tensor,
           ", [%s+32768];\n"
           // A count of bytes that the GPU disagrees with must not hang it.
           "mov.u32 %r1, 0; WAIT: add.u32 %r1, %r1, 1; setp.gt.u32 %p2, %r1, 100000; @%p2 ret;\n"
           "mbarrier.test_wait.parity.shared.b64 %p1, [%s+32768], 0; @!%p1 bra WAIT;\n"
           "mad.lo.u32 %r0, %t, 4, %s; mad.wide.u32 %d0, %t, 4, %out;\n");
  for (size_t at = 0; at < span; at += 128)
    probe.body += text("ld.shared.b32 %r1, [%r0+", at, "]; st.global.b32 [%d0+", at, "], %r1;\n");
  return probe;
}

} // namespace

std::vector<Probe> tmaProbes() {
  const Box boxes[] = {{2, 0, {30, 5}, {24, 4}, {0, 1}},
                       {2, 32, {16, 10}, {16, 10}, {0, 0}},
                       {2, 64, {32, 9}, {32, 9}, {0, 0}},
                       {2, 128, {64, 8}, {64, 8}, {0, 0}},
                       {2, 128, {64, 3}, {64, 3}, {0, 0}, 384},
                       {2, 64, {32, 4}, {32, 4}, {0, 0}, 128},
                       // Rows that are narrower than their swizzle.
                       {2, 128, {32, 6}, {32, 6}, {0, 0}},
                       {4, 64, {4, 6}, {4, 6}, {0, 0}},
                       // Past the end, where rows end on and off a multiple of 16 bytes.
                       {2, 64, {40, 5}, {32, 4}, {16, 3}},
                       {2, 64, {37, 5}, {32, 4}, {16, 3}},
                       {1, 32, {21, 3}, {32, 4}, {0, 0}},
                       {4, 0, {70}, {48}, {40}},
                       {8, 32, {5, 3, 2}, {4, 2, 2}, {2, 2, 0}},
                       {4, 0, {4, 2, 3, 2}, {4, 2, 2, 2}, {0, 1, 1, 0}},
                       {1, 0, {16, 2, 2, 2, 2}, {16, 2, 1, 2, 2}, {0, 0, 1, 1, 0}},
                       {2, 0, {16, 2}, {8, 2}, {32, 0}}};
  std::vector<Probe> probes;
  for (const Box &box : boxes)
    for (bool loads : {true, false})
      probes.push_back(tmaProbe(box, loads));
  probes.push_back(tmaProbe({2, 64, {40, 5}, {32, 4}, {-8, -1}}, true));
  return probes;
}

} // namespace tilec::sim::test
