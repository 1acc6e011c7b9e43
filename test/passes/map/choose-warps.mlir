// RUN: tile-opt %s --sm-choose-warps --verify-diagnostics | FileCheck %s

// CHECK: @three_bands{{.*}}sm.warps = 12
func.func @three_bands(%a: tensor<192x64xbf16>, %b: tensor<64x128xbf16>, %c: tensor<192x128xf32>) {
  %d = tile.dot %a, %b, %c : tensor<192x64xbf16>, tensor<64x128xbf16> -> tensor<192x128xf32>
  return
}

// CHECK: @short_row{{.*}}sm.warps = 1
func.func @short_row() {
  %row = tile.iota 0 : tensor<200xi64>
  return
}

// CHECK: @long_row{{.*}}sm.cluster = 4{{.*}}sm.warps = 16
func.func @long_row(%x: f32) {
  %row = tile.splat %x : tensor<65536xf32>
  %total = tile.reduce addf %row along 0 : tensor<65536xf32> -> f32
  return
}

// CHECK: @few_sums{{.*}}sm.warps = 4
func.func @few_sums(%a: tensor<128x64xbf16>, %b: tensor<64x128xbf16>, %c: tensor<128x128xf32>)
    attributes {sm.arch = "sm_80"} {
  %d = tile.dot %a, %b, %c : tensor<128x64xbf16>, tensor<64x128xbf16> -> tensor<128x128xf32>
  return
}

// CHECK: @hinted{{.*}}sm.warps = 3
func.func @hinted() attributes {tile.hint_warps = 3 : i32} {
  return
}

// CHECK: @too_many{{.*}}sm.warps = 32
// expected-warning @below {{the hint `warps = 99` cannot be met; taking 32}}
func.func @too_many() attributes {tile.hint_warps = 99 : i32} {
  return
}

// Only a quarter of a tile counts if it flows straight into a short reduction.
// CHECK: @streamed{{.*}}sm.warps = 4
func.func @streamed(%x: f32) {
  %terms = tile.splat %x : tensor<2048x8xf32>
  %sums = tile.reduce addf %terms along 1 : tensor<2048x8xf32> -> tensor<2048xf32>
  return
}
