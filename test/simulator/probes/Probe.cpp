//===- Probe.cpp - What all probes share ----------------------------------===//
#include "test/simulator/probes/Probe.h"

namespace tilec::sim::test {

std::string kernelAround(const std::string &body) {
  return R"(.version 8.4
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 memory[];
.visible .entry probe(.param .u64 in, .param .u64 out, .param .align 64 .b8 map[128]) {
.reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<160>, %t, %s; .reg .b64 %d<32>, %in, %out, %map;
ld.param.u64 %in, [in]; cvta.to.global.u64 %in, %in;
ld.param.u64 %out, [out]; cvta.to.global.u64 %out, %out;
mov.u64 %map, map; cvta.param.u64 %map, %map;
mov.u32 %t, %tid.x;
mov.u32 %s, memory;
)" + body +
         "\nret;\n}\n";
}

Status launch(driver::Driver &driver, const Probe &probe, driver::Address in, driver::Address out) {
  auto function = driver.load(kernelAround(probe.body), "probe", probe.sharedBytes);
  TILE_TRY(function);
  driver::TensorMap map{};
  if (std::optional<driver::TensorMapSpec> spec = probe.map) {
    spec->base = probe.mapsOutput ? out : in;
    auto encoded = driver.encode(*spec);
    TILE_TRY(encoded);
    map = *encoded;
  }
  void *parameters[] = {&in, &out, &map};
  driver::Region regions[] = {{"in", in, probe.input.size(), false},
                              {"out", out, probe.outputBytes, true}};
  return (*function)->launch({{probe.blocks, 1, 1},
                              {probe.threads, 1, 1},
                              {probe.cluster, 1, 1},
                              probe.sharedBytes,
                              parameters,
                              regions,
                              probe.dependentLaunch},
                             nullptr);
}

std::string toHex(const Bytes &bytes) {
  std::string digits;
  for (std::uint8_t byte : bytes)
    digits += hex(0x100 + byte).substr(3);
  return digits;
}

std::string registerList(const std::string &stem, int first, int count) {
  std::string list;
  for (int i = 0; i < count; ++i)
    list += text(i ? ", " : "{", stem, first + i);
  return list + "}";
}

std::string stageInput(size_t bytes, int threads) {
  return text("{ .reg .b32 at, to, word; .reg .b64 from; .reg .pred more; shl.b32 at, %t, 2;\n"
              "STAGE: cvt.u64.u32 from, at; add.u64 from, from, %in; ld.global.b32 word, [from];\n"
              "add.u32 to, at, %s; st.shared.b32 [to], word; add.u32 at, at, ",
              4 * threads,
              ";\n"
              "setp.lt.u32 more, at, ",
              bytes,
              "; @more bra STAGE; }\n"
              "fence.proxy.async; bar.sync 0;\n");
}

} // namespace tilec::sim::test
