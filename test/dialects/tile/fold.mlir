// RUN: tile-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @nothing_changes
// CHECK-SAME: (%[[T:.*]]: tensor
// CHECK-NEXT: return %[[T]]
func.func @nothing_changes(%t: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = tile.broadcast %t : tensor<2x3xf32> -> tensor<2x3xf32>
  %1 = tile.permute %0 [0, 1] : tensor<2x3xf32> -> tensor<2x3xf32>
  %2 = tile.reshape %1 : tensor<2x3xf32> -> tensor<6xf32>
  %3 = tile.reshape %2 : tensor<6xf32> -> tensor<2x3xf32>
  %4 = tile.permute %3 [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %5 = tile.permute %4 [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  return %5 : tensor<2x3xf32>
}

// CHECK-LABEL: @chains_merge
// CHECK-NEXT: tile.broadcast %{{.*}} : tensor<1x1xf32> -> tensor<4x6xf32>
// CHECK-NEXT: tile.reshape %{{.*}} : tensor<4x6xf32> -> tensor<2x3x4xf32>
// CHECK-NEXT: tile.permute %{{.*}} [1, 2, 0] : tensor<2x3x4xf32> -> tensor<3x4x2xf32>
// CHECK-NEXT: return
func.func @chains_merge(%t: tensor<1x1xf32>) -> tensor<3x4x2xf32> {
  %0 = tile.broadcast %t : tensor<1x1xf32> -> tensor<4x1xf32>
  %1 = tile.broadcast %0 : tensor<4x1xf32> -> tensor<4x6xf32>
  %2 = tile.reshape %1 : tensor<4x6xf32> -> tensor<24xf32>
  %3 = tile.reshape %2 : tensor<24xf32> -> tensor<2x3x4xf32>
  %4 = tile.permute %3 [1, 0, 2] : tensor<2x3x4xf32> -> tensor<3x2x4xf32>
  %5 = tile.permute %4 [0, 2, 1] : tensor<3x2x4xf32> -> tensor<3x4x2xf32>
  return %5 : tensor<3x4x2xf32>
}

// CHECK-LABEL: @a_square_transpose_stays
// CHECK-NEXT: tile.permute %{{.*}} [1, 0]
func.func @a_square_transpose_stays(%t: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = tile.permute %t [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}
