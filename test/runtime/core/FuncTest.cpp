//===- FuncTest.cpp - What a plan launches --------------------------------===//
#include "runtime/core/FuncCode.h"
#include "runtime/core/HostDevice.h"
#include "runtime/core/LikelyFacts.h"
#include "runtime/core/Module.h"
#include "runtime/core/Workspace.h"
#include "test/runtime/core/Plans.h"

#include <random>
#include <set>

namespace tilec::test {
namespace {

constexpr driver::Address other = 2 * base, pool = 3 * base, own = 4 * base;

/// Records what it is asked to do, and touches no memory.
struct RecordingDevice final : core::HostDevice {
  RecordingDevice() : HostDevice("recorder", "") {}
  Expected<driver::Address> borrow(std::size_t bytes, driver::Stream) override {
    borrowed.push_back(bytes);
    return pool;
  }
  void giveBack(driver::Address, driver::Stream) override { ++returned; }

  std::vector<std::string> built, launched;
  std::vector<Tensor> from, to;
  std::vector<std::size_t> borrowed;
  std::size_t returned = 0;
  std::mutex building;
  std::set<std::string> onlyAligned; ///< The kernels that have no general variant.
};

struct RecordedKernel final : core::KernelCode {
  struct Loaded final : core::Executable {
    Loaded(const Facts &facts, const RecordedKernel &kernel) : Executable(facts), kernel(kernel) {}
    Status run(const core::Call &call, driver::Stream) const override {
      EXPECT_EQ(core::observeFacts(call).disjoint, facts.disjoint);
      EXPECT_FALSE(core::findBrokenFact(facts, call));
      kernel.record.launched.push_back(kernel.signature.name);
      kernel.record.from.push_back(*call.arguments[0].tensor);
      kernel.record.to.push_back(*call.arguments[1].tensor);
      return {};
    }
    const RecordedKernel &kernel;
  };

  RecordedKernel(RecordingDevice &device, const Signature &signature)
      : KernelCode(device, signature), record(device) {}
  bool serves(const core::Call &call) const override {
    return !record.onlyAligned.contains(signature.name) ||
           core::observeFacts(call).arguments[0].aligned;
  }
  Expected<Facts> chooseFacts(const core::Call &call) const override {
    return core::observeFacts(call);
  }
  Expected<std::shared_ptr<core::Executable>> build(const Facts &facts) const override {
    EXPECT_THAT(record.launched, testing::IsEmpty());
    std::lock_guard lock(record.building);
    record.built.push_back(signature.name);
    return std::shared_ptr<core::Executable>(std::make_shared<Loaded>(facts, *this));
  }

  RecordingDevice &record;
};

std::vector<Operand> apart(std::int64_t m, std::int64_t n, std::int64_t at = 0) {
  return {matrix(base, m, n), at, matrix(other, m, n)};
}

struct Func : testing::Test {
  std::string call(const std::vector<Operand> &operands) {
    forget();
    return messageOf(instance->call(device, operands, nullptr));
  }
  std::string launch(const core::Launchable &plan, const std::vector<Operand> &operands,
                     driver::Address workspace = own) {
    forget();
    return messageOf(plan.launch(operands, workspace, nullptr));
  }
  void forget() { device->launched = {}, device->from = device->to = {}, device->borrowed = {}; }
  View &lastSource() { return std::get<View>(entry.plan.steps.back()[0].launches[0].operands[0]); }

