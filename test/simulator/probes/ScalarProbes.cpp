//===- ScalarProbes.cpp - One instruction, on awkward and on random operands -===//
#include "test/simulator/probes/Probe.h"

#include <iterator>
#include <map>
#include <sstream>

namespace tilec::sim::test {
namespace {

constexpr int threads = 64;

int widthOf(const std::string &type) {
  if (type == "pred" || type == "small" || type.ends_with("16x2"))
    return 32;
  if (type.starts_with('e') || type.ends_with('8'))
    return 16;
  return std::stoi(type.substr(type.size() - 2));
}

/// Zeros, ties, limits of every narrower format, subnormals, infinities and NaN.
std::vector<std::uint64_t> awkward(const std::string &type) {
  static const std::map<std::string, std::vector<std::uint64_t>> values = {
      {"f32", {0,          0x80000000, 0x3f000000, 0x3fc00000, 0xc0200000, 0x3f808000, 0x3f818000,
               0x3f801000, 0xbf803000, 0x3f880000, 0x3f900000, 0x477fe000, 0x477ff000, 0x43e00000,
               0x43e88000, 0xc7700000, 0x33000000, 0x33000001, 0x3a800000, 0x37400000, 1,
               0x807fffff, 0x00800000, 0x4f000000, 0xcf000001, 0x5f000000, 0x5f800000, 0x7f7fffff,
               0xff7fffff, 0x7f800000, 0xff800000, 0x7fffffff}},
      {"f64",
       {0, 1ULL << 63, 0x3fe0ULL << 48, 0xc004ULL << 48, 0x3ff0000010000000, 0x3ff0000030000000,
        0x3ff0020000000001, 0x3ff0100000000001, 0x47efffffffffffff, 0x3690ULL << 48,
        0xb690000000000001, 1, 0x41e0ULL << 48, 0x43e0ULL << 48, 0xc3e0000000000001,
        0x7fefffffffffffff, 0x7ff0ULL << 48, 0xfff0ULL << 48, ~0ULL >> 1}},
      {"f16",
       {0, 0x8000, 0x3800, 0x3e00, 0xc100, 1, 0x83ff, 0x400, 0x7bff, 0x7c00, 0xfc00, 0x7fff}},
      {"bf16",
       {0, 0x8000, 0x3f00, 0x3fc0, 0xc020, 1, 0x807f, 0x80, 0x7f7f, 0x7f80, 0xff80, 0x7fff}},
      {"e4m3x2", {0x8000, 0x0701, 0x7e08, 0xff7f, 0xf878}},
      {"e5m2x2", {0x8000, 0x0301, 0x7b04, 0xfc7c, 0x7f7d}},
      {"small", {0, 1, 31, 32, 33, 63, 64, 8, 16}}};
  if (auto found = values.find(type); found != values.end())
    return found->second;
  std::uint64_t top = 1ULL << (widthOf(type) - 1);
  return {1,
          0,
          ~0ULL,
          top,
          top - 1,
          127,
          128,
          255,
          257,
          2049,
          65520,
          0x1000001,
          0x1000003,
          0x20000000000001,
          0x8000008000000001};
}

std::uint64_t operand(const std::string &type, int position, int thread, std::mt19937_64 &random) {
  if (type.ends_with("16x2")) {
    std::string half = type.substr(0, type.size() - 2);
    std::uint64_t low = operand(half, position, thread, random) & 0xffff;
    return low | operand(half, position, (thread + 5) % threads, random) << 16;
  }
  std::vector<std::uint64_t> special = awkward(type);
  if (size_t(thread) < special.size())
    return special[(thread ^ (position & 1)) * (position / 2 + 1) % special.size()];
  std::uint64_t bits = random();
  if (type == "small")
    return bits % 40;
  if (type[0] != 'f' && type != "bf16")
    return thread % 2 ? bits : bits >> random() % 64;
  // Magnitudes near 1, so that sums round and conversions stay in range.
  int width = widthOf(type), fraction = type == "f64"   ? 52
                                        : type == "f32" ? 23
                                        : type == "f16" ? 10
                                                        : 7;
  std::uint64_t exponent = (1ULL << (width - fraction - 2)) - 6 + random() % 14;
  return (bits & (1ULL << (width - 1) | ((1ULL << fraction) - 1))) | exponent << fraction;
}

/// `signature` is the result's type and then the sources', of which numbers stand for themselves.
Probe scalarProbe(const std::string &opcode, const std::string &signature) {
  std::istringstream words(signature);
  std::string result, type;
  words >> result;
  auto nameOf = [](const std::string &type, int number) {
    int width = widthOf(type);
    return text(type == "pred" ? "%p" : width == 16 ? "%h" : width == 32 ? "%r" : "%d", number);
  };
  int bytes = widthOf(result) / 8;
  Probe probe{opcode, "mad.wide.u32 %d8, %t, 8, %in;\n", {}, size_t(threads * bytes), threads};
  std::string operands = nameOf(result, 7);
  std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed)
  for (int position = 0; words >> type; ++position) {
    if (type.starts_with("0x")) {
      operands += ", " + type;
      continue;
    }
    probe.body +=
        text("ld.global.b", widthOf(type), " ", nameOf(type == "pred" ? "b32" : type, position),
             ", [%d8+", probe.input.size(), "];\n");
    if (type == "pred")
      probe.body += text("setp.lt.s32 %p", position, ", %r", position, ", 0;\n");
    operands += ", " + nameOf(type, position);
    for (int thread = 0; thread < threads; ++thread) {
      std::uint64_t value = operand(type, position, thread, random);
      for (int i = 0; i < 8; ++i)
        probe.input.push_back(value >> 8 * i);
    }
  }
  probe.body +=
      text(opcode, " ", operands, ";\n", result == "pred" ? "selp.b32 %r7, 1, 0, %p7;\n" : "",
           "mad.wide.u32 %d8, %t, ", bytes, ", %out;\nst.global.b", 8 * bytes, " [%d8], ",
           nameOf(result == "pred" ? "b32" : result, 7), ";");
  return probe;
}

std::vector<std::string> split(const std::string &list) {
  std::istringstream words(list);
  return {std::istream_iterator<std::string>(words), {}};
}

} // namespace

