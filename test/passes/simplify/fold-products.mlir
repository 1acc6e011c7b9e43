// RUN: tile-opt %s --tile-fold-products | FileCheck %s

!square = tensor<16x16xf32>

// CHECK-LABEL: @accumulates
// CHECK-SAME: (%[[A:.*]]: tensor{{.*}}, %[[ACC:.*]]: tensor
// CHECK: %[[DOT:.*]] = tile.dot %[[A]], %[[A]], %[[ACC]]
// CHECK-NEXT: return %[[DOT]]
func.func @accumulates(%a: !square, %acc: !square) -> !square {
  %zero = arith.constant 0.0 : f32
  %zeros = tile.splat %zero : !square
  %dot = tile.dot %a, %a, %zeros : !square, !square -> !square
  %sum = arith.addf %acc, %dot : !square
  return %sum : !square
}

// CHECK-LABEL: @product_has_another_user
// CHECK: arith.addf
func.func @product_has_another_user(%a: !square, %acc: !square) -> (!square, !square) {
  %zero = arith.constant 0.0 : f32
  %zeros = tile.splat %zero : !square
  %dot = tile.dot %a, %a, %zeros : !square, !square -> !square
  %sum = arith.addf %acc, %dot : !square
  return %sum, %dot : !square, !square
}