  Entry entry = chain();
  std::shared_ptr<RecordingDevice> device = std::make_shared<RecordingDevice>();
  std::shared_ptr<core::Instance> instance =
      std::make_shared<core::Instance>(entry.signature, [this](core::Device &) {
        core::PlannedFunc func{entry.signature, entry.plan};
        for (const PlannedKernel &kernel : entry.kernels)
          func.kernels.push_back(std::make_unique<RecordedKernel>(*device, kernel.signature));
        return core::makeFuncCode(*device, std::move(func));
      });
};

TEST_F(Func, TakesTheFirstOfTheCheapestCandidatesAndBuildsOnlyThat) {
  EXPECT_EQ(call(apart(3, 48)), "no error");
  EXPECT_THAT(device->launched, ElementsAre("short", "copy", "copy"));
  EXPECT_THAT(device->built, testing::UnorderedElementsAre("short", "copy"));
  call(apart(3, 52));
  EXPECT_THAT(device->launched, ElementsAre("long", "long", "long", "copy", "copy"));
  EXPECT_THAT(device->built, testing::UnorderedElementsAre("short", "copy", "long"));
  call(apart(3, 50));
  EXPECT_EQ(device->launched.at(0), "short");
}

TEST_F(Func, PassesOverACandidateThatHasNoVariantForTheCall) {
  device->onlyAligned = {"short"};
  call(apart(3, 8));
  EXPECT_EQ(device->launched.at(0), "short");
  call(apart(3, 7));
  EXPECT_EQ(device->launched.at(0), "long");
  launch(*instance->prepare(device, apart(3, 7)), apart(3, 7));
  EXPECT_EQ(device->launched.at(0), "long");
  device->onlyAligned.insert("long");
  EXPECT_THAT(call(apart(3, 9)), HasSubstr("has no kernel for arguments of these sizes"));
}

TEST_F(Func, APlanTellsWhichStepsDoTheSameWork) {
  std::vector<core::TakenStep> steps = instance->prepare(device, apart(3, 8))->prepared.steps;
  ASSERT_EQ(steps.size(), 3u);
  EXPECT_EQ(steps[0].cost, 8);
  EXPECT_NE(steps[0].work, steps[1].work);
  EXPECT_EQ(steps[1].work, steps[2].work);
}

TEST_F(Func, SaysWhenNoCandidateApplies) {
  entry.plan.steps[0].pop_back();
  EXPECT_THAT(call(apart(1, 101)), HasSubstr("has no kernel for arguments of these sizes"));
}

TEST_F(Func, PadsRowsAndReusesTheWorkspace) {
  call(apart(4, 61));
  EXPECT_THAT(device->borrowed, ElementsAre(2 * 4 * 64 * 4));
  EXPECT_EQ(device->returned, 1u);
  EXPECT_THAT(device->to.at(0).strides, ElementsAre(64, 1));
  EXPECT_EQ(device->to.at(0).data, pool);
  EXPECT_EQ(device->to.at(1).data, pool + 1024);
  EXPECT_EQ(device->to.at(2).data, pool);
  call(apart(4, 5));
  EXPECT_THAT(device->borrowed, ElementsAre(4 * 8 * 4));
}

TEST_F(Func, ARepeatedCallFollowsItsTensorsAndTheirFacts) {
  for (driver::Address start : {base, base + 4096, base + 4, base}) {
    call({matrix(start, 3, 8), None(), matrix(other + start, 3, 8)});
    EXPECT_EQ(device->from.at(0).data, start);
    EXPECT_EQ(device->to.at(2).data, other + start);
  }
  call({view(base, {3, 8}, {1, 3}), None(), matrix(other, 3, 8)});
  EXPECT_THAT(device->from.at(0).strides, ElementsAre(1, 3));
}

TEST_F(Func, ASnapshotStandsForAnArgumentThatIsAlsoWritten) {
  call(apart(4, 16));
  call({matrix(base, 4, 16), None(), matrix(base, 4, 16)});
  EXPECT_THAT(device->launched, ElementsAre("copy", "short", "copy", "copy"));
  EXPECT_EQ(device->from.at(0).data, base);
  EXPECT_EQ(device->from.at(1).data, device->to[0].data);
  EXPECT_EQ(device->from.at(3).data, device->to[0].data);
  EXPECT_THAT(device->borrowed, ElementsAre(2 * 256));
  EXPECT_THAT(call({matrix(base, 4, 16), None(), matrix(base + 4, 4, 16)}),
              HasSubstr("overlaps `x` without being the same view"));
}

TEST_F(Func, RefusesToOverwriteWhatItsPlanCannotCopy) {
  entry.plan.snapshots.clear();
  std::vector<Operand> inPlace{matrix(base, 4, 16), None(), matrix(base, 4, 16)};
  core::Launchable plan = *instance->prepare(device, apart(4, 16));
  for (const std::string &message : {call(inPlace), launch(plan, inPlace)})
    EXPECT_THAT(message, HasSubstr("pass a copy, or compile the module again"));
  EXPECT_THAT(device->launched, testing::IsEmpty());
}

TEST_F(Func, EmptyTensorsBuildBorrowAndLaunchNothing) {
  EXPECT_EQ(call({matrix(0, 0, 8), None(), matrix(0, 0, 8)}), "no error");
  EXPECT_EQ(device->built.size() + device->launched.size() + device->borrowed.size(), 0u);
}

TEST_F(Func, MakesViewsAndChecksThemBeforeAnyLaunch) {
  // Row `at`, reversed and repeated.
  lastSource() = {X,
                  {Expr::argument(At), Expr::apply(Op::Subtract, {columns, Expr::constant(1)})},
                  {{rows}, {columns, 1, Expr::constant(-1)}}};
  call(apart(3, 8, 2));
  EXPECT_EQ(device->from.at(2).data, base + 4 * (2 * 8 + 7));
  EXPECT_THAT(device->from.at(2).strides, ElementsAre(0, -1));
  EXPECT_EQ(call(apart(3, 8, 3)), "`chain` cannot launch `copy` on line 7: a view reaches outside "
                                  "`x`, to index 3 on axis 0, whose extent is 3");
  EXPECT_THAT(call(apart(3, 8, INT64_MIN)), HasSubstr("to index -9223372036854775808 on axis 0"));
  EXPECT_EQ(device->launched.size() + device->borrowed.size(), 0u);
  EXPECT_EQ(call(apart(3, 0, 9)), "no error");
}

TEST_F(Func, ALaunchMayGiveItsDimensions) {
  entry.plan.steps.back()[0].launches[0].dimensions = {Expr::argument(At), columns};
  EXPECT_EQ(call(apart(3, 8, 3)), "no error");
  EXPECT_THAT(call(apart(3, 8, -2)), HasSubstr("`from` has 3 on axis 0, where `M` is 0"));
  EXPECT_THAT(call(apart(3, 8, INT64_MAX)), HasSubstr("more than 2^48"));
}

TEST_F(Func, OnlyATemporaryThatIsUsedMustFit) {
  entry.plan.temporaries[0].shape = {Expr::constant(INT64_MAX), Expr::constant(INT64_MAX)};
  EXPECT_EQ(call(apart(3, 8)), "no error");
  EXPECT_THAT(call(apart(3, 80)), HasSubstr("a temporary of more than 2^48 elements"));
}

TEST_F(Func, APlanKeepsItsCandidatesAndUsesTheCallersWorkspace) {
  core::Launchable plan = *instance->prepare(device, apart(8, 48));
  EXPECT_EQ(plan.prepared.workspaceBytes, 8u * 48 * 4);
  EXPECT_EQ(launch(plan, apart(2, 100)), "no error");
  EXPECT_THAT(device->launched, ElementsAre("short", "copy", "copy"));
  EXPECT_EQ(device->to.at(0).data, own);
  launch(plan, apart(2, 100), own + 16);
  EXPECT_EQ(device->to.at(0).data, own + 16);
  EXPECT_THAT(device->borrowed, testing::IsEmpty());
  EXPECT_THAT(device->built, testing::UnorderedElementsAre("short", "copy"));
}

TEST_F(Func, APlanSaysWhatItCannotServe) {
  core::Launchable plan = *instance->prepare(device, apart(8, 48));
  EXPECT_THAT(launch(plan, apart(9, 48)), HasSubstr("1536 bytes is enough, but it takes 1728"));
  EXPECT_THAT(launch(plan, apart(1, 104)), HasSubstr("the sizes suit the kernels that it chose"));
  EXPECT_THAT(launch(plan, apart(2, 7)), HasSubstr("multiples of 16 bytes, in its kernel `short`"));
  EXPECT_THAT(launch(plan, {matrix(base, 2, 8), None(), matrix(base, 2, 8)}),
              HasSubstr("`x` is not also a written argument"));
  for (driver::Address workspace : {driver::Address{0}, own + 8})
    EXPECT_THAT(launch(plan, apart(8, 48), workspace), HasSubstr("a workspace of 1536 bytes"));
  EXPECT_THAT(launch(plan, apart(8, 48), other - 16), HasSubstr("overlaps argument `result`"));
  EXPECT_THAT(device->launched, testing::IsEmpty());
}

TEST_F(Func, AViewSpansOnlyTheAxesThatAdjoinItsOwn) {
  lastSource().axes = {{Expr::constant(1)}, {Expr::apply(Op::Multiply, {rows, columns}), 1}};
  lastSource().axes[1].spans = {0};
  View &target = std::get<View>(entry.plan.steps.back()[0].launches[0].operands[1]);
  target.axes = lastSource().axes;
  EXPECT_EQ(call(apart(3, 8)), "no error");
  EXPECT_THAT(device->from.back().shape, ElementsAre(1, 24));
  for (const Tensor &x : {view(base, {3, 8}, {16, 1}), view(base, {3, 8}, {1, 3})})
    EXPECT_THAT(call({x, None(), matrix(other, 3, 8)}), HasSubstr("`x` must be laid out as"));
}

TEST_F(Func, TheFastVariantSuitsTheViewsOfItsLaunch) {
  auto &shortOne = std::get<View>(entry.plan.steps[0][0].launches[0].operands[0]);
  std::swap(shortOne.axes[0], shortOne.axes[1]);
  std::get<View>(entry.plan.steps[0][1].launches[0].operands[0]).start[1] = Expr::constant(1);
  const Signature *kernel = &entry.kernels[0].signature;
  std::vector<Facts> facts =
      core::likelyFacts(entry.signature, entry.plan, std::array{kernel, kernel, kernel});
  EXPECT_EQ(facts.at(Copy), core::likelyFacts(*kernel));
  EXPECT_EQ(facts.at(Short).arguments.at(0), (TensorFacts{0, true, true}));
  EXPECT_EQ(facts.at(Long).arguments.at(0), (TensorFacts{1, false, false}));
}

TEST(Workspace, BlocksInUseTogetherLieApart) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 200; ++round) {
    std::vector<core::Block> blocks(random() % 12);
    for (core::Block &block : blocks) {
      int first = int(random() % 8);
      block = {1 + random() % 3000, first, first + int(random() % 4)};
    }
    std::size_t total = core::layOut(blocks);
    for (const core::Block &a : blocks) {
      ASSERT_TRUE(a.offset % 256 == 0 && a.offset + a.bytes <= total);
      for (const core::Block &b : blocks)
        ASSERT_TRUE(&a == &b || a.last < b.first || b.last < a.first ||
                    a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
    }
  }
}

} // namespace
} // namespace tilec::test
