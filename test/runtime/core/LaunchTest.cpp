//===- LaunchTest.cpp - What a driver is given ----------------------------===//
#include "runtime/core/Executable.h"
#include "test/runtime/core/Signatures.h"

namespace tilec::test {
namespace {

struct Recorder final : driver::Driver {
  struct Function final : driver::Function {
    explicit Function(Recorder &recorder) : recorder(recorder) {}
    Status launch(const driver::Launch &launch, driver::Stream) override {
      recorder.blocks = launch.grid[0];
      recorder.regions.assign(launch.regions.begin(), launch.regions.end());
      for (void *parameter : launch.parameters)
        recorder.words.push_back(*static_cast<std::int64_t *>(parameter));
      return {};
    }
    Recorder &recorder;
  };

  const driver::Properties &properties() const override { return gpu; }
  Expected<std::unique_ptr<driver::Function>> load(std::string_view, const std::string &,
                                                   std::uint32_t) override {
    return std::unique_ptr<driver::Function>(std::make_unique<Function>(*this));
  }
  Expected<driver::TensorMap> encode(const driver::TensorMapSpec &spec) override {
    map = spec;
    return driver::TensorMap{};
  }

  void run(const Kernel &kernel, const Tensor &input) {
    Signature signature = scale();
    std::vector<Operand> operands{input, matrix(std::int64_t{1} << 50, input.shape[0], 8)};
    EXPECT_TRUE((*core::loadKernel(*this, "", kernel, "entry"))
                    ->run(*core::bind(signature, operands), nullptr));
  }

  driver::Properties gpu{"a recorder", 90, 3, 0, 4};
  driver::TensorMapSpec map{};
  std::uint32_t blocks = 0;
  std::vector<driver::Region> regions;
  std::vector<std::int64_t> words;
};

TEST(Launch, PassesEachKindOfParameter) {
  using enum Parameter::Kind;
  Recorder driver;
  driver.run({.parameters = {{Pointer, 0},
                             {Stride, 0, 0},
                             {Scalar, 2},
                             {Dimension, 0},
                             {NumPrograms, 0, 0},
                             {NumPrograms, 0, 2}}},
             view(base, {17, 8}, {-10, 1}));
  EXPECT_THAT(driver.words, ElementsAre(base, -10, 3, 17, 5, 1));
  EXPECT_EQ(driver.blocks, 10u);
  ASSERT_EQ(driver.regions.size(), 2u);
  EXPECT_EQ(driver.regions[0].begin, base - 4 * 160);
  EXPECT_EQ(driver.regions[0].bytes, 4u * 168);
  EXPECT_FALSE(driver.regions[0].writable);
  EXPECT_TRUE(driver.regions[1].writable);
}

TEST(Launch, LimitsTheBlocks) {
  Recorder driver;
  driver.run({.residentBlocks = 2}, matrix(base, 100, 8));
  EXPECT_EQ(driver.blocks, 6u);
  driver.run({.residentBlocks = 5}, matrix(base, 100, 8));
  EXPECT_EQ(driver.blocks, 12u);
  driver.run({}, matrix(base, std::int64_t{1} << 34, 8));
  EXPECT_EQ(driver.blocks, 0x7fffffffu);
}

TEST(Launch, GivesAnAxisOfOneElementALegalStride) {
  Recorder driver;
  Kernel kernel{.parameters = {{Parameter::Kind::TensorMap, 0, 0, {1, 0}, {8, 4}, 32}}};
  driver.run(kernel, view(base, {5, 8}, {12, 1}));
  EXPECT_THAT(driver.map.extents, ElementsAre(8, 5));
  EXPECT_THAT(driver.map.strideBytes, ElementsAre(48));
  driver.run(kernel, view(base, {1, 8}, {-3, 1}));
  EXPECT_THAT(driver.map.strideBytes, ElementsAre(16));
}

} // namespace
} // namespace tilec::test
