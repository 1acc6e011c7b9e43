// RUN: tile-opt %s --tile-narrow-masks --canonicalize | FileCheck %s

!index = tensor<4x8xi64>

// CHECK-LABEL: @causal
// CHECK: %[[ID:.*]] = tile.program_id 0
// CHECK: %[[BOUND:.*]] = arith.addi %[[ID]], %c1_i64
// CHECK: tile.below %[[BOUND]] slopes [-1, 1]
func.func @causal() -> tensor<4x8xi1> {
  %id = tile.program_id 0
  %first = tile.splat %id : !index
  %down = tile.iota 0 : !index
  %rows = arith.addi %first, %down : !index
  %cols = tile.iota 1 : !index
  %mask = arith.cmpi sge, %rows, %cols : !index
  return %mask : tensor<4x8xi1>
}

// CHECK-LABEL: @both_unbounded
// CHECK: arith.cmpi sge
func.func @both_unbounded(%any: i64, %other: i64) -> tensor<4x8xi1> {
  %first = tile.splat %any : !index
  %down = tile.iota 0 : !index
  %rows = arith.addi %first, %down : !index
  %limit = tile.splat %other : !index
  %mask = arith.cmpi sge, %rows, %limit : !index
  return %mask : tensor<4x8xi1>
}

// An argument may be so large that adding to it wraps. The second affine mask is for those rows.
// CHECK-LABEL: @unbounded
// CHECK: %[[PLAIN:.*]] = tile.below %{{.*}} slopes [-1, 1]
// CHECK: %[[UNWRAPPED:.*]] = tile.below %{{.*}} slopes [1, 0]
// CHECK: arith.andi %[[PLAIN]], %[[UNWRAPPED]]
func.func @unbounded(%any: i64) -> tensor<4x8xi1> {
  %first = tile.splat %any : !index
  %down = tile.iota 0 : !index
  %rows = arith.addi %first, %down : !index
  %cols = tile.iota 1 : !index
  %mask = arith.cmpi sge, %rows, %cols : !index
  return %mask : tensor<4x8xi1>
}
