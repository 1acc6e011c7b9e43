//===- LoadTest.cpp - Whole modules, malformed text, and what the driver refuses -===//
#include "test/simulator/Harness.h"

namespace tilec::sim::test {
namespace {

const std::string header = ".version 8.4\n.target sm_90a\n.address_size 64\n";

const std::string printing = header + R"(
.extern .func (.param .b32 result) vprintf(.param .b64 format, .param .b64 arguments);
.global .b8 format[] = {37, 100, 32, 37, 46, 49, 102, 32, 37, 115, 10, 0}; // "%d %.1f %s\n"
.const .b8 word[3] = {111, 107};
.global .u32 launches = 40;
.func (.param .b32 square) squareIfOdd(.param .b32 x) {
  .reg .b32 %r<2>; .reg .pred even;
  ld.param.b32 %r0, [x]; st.param.b32 [square], %r0;
  and.b32 %r1, %r0, 1; setp.eq.b32 even, %r1, 0; @even ret;
  mul.lo.s32 %r0, %r0, %r0; st.param.b32 [square], %r0;
  ret;
}
.visible .entry k() .maxntid 2, 1, 1 {
  .reg .b32 %r<2>; .reg .b64 %rd<2>; .local .align 8 .b8 depot[24]; /* Three arguments. */
  .loc 1 7 3
  atom.global.add.u32 %r0, [launches], 1;
  { .param .b32 a; .param .b32 b; st.param.b32 [a], %r0; call.uni (b), squareIfOdd, (a); ld.param.b32 %r1, [b]; }
  st.local.b32 [depot], %r1; st.local.f64 [depot+8], 2.5; st.local.b64 [depot+16], word;
  cvta.local.u64 %rd0, depot; cvta.global.u64 %rd1, format;
  { .param .b64 a; .param .b64 b; .param .b32 c; st.param.b64 [a], %rd1; st.param.b64 [b], %rd0; call (c), vprintf, (a, b); }
}
.file 1 "print.tile"
.section .debug_str { .b8 0 }
)";

std::string errorOf(const std::string &ptx, const driver::Launch &launch = {},
                    std::uint32_t shared = 0) {
  auto function = Simulator().load(ptx, "k", shared);
  Status status = function ? (*function)->launch(launch, nullptr) : function.error();
  EXPECT_TRUE(status || status.error().code == ErrorCode::Device) << status.error().message;
  return status ? "" : status.error().message;
}

TEST(Module, CallsVariablesAndPrinting) {
  Simulator simulator;
  auto function = simulator.load(printing, "k", 0);
  ASSERT_TRUE(function) << function.error().message;
  ASSERT_TRUE((*function)->launch({.block = {2, 1, 1}}, nullptr));
  EXPECT_EQ(simulator.takeOutput(), "40 2.5 ok\n1681 2.5 ok\n");
  ASSERT_TRUE((*function)->launch({}, nullptr));
  EXPECT_EQ(simulator.takeOutput(), "42 2.5 ok\n");
}

TEST(Module, AReportNamesBothSidesOfARace) {
  std::string ptx = header + R"(.file 1 "sum.tile"
.entry k() { .reg .b32 r; .reg .pred p; .shared .b32 x;
mov.u32 r, %ctaid.y; setp.eq.u32 p, r, 0; @p ret; mov.u32 r, %tid.y; setp.eq.u32 p, r, 0;
.loc 1 9 5
@p st.shared.b32 [x], 1;
.loc 1 12 8, function_name f, inlined_at 1 2 3
@!p ld.shared.b32 r, [x];
})";
  EXPECT_EQ(errorOf(ptx, {.grid = {1, 2, 1}, .block = {1, 2, 1}}),
            "sum.tile:12:8: error: race: read of shared address 0x400 is not ordered after another "
            "thread's write\n"
            "  at PTX line 10 (`ld.shared.b32`) of `k`, block (0, 1, 0), thread (0, 1, 0)\n"
            "sum.tile:9:5: note: that write is here\n"
            "  at PTX line 8 (`st.shared.b32`) of `k`, block (0, 1, 0), thread (0, 0, 0)");
}

