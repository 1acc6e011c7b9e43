//===- Target.cpp - What `.version` and `.target` allow -------------------===//
#include "simulator/ptx/Target.h"

#include "simulator/Fault.h"

#include <algorithm>
#include <charconv>
#include <vector>

namespace tilec::sim {
namespace {

constexpr Target knownTargets[] = {{70, 80}, {71, 86}, {74, 87},
                                   {78, 89}, {78, 90}, {80, 90, true}};

/// An instruction needs `least` if its opcode holds a word from each group.
struct Requirement {
  std::vector<std::vector<std::string_view>> groups;
  Target least;
};

/// All that the simulator knows and that `sm_80` with PTX 7.0 lacks.
const std::vector<Requirement> &requirements() {
  static const std::vector<Requirement> all = {
      {{{"wgmma", "setmaxnreg"}}, {80, 90, true}},
      {{{"bulk", "elect", "expect_tx", "complete_tx", "mbarrier_init", "proxy.async", "tensormap"}},
       {80, 90}},
      {{{"st.async"}}, {81, 90}},
      {{{"stmatrix", "try_wait", "mapa", "getctarank", "cluster", "shared::cluster"}}, {78, 90}},
      {{{"atom", "red"}, {"v2", "v4", "v8"}}, {81, 90}},
      {{{"add", "sub", "mul", "set", "setp", "ex2", "tanh"}, {"bf16", "bf16x2"}}, {78, 90}},
      {{{"cvt"}, {"bf16"}, {"f16", "f64", "s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64"}},
       {78, 90}},
      {{{"mma"}, {"f64"}, {"m16n8k4", "m16n8k8", "m16n8k16"}}, {78, 90}},
      {{{"mma"}, {"e4m3", "e5m2"}}, {84, 89}},
      {{{"e4m3x2", "e5m2x2"}}, {78, 89}},
      {{{"xorsign"}}, {72, 86}},
      {{{"movmatrix", "shared::cta"}}, {78, 80}},
      {{{"createpolicy", "L2::cache_hint", "L2::64B", "L2::128B", "L2::256B", "L1::no_allocate",
         "L1::evict_first", "L1::evict_last"}},
       {74, 80}},
      {{{"cvt"}, {"f32.bf16"}}, {71, 80}},
      {{{"parity"}}, {71, 80}},
  };
  return all;
}

std::string nameOf(const Target &target) {
  return text("sm_", target.capability, target.exact ? "a" : "");
}

void checkVersion(const Target &target, int least, std::string_view what, int line) {
  if (target.version < least)
    malformed(line, text("`", what, "` needs `.version ", least / 10, ".", least % 10,
                         "`, and the module has ", target.version / 10, ".", target.version % 10));
}

} // namespace

Target parseTarget(std::string_view version, std::string_view name, int line) {
  const Target *known = std::ranges::find(knownTargets, name, nameOf);
  if (known == std::end(knownTargets))
    malformed(line, text("unknown target `", name, "`"));
  unsigned char major = 0, minor = 0;
  const char *begin = version.data(), *end = begin + version.size();
  if (const char *dot = std::from_chars(begin, end, major).ptr; dot != end)
    std::from_chars(dot + 1, end, minor);
  Target target{10 * major + minor, known->capability, known->exact};
  checkVersion(target, known->version, name, line);
  return target;
}

void checkAvailable(const Target &target, std::string_view opcode, int line) {
  auto holds = [&](std::string_view word) {
    for (size_t at = opcode.find(word); at != opcode.npos; at = opcode.find(word, at + 1))
      if (size_t end = at + word.size();
          (at == 0 || opcode[at - 1] == '.') && (end == opcode.size() || opcode[end] == '.'))
        return true;
    return false;
  };
  for (const auto &[groups, least] : requirements()) {
    bool targetHasIt = target.capability >= least.capability && target.exact >= least.exact;
    if ((targetHasIt && target.version >= least.version) ||
        !std::ranges::all_of(groups,
                             [&](auto &group) { return std::ranges::any_of(group, holds); }))
      continue;
    if (!targetHasIt)
      malformed(line, text("`", opcode, "` needs `.target ", nameOf(least),
                           "`, and the module has ", nameOf(target)));
    checkVersion(target, least.version, opcode, line);
  }
}

void checkRunsOn(const Target &target, int capability) {
  if (target.exact ? capability != target.capability : capability < target.capability)
    throw Fault(text("the driver would refuse code for `", nameOf(target),
                     "` on a GPU of compute capability ", capability / 10, ".", capability % 10));
}

} // namespace tilec::sim