std::vector<Probe> conversionProbes() {
  std::vector<Probe> probes;
  auto add = [&](const char *modes, const char *targets, const char *sources, bool two = false) {
    for (const std::string &mode : split(modes))
      for (const std::string &to : split(targets))
        for (const std::string &from : split(sources))
          probes.push_back(scalarProbe(text(mode, ".", to, ".", from),
                                       text(to, " ", from, " ", two ? from : "")));
  };
  add("cvt.rn cvt.rz cvt.rm cvt.rp", "f16 bf16", "f32");
  add("cvt.rn cvt.rz cvt.rm cvt.rp cvt.rn.ftz", "f32", "f64");
  add("cvt.rn", "f16 bf16", "f64 s32 u64 s16");
  add("cvt.rn.relu cvt.rn.satfinite", "f16 bf16", "f32");
  add("cvt.rn cvt.rz cvt.rn.relu", "f16x2 bf16x2", "f32", true);
  add("cvt.rn.satfinite cvt.rn.satfinite.relu", "e4m3x2 e5m2x2", "f32", true);
  add("cvt.rn.satfinite", "e4m3x2 e5m2x2", "f16x2");
  add("cvt.rn", "f16x2", "e4m3x2 e5m2x2");
  add("cvt.rna cvt.rn cvt.rz", "tf32", "f32");
  add("cvt", "f32 f64", "f16 bf16");
  add("cvt cvt.ftz", "f64", "f32");
  add("cvt.rn", "bf16", "f16");
  add("cvt.rn", "f16", "bf16");
  add("cvt.rni cvt.rzi cvt.rmi cvt.rpi cvt.sat cvt.rpi.ftz", "f32", "f32");
  add("cvt.rni cvt.rmi", "f64", "f64");
  add("cvt.rni cvt.rmi cvt.rpi", "s32", "f32");
  add("cvt.rzi", "s8 u8 s16 u16 s32 u32 s64 u64", "f32 f64");
  add("cvt.rzi", "s16 s32 u64", "f16 bf16");
  add("cvt.rn cvt.rz cvt.rp", "f32", "s32 u32 s64 u64");
  add("cvt.rn cvt.rm", "f64", "s64 u64");
  add("cvt cvt.sat", "s8 u16 u32", "s32 u64");
  add("cvt", "s64 u64", "s8 u16 s32");
  return probes;
}