TEST(Malformed, ErrorsAreLocatedAndNameTheCause) {
  const std::pair<const char *, const char *> cases[] = {
      {"tex.2d.v4.f32.f32 {%r0}, [t];", "unknown instruction `tex.2d.v4.f32.f32`"},
      {"add.wrap.s32 %r0, %r0, 1;", "unknown instruction `add.wrap.s32`"},
      {"add.s32 %r0, %r0;", "`add.s32` has too few operands"},
      {"add.s32 %r0, %r0, 1, 2;", "`add.s32` has too many operands"},
      {"add.s32 1, %r0, 1;", "`add.s32` needs a register as operand 1"},
      {"mov.u32 %tid.x, 1;", "`mov.u32` needs a register as operand 1"},
      {"mov.u32 %r160, 1;", "`%r160` is not declared"},
      {"bra %r0;", "expected a label, found `%r0`"},
      {"ld.global.v4.b32 {%r0, %r1}, [%in];",
       "`ld.global.v4.b32` needs a list of 4 as operand 1, not of 2"},
      {"mov.u32 %r0, 99999999999999999999;", "expected a number, found `99999999999999999999`"},
      {"mov.u32 %r0, 1 mov.u32 %r1, 2;", "expected `;`, found `mov.u32`"},
      {".local .b8 x[4000000];", "`x` does not fit in its state space"},
      {"call missing;", "the function `missing` is not defined"},
      {"#include", "unexpected byte 0x23"}};
  for (auto [body, message] : cases)
    EXPECT_EQ(simulate(kernel(body)).error, text("PTX line ", firstBodyLine, ": error: ", message));
  EXPECT_TRUE(mentions(errorOf(header + ".func f() { call f; } .entry k() { call f; }"),
                       {"PTX line 4", "recursive"}));
  EXPECT_TRUE(mentions(errorOf(header), {"without a kernel named `k`"}));
}

TEST(Malformed, EveryTruncationIsALocatedError) {
  for (size_t length = 0; length < printing.find("}\n.file"); ++length)
    ASSERT_TRUE(errorOf(printing.substr(0, length)).starts_with("PTX line ")) << length;
}

TEST(Malformed, DamagedKernelsRunOrAreReported) {
  std::vector<Probe> probes = {wgmmaProbes()[0], matrixProbes()[0],     matrixProbes()[20],
                               tmaProbes()[1],   conversionProbes()[0], arithmeticProbes()[0]};
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  int reported = 0, trials = 1500;
  for (int trial = 0; trial < trials; ++trial) {
    Probe probe = probes[trial % probes.size()];
    // The loop that stages the input is spared, so that every damaged kernel ends.
    size_t start = probe.body.find("STAGE;") + 1,
           at = start + random() % (probe.body.size() - start);
    std::string_view alphabet = "0123456789{}[],;.%-|_ xfbsu";
    probe.body.replace(at, random() % 3, random() % 2, alphabet[random() % alphabet.size()]);
    std::string error = simulate(probe).error;
    ASSERT_TRUE(error.empty() || mentions(error, {"PTX line "})) << error;
    reported += !error.empty();
  }
  EXPECT_GT(reported, trials / 3);
}

TEST(Refusal, WhatTheTargetOrVersionLacks) {
  auto refusal = [](const char *version, const char *target, const char *body, Options gpu = {},
                    std::uint32_t shared = 0) {
    auto function =
        Simulator(gpu).load(text(".version ", version, "\n.target ", target,
                                 "\n.address_size 64\n.entry k() { .reg .b32 r; ", body, " }"),
                            "k", shared);
    return function ? "" : function.error().message;
  };
  Options ampere{.computeCapability = 86, .sharedBytesPerBlock = 99 * 1024};
  EXPECT_EQ(refusal("7.0", "sm_80", "fma.rn.bf16x2 r, r, r, r;", ampere, 99 * 1024), "");
  EXPECT_TRUE(mentions(refusal("7.0", "sm_80", "", ampere, 99 * 1024 + 1), {"a block has 101376"}));
  EXPECT_TRUE(mentions(refusal("8.0", "sm_90a", "", ampere),
                       {"`sm_90a` on a GPU of compute capability 8.6"}));
  EXPECT_TRUE(mentions(refusal("8.0", "sm_90a", "", {.computeCapability = 100}), {"10.0"}));
  EXPECT_TRUE(mentions(refusal("7.8", "sm_90a", ""), {"`sm_90a` needs `.version 8.0`"}));
  EXPECT_TRUE(mentions(refusal("8.0", "sm_90", "wgmma.fence.sync.aligned;"), {"`.target sm_90a`"}));
  EXPECT_TRUE(mentions(refusal("8.0", "sm_80", "add.rn.bf16x2 r, r, r;"), {"`.target sm_90`"}));
  EXPECT_TRUE(mentions(refusal("7.0", "sm_80", "ld.shared::cta.b32 r, [r];"), {"`.version 7.8`"}));
}

