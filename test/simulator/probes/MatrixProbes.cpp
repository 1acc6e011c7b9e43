//===- MatrixProbes.cpp - Fragments, descriptors and swizzles of tensor cores -===//
//
// Operands are small integers, so every sum is exact in whatever order the
// hardware adds. Any descriptor is valid over memory that is full of them.
//
//===----------------------------------------------------------------------===//
#include "test/simulator/probes/Probe.h"

#include <map>

namespace tilec::sim::test {
namespace {

/// Random elements from -3 to 3, or from 0 if they are unsigned.
void appendSmall(Bytes &bytes, const std::string &type, size_t size) {
  static const std::map<std::string, std::pair<int, std::array<std::uint64_t, 4>>> formats = {
      {"f16", {2, {0, 0x3c00, 0x4000, 0x4200}}},
      {"bf16", {2, {0, 0x3f80, 0x4000, 0x4040}}},
      {"f32", {4, {0, 0x3f800000, 0x40000000, 0x40400000}}},
      // The low bits of a `tf32` operand must not count.
      {"tf32", {4, {0, 0x3f801fff, 0x40001000, 0x40400001}}},
      {"f64", {8, {0, 0x3ffULL << 52, 0x400ULL << 52, 0x4008ULL << 48}}},
      {"e4m3", {1, {0, 0x38, 0x40, 0x44}}},
      {"e5m2", {1, {0, 0x3c, 0x40, 0x42}}},
      {"s8", {1, {0, 1, 2, 3}}},
      {"u8", {1, {0, 1, 2, 3}}},
      {"s32", {4, {0, 1, 2, 3}}}};
  auto [width, magnitudes] = formats.at(type);
  std::mt19937_64 random(bytes.size());
  for (size_t end = bytes.size() + size; bytes.size() < end;) {
    std::uint64_t value = magnitudes[random() % 4];
    if (random() % 2 && value)
      value = type[0] == 's' || type[0] == 'u' ? -value : value | 1ULL << (8 * width - 1);
    for (int i = 0; i < width; ++i)
      bytes.push_back(value >> 8 * i);
  }
}

/// Loads each thread's registers with fresh elements from the input.
std::string loadFragment(Probe &probe, const std::string &type, int first, int count) {
  int width = type == "f64" ? 8 : 4;
  const char *stem = width == 8 ? "%d" : "%r";
  probe.body += text("mad.wide.u32 %d31, %t, ", width, ", %in;\n");
  for (int i = 0; i < count; ++i) {
    probe.body += text("ld.global.b", 8 * width, " ", stem, first + i, ", [%d31+",
                       probe.input.size(), "];\n");
    appendSmall(probe.input, type, probe.threads * width);
  }
  return registerList(stem, first, count);
}

/// Stores one word for each thread, which depends on each of its sums and on their order.
void storeDigest(Probe &probe, const std::string &type, int first, int count) {
  probe.body += "mov.b32 %r159, 0;\n";
  for (int i = first; i < first + count; ++i) {
    if (type == "f16")
      probe.body += text("mov.b32 {%h0, %h1}, %r", i,
                         "; cvt.rni.s32.f16 %r158, %h0;\n"
                         "mad.lo.s32 %r159, %r159, 1021, %r158; cvt.rni.s32.f16 %r158, %h1;\n");
    else if (type == "s32")
      probe.body += text("mov.b32 %r158, %r", i, ";\n");
    else
      probe.body += text("cvt.rni.s32.", type, " %r158, ", type == "f64" ? "%d" : "%r", i, ";\n");
    probe.body += "mad.lo.s32 %r159, %r159, 1021, %r158;\n";
  }
  probe.body += "mad.wide.u32 %d31, %t, 4, %out; st.global.b32 [%d31], %r159;";
  probe.outputBytes = 4 * probe.threads;
}

Probe mmaProbe(int m, int k, int bits, const std::string &sum, const std::string &a,
               const std::string &b) {
  Probe probe{text("mma.sync.aligned.m", m, "n8k", k, ".row.col.", sum, ".", a, ".", b, ".", sum)};
  int perRegister = std::max(32 / bits, 1), sums = m / 4 / (sum == "f16" ? 2 : 1);
  std::string left = loadFragment(probe, a, 0, m * k / 32 / perRegister);
  std::string right = loadFragment(probe, b, 8, k / 4 / perRegister);
  std::string c = loadFragment(probe, sum, 16, sums);
  probe.body += text(probe.name, " ", c, ", ", left, ", ", right, ", ", c, ";\n");
  storeDigest(probe, sum, 16, sums);
  return probe;
}

Probe moveProbe(bool loads, int count, bool transposed) {
  Probe probe{text(loads ? "ld" : "st", "matrix.sync.aligned.m8n8.x", count,
                   transposed ? ".trans" : "", ".shared.b16"),
              stageInput(512, 32),
              {},
              512};
  for (int i = 0; i < 256; ++i)
    probe.input.insert(probe.input.end(), {std::uint8_t(i), 0});
  std::string rows = registerList("%r", 0, count);
  probe.body += "mul.lo.u32 %r8, %t, 13; and.b32 %r8, %r8, 31; mad.lo.u32 %r8, %r8, 16, %s;\n";
  for (int i = 0; i < 4; ++i)
    probe.body += text("mad.lo.u32 %r", i, ", %t, 0x10001, ", 0x02000100 + 0x04000400 * i, ";\n");
  probe.body +=
      loads ? text(probe.name, " ", rows, ", [%r8];\n")
            : text(probe.name, " [%r8], ", rows,
                   "; bar.sync 0;\n"
                   "mad.lo.u32 %r8, %t, 16, %s; ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [%r8];\n");
  probe.body += "mad.wide.u32 %d0, %t, 16, %out; st.global.v4.b32 [%d0], {%r0, %r1, %r2, %r3};";
  return probe;
}

struct WgmmaForm {
  std::string sum = "f32", a = "bf16", b = "bf16";
  int n = 72, k = 16, swizzle = 128;
  bool aInRegisters = false, transposeA = false, transposeB = false, adds = true;
  int scaleA = 1, scaleB = 1;
  int offset = 0; ///< From the start of a swizzle pattern, as when stepping along k.
};

Probe wgmmaProbe(const WgmmaForm &form) {
  constexpr size_t staged = 40 * 1024;
  std::string shape = text("m64n", form.n, "k", form.k, ".", form.sum, ".", form.a, ".", form.b);
  Probe probe{text(shape, "/swizzle", form.swizzle, "+", form.offset,
                   form.aInRegisters ? "/registers" : "", form.transposeA ? "/transposeA" : "",
                   form.transposeB ? "/transposeB" : "", form.adds ? "" : "/overwrites",
                   form.scaleA < 0 ? "/-A" : "", form.scaleB < 0 ? "/-B" : ""),
              stageInput(staged, 128),
              {},
              0,
              128};
  appendSmall(probe.input, form.b, staged);
  std::uint64_t mode = form.swizzle == 128  ? 1
                       : form.swizzle == 64 ? 2
                       : form.swizzle == 32 ? 3
                                            : 0;
  // Unequal offsets, so that mistaking one for the other shows.
  std::uint64_t leading = form.swizzle ? 3072 : 384, stride = form.swizzle ? 1024 : 640;
  for (int i = 0; i < 2; ++i)
    probe.body +=
        text("add.u32 %r158, %s, ", 2048 * i + form.offset,
             "; bfe.u32 %r158, %r158, 4, 14; cvt.u64.u32 %d", i, ", %r158; or.b64 %d", i, ", %d", i,
             ", ", hex(mode << 62 | stride / 16 << 32 | leading / 16 << 16), ";\n");
  int sums = form.n / (form.sum == "f16" ? 4 : 2);
  std::string d = loadFragment(probe, form.sum, 4, sums);
  std::string a = form.aInRegisters ? loadFragment(probe, form.a, 0, 4) : "%d0", flags;
  if (form.sum != "s32")
    flags = text(", ", form.scaleA, ", ", form.scaleB);
  if (form.k == 16)
    flags += text(form.aInRegisters ? "" : text(", ", form.transposeA), ", ", form.transposeB);
  probe.body += text("setp.ne.u32 %p0, ", form.adds,
                     ", 0; wgmma.fence.sync.aligned;\n"
                     "wgmma.mma_async.sync.aligned.",
                     shape, " ", d, ", ", a, ", %d1, %p0", flags,
                     ";\n"
                     "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n");
  storeDigest(probe, form.sum, 4, sums);
  return probe;
}

} // namespace

std::vector<Probe> matrixProbes() {
  std::vector<Probe> probes = {
      mmaProbe(16, 16, 16, "f32", "bf16", "bf16"), mmaProbe(16, 8, 16, "f32", "bf16", "bf16"),
      mmaProbe(16, 16, 16, "f32", "f16", "f16"),   mmaProbe(16, 16, 16, "f16", "f16", "f16"),
      mmaProbe(16, 8, 16, "f16", "f16", "f16"),    mmaProbe(16, 8, 32, "f32", "tf32", "tf32"),
      mmaProbe(16, 4, 32, "f32", "tf32", "tf32"),  mmaProbe(16, 32, 8, "s32", "s8", "u8"),
      mmaProbe(16, 16, 8, "s32", "s8", "s8"),      mmaProbe(8, 16, 8, "s32", "u8", "s8"),
      mmaProbe(16, 32, 8, "f32", "e4m3", "e5m2"),  mmaProbe(8, 4, 64, "f64", "f64", "f64"),
      mmaProbe(16, 8, 64, "f64", "f64", "f64"),    mmaProbe(16, 16, 64, "f64", "f64", "f64")};
  for (bool loads : {true, false})
    for (int count : {1, 2, 4})
      for (bool transposed : {false, true})
        probes.push_back(moveProbe(loads, count, transposed));
  probes.push_back(
      {"movmatrix",
       "mad.lo.u32 %r0, %t, 0x20002, 0x10000; movmatrix.sync.aligned.m8n8.trans.b16 %r1, %r0;\n"
       "mad.wide.u32 %d0, %t, 4, %out; st.global.b32 [%d0], %r1;",
       {},
       128});
  return probes;
}

std::vector<Probe> wgmmaProbes() {
  std::vector<WgmmaForm> forms = {{.n = 8},
                                  {.n = 256},
                                  {.n = 256, .transposeB = true},
                                  {.adds = false},
                                  {.scaleA = -1},
                                  {.aInRegisters = true, .scaleB = -1},
                                  {.offset = 96},
                                  {.swizzle = 64, .offset = 32},
                                  {.swizzle = 64, .transposeB = true, .offset = 512},
                                  {.swizzle = 32, .offset = 256},
                                  {.n = 32, .transposeB = true, .offset = 64},
                                  {.offset = 128},
                                  {.a = "f16", .b = "f16"},
                                  {.sum = "f16", .a = "f16", .b = "f16", .aInRegisters = true}};
  for (int swizzle : {0, 32, 64, 128})
    for (bool transposeB : {false, true}) {
      forms.push_back({.swizzle = swizzle, .transposeB = transposeB});
      forms.push_back({.swizzle = swizzle, .transposeA = true, .transposeB = transposeB});
      forms.push_back({.swizzle = swizzle, .aInRegisters = true, .transposeB = transposeB});
    }
  for (bool registers : {false, true}) {
    forms.push_back({.a = "tf32", .b = "tf32", .k = 8, .aInRegisters = registers});
    forms.push_back({.a = "e4m3", .b = "e4m3", .k = 32, .aInRegisters = registers});
    forms.push_back(
        {.sum = "s32", .a = "s8", .b = "s8", .n = 32, .k = 32, .aInRegisters = registers});
  }
  std::vector<Probe> probes;
  probes.reserve(forms.size());
  for (const WgmmaForm &form : forms)
    probes.push_back(wgmmaProbe(form));
  return probes;
}

} // namespace tilec::sim::test
