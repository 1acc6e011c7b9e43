// RUN: tile-opt %s --tile-narrow-conversions --canonicalize | FileCheck %s

!index = tensor<4x8xi64>

// CHECK-LABEL: @distances
// CHECK: arith.sitofp %{{.*}} : tensor<4x8xi32>
func.func @distances(%small: i32) -> tensor<4x8xf32> {
  %start = arith.extsi %small : i32 to i64
  %first = tile.splat %start : !index
  %down = tile.iota 0 : !index
  %rows = arith.addi %first, %down : !index
  %cols = tile.iota 1 : !index
  %ahead = arith.subi %cols, %rows : !index
  %real = arith.sitofp %ahead : !index to tensor<4x8xf32>
  return %real : tensor<4x8xf32>
}

// Its high bits might not fit an f32.
// CHECK-LABEL: @too_large
// CHECK: arith.sitofp %{{.*}} : tensor<4x8xi64>
func.func @too_large(%start: i64) -> tensor<4x8xf32> {
  %first = tile.splat %start : !index
  %down = tile.iota 0 : !index
  %rows = arith.addi %first, %down : !index
  %real = arith.sitofp %rows : !index to tensor<4x8xf32>
  return %real : tensor<4x8xf32>
}