std::vector<Probe> arithmeticProbes() {
  std::vector<Probe> probes;
  // In a signature, T stands for each type in turn.
  auto add = [&](const char *opcodes, const char *types, const char *signature) {
    for (const std::string &opcode : split(opcodes))
      for (const std::string &type : split(types)) {
        std::string spelled;
        for (const std::string &word : split(signature))
          spelled += (word == "T" ? type : word) + " ";
        probes.push_back(scalarProbe(text(opcode, ".", type), spelled));
      }
  };
  add("add.rn mul.rn min max", "f32 f16x2 bf16x2", "T T T");
  add("add.rz sub.rm mul.rp mul.rn.ftz add.sat div.rn div.rz min.ftz max.NaN copysign", "f32",
      "T T T");
  add("add.rn mul.rz div.rn max", "f64", "T T T");
  add("max.NaN", "f16 bf16x2", "T T T");
  add("fma.rn", "f32 f64 f16x2 bf16x2", "T T T T");
  add("fma.rm fma.rz.ftz", "f32", "T T T T");
  add("fma.rn.relu", "f16", "T T T T");
  add("sqrt.rn rcp.rn neg abs", "f32 f64", "T T");
  add("setp.lt setp.geu setp.ne setp.neu setp.nan setp.eq.ftz", "f32", "pred T T");
  add("setp.le", "s16 u32 s64 f16", "pred T T");
  add("setp.gt.xor", "s32", "pred T T pred");
  add("set.lt.u32", "f32 f16x2", "u32 T T");
  add("testp.normal testp.subnormal testp.finite", "f32", "pred T");
  add("mul.hi div rem min", "s32 u32 s64 u64", "T T T");
  add("mad.hi mad.lo sad", "s32", "T T T T");
  add("mul.wide", "s32 u32", "s64 T T");
  add("abs", "s16 s64", "T T");
  add("shr", "s16 u32 s32 s64", "T T small");
  add("shl", "b16 b64", "T T small");
  add("shf.l.wrap shf.l.clamp shf.r.wrap shf.r.clamp", "b32", "T T T small");
  add("bfe", "u32 s32 s64", "T T small small");
  add("bfi", "b32 b64", "T T T small small");
  add("popc clz", "b32 b64", "u32 T");
  add("bfind bfind.shiftamt", "s32 u64", "u32 T");
  add("brev cnot", "b32", "T T");
  add("bmsk.clamp", "b32", "T small small");
  add("szext.clamp", "s32 u32", "T T small");
  add("prmt", "b32", "T T T T");
  add("lop3", "b32", "T T T T 0xb4");
  add("shfl.sync.up", "b32", "T T small 0x1800 0xffffffff");
  add("shfl.sync.down shfl.sync.bfly shfl.sync.idx", "b32", "T T small 0x101f 0xffffffff");
  add("vote.sync.ballot", "b32", "T pred 0xffffffff");
  add("match.any.sync", "b32", "T small 0xffffffff");
  add("redux.sync.add redux.sync.min", "s32 u32", "T T 0xffffffff");
  return probes;
}

} // namespace tilec::sim::test