TEST(Refusal, Launches) {
  auto refusal = [](const char *directives, const driver::Launch &launch,
                    std::uint32_t shared = 0) {
    return errorOf(text(header, ".entry k() ", directives, " { ret; }"), launch, shared);
  };
  int value = 0;
  void *one[] = {&value};
  EXPECT_EQ(
      refusal("",
              {.grid = {2, 2, 2}, .block = {4, 4, 64}, .cluster = {2, 2, 2}, .sharedBytes = 232448},
              232448),
      "");
  EXPECT_TRUE(mentions(refusal("", {.grid = {0, 1, 1}}), {"the grid is 0 x 1 x 1"}));
  EXPECT_TRUE(mentions(refusal("", {.grid = {1, 65536, 1}}), {"the grid is 1 x 65536 x 1"}));
  EXPECT_TRUE(mentions(refusal("", {.block = {33, 32, 1}}), {"the block is 33 x 32 x 1"}));
  EXPECT_TRUE(
      mentions(refusal("", {.grid = {3, 1, 1}, .cluster = {2, 1, 1}}), {"does not divide"}));
  EXPECT_TRUE(
      mentions(refusal("", {.grid = {16, 1, 1}, .cluster = {16, 1, 1}}), {"the cluster is 16"}));
  EXPECT_TRUE(
      mentions(refusal(".maxntid 64", {.block = {65, 1, 1}}), {"`.maxntid` is 64 x 1 x 1"}));
  EXPECT_TRUE(
      mentions(refusal(".reqntid 64", {.block = {32, 1, 1}}), {"`.reqntid` is 64 x 1 x 1"}));
  EXPECT_TRUE(mentions(refusal(".reqnctapercluster 2", {}), {"does not divide"}));
  EXPECT_TRUE(mentions(refusal("", {}, 232449), {"needs 232449 bytes of shared memory"}));
  EXPECT_TRUE(mentions(refusal("", {.sharedBytes = 50000}), {"was loaded for 0"}));
  EXPECT_TRUE(mentions(refusal("", {.parameters = one}), {"the kernel takes 0"}));
}

TEST(Refusal, TensorMaps) {
  const std::pair<driver::TensorMapSpec, const char *> cases[] = {
      {{256, 2, {}, {}, {}, 0}, "0 axes"},
      {{256, 2, {64, 8}, {}, {64, 8}, 0}, "differ in rank"},
      {{256, 3, {64}, {}, {16}, 0}, "no element has 3 bytes"},
      {{256, 2, {64}, {}, {8}, 16}, "no swizzle has 16 bytes"},
      {{264, 2, {64}, {}, {64}, 0}, "address 0x108"},
      {{256, 2, {64, 0}, {128}, {64, 8}, 0}, "the extent of axis 1 is 0"},
      {{256, 2, {60, 8}, {120}, {64, 8}, 0}, "the stride of axis 1 is 120"},
      {{256, 2, {64, 8}, {128}, {64, 257}, 0}, "the box has 257 on axis 1"},
      {{256, 2, {64}, {}, {12}, 0}, "24 bytes, not a multiple of 16"},
      {{256, 2, {64}, {}, {64}, 64}, "more than the swizzle's 64"}};
  for (const auto &[spec, message] : cases) {
    auto map = Simulator().encode(spec);
    ASSERT_FALSE(map) << message;
    EXPECT_TRUE(mentions(map.error().message, {message}));
  }
}

} // namespace
} // namespace tilec::sim::test
