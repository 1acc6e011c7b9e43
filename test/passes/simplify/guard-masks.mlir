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
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %last = scf.for %i = %c0 to %c1 step %c1 iter_args(%unused = %x) -> !scores : i64 {
    %fill = arith.constant dense<0.0> : !scores
    %mask = tile.below %bound slopes [-1, 1] : tensor<64x128xi1>
    %masked = arith.select %mask, %x, %fill : tensor<64x128xi1>, !scores
    scf.yield %masked : !scores
  }
  return %last : !scores
}

// CHECK-LABEL: @keeps_where_false
// CHECK: arith.cmpi sge, %c-63_i64
func.func @keeps_where_false(%x: !scores, %bound: i64) -> !scores {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %last = scf.for %i = %c0 to %c1 step %c1 iter_args(%unused = %x) -> !scores : i64 {
    %fill = arith.constant dense<0.0> : !scores
    %mask = tile.below %bound slopes [-1, 1] : tensor<64x128xi1>
    %masked = arith.select %mask, %fill, %x : tensor<64x128xi1>, !scores
    scf.yield %masked : !scores
  }
  return %last : !scores
}

// CHECK-LABEL: @mask_from_data
// CHECK-NOT: scf.if
func.func @mask_from_data(%x: !scores, %y: !scores, %mask: tensor<64x128xi1>) -> !scores {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %last = scf.for %i = %c0 to %c1 step %c1 iter_args(%unused = %x) -> !scores : i64 {
    %masked = arith.select %mask, %x, %y : tensor<64x128xi1>, !scores
    scf.yield %masked : !scores
  }
  return %last : !scores
}

// CHECK-LABEL: @in_no_loop
// CHECK-NOT: scf.if
func.func @in_no_loop(%x: !scores, %bound: i64) -> !scores {
  %fill = arith.constant dense<0.0> : !scores
  %mask = tile.below %bound slopes [-1, 1] : tensor<64x128xi1>
  %masked = arith.select %mask, %x, %fill : tensor<64x128xi1>, !scores
  return %masked : !scores
}

// CHECK-LABEL: @two_masks
// CHECK: arith.andi
// CHECK-NEXT: scf.if
// CHECK: scf.if
// CHECK: tile.below {{.*}} [-1, 1]
// CHECK-NEXT: arith.select
// CHECK: scf.if
// CHECK: tile.below {{.*}} [0, 1]
// CHECK-NEXT: arith.select
func.func @two_masks(%x: !scores, %bound: i64, %end: i64) -> !scores {
  %last = scf.for %i = %end to %end step %end iter_args(%unused = %x) -> !scores : i64 {
    %fill = arith.constant dense<0.0> : !scores
    %causal = tile.below %bound slopes [-1, 1] : tensor<64x128xi1>
    %inside = tile.below %end slopes [0, 1] : tensor<64x128xi1>
    %mask = arith.andi %causal, %inside : tensor<64x128xi1>
    %masked = arith.select %mask, %x, %fill : tensor<64x128xi1>, !scores
    scf.yield %masked : !scores
  }
  return %last : !scores
}
