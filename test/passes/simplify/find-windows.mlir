// RUN: tile-opt %s --tile-find-windows --canonicalize | FileCheck %s

!index = tensor<4x8xi64>

// CHECK-LABEL: @rectangle
// CHECK-SAME: %[[START:[^:]*]]: i64)
// CHECK: tile.load %{{.*}}[%[[START]], %{{.*}}] window [1, 0] : !tile.view<f32, 2>[i64, i64]
func.func @rectangle(%x: !tile.view<f32, 2>, %start: i64) -> tensor<4x8xf32> {
  %rows = tile.iota 0 : !index
  %range = tile.iota 0 : tensor<8xi64>
  %starts = tile.splat %start : tensor<8xi64>
  %moved = arith.addi %starts, %range : tensor<8xi64>
  %row = tile.reshape %moved : tensor<8xi64> -> tensor<1x8xi64>
  %cols = tile.broadcast %row : tensor<1x8xi64> -> !index
  %tile = tile.load %x[%cols, %rows] : !tile.view<f32, 2>[!index, !index] -> tensor<4x8xf32>
  return %tile : tensor<4x8xf32>
}

// A step of two stays a gather, beside an axis that is a window.
// CHECK-LABEL: @every_other_row
// CHECK: window [-1, 1] : !tile.view<f32, 2>[tensor<4x8xi64>, i64]
func.func @every_other_row(%x: !tile.view<f32, 2>) -> tensor<4x8xf32> {
  %rows = tile.iota 0 : !index
  %cols = tile.iota 1 : !index
  %even = arith.addi %rows, %rows : !index
  %tile = tile.load %x[%even, %cols] : !tile.view<f32, 2>[!index, !index] -> tensor<4x8xf32>
  return %tile : tensor<4x8xf32>
}
