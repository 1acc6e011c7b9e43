// RUN: tile-opt %s --tile-guard-masks | FileCheck %s

!scores = tensor<64x128xf32>

// CHECK-LABEL: @keeps_where_true
// CHECK-SAME: (%[[X:[^:]*]]: {{.*}}, %[[BOUND:[^:]*]]: i64)
// CHECK: %[[ALL:.*]] = arith.cmpi slt, %c127_i64, %[[BOUND]]
// CHECK: scf.if %[[ALL]]
// CHECK-NEXT: scf.yield %[[X]]
// CHECK-NEXT: else
// CHECK-NEXT: tile.below
// CHECK-NEXT: arith.select
func.func @keeps_where_true(%x: !scores, %bound: i64) -> !scores {
  %fill = arith.constant dense<0.0> : !scores
  %mask = tile.below %bound slopes [-1, 1] : tensor<64x128xi1>
  %masked = arith.select %mask, %x, %fill : tensor<64x128xi1>, !scores
  return %masked : !scores
}

// CHECK-LABEL: @keeps_where_false
// CHECK: arith.cmpi sge, %c-63_i64
func.func @keeps_where_false(%x: !scores, %bound: i64) -> !scores {
  %fill = arith.constant dense<0.0> : !scores
  %mask = tile.below %bound slopes [-1, 1] : tensor<64x128xi1>
  %masked = arith.select %mask, %fill, %x : tensor<64x128xi1>, !scores
  return %masked : !scores
}

// CHECK-LABEL: @mask_from_data
// CHECK-NOT: scf.if
func.func @mask_from_data(%x: !scores, %y: !scores, %mask: tensor<64x128xi1>) -> !scores {
  %masked = arith.select %mask, %x, %y : tensor<64x128xi1>, !scores
  return %masked : !scores
}
