// RUN: tile-opt %s --tile-distribute-grid --canonicalize | FileCheck %s

!operand = tensor<64x64xbf16>
!sum = tensor<64x64xf32>

// CHECK-LABEL: @one_block_each
// CHECK: tile.block_id
// CHECK-NOT: scf.for
// CHECK-NOT: tile.program_id
func.func @one_block_each(%y: !tile.view<i64, 1>) attributes {tile.grid_rank = 1 : i32, tile.narrow} {
  %id = tile.program_id 0
  tile.store %id, %y[%id] : i64, !tile.view<i64, 1>[i64]
  return
}

// CHECK-LABEL: @maybe_too_many
// CHECK-NOT: tile.persistent
// CHECK: scf.for %[[ID:[^ ]*]] =
// CHECK-NEXT: tile.store %[[ID]]
// CHECK-NEXT: } {tile.programs}
func.func @maybe_too_many(%y: !tile.view<i64, 1>) attributes {tile.grid_rank = 1 : i32} {
  %id = tile.program_id 0
  tile.store %id, %y[%id] : i64, !tile.view<i64, 1>[i64]
  return
}

// The loop is as long as the program's number, so programs come from both ends in turn.
// CHECK-LABEL: @triangular
// CHECK-SAME: tile.persistent
// CHECK: scf.for
// CHECK: %[[HALF:.*]] = arith.divui %{{.*}}, %c2_i32
// CHECK: %[[MIRROR:.*]] = arith.subi %{{.*}}, %[[HALF]]
// CHECK: arith.select %{{.*}}, %[[HALF]], %[[MIRROR]]
// CHECK: scf.for
func.func @triangular(%a: !operand, %acc: !sum, %y: !tile.view<f32, 2>)
    attributes {tile.grid_rank = 1 : i32, tile.narrow} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %id = tile.program_id 0
  scf.for %i = %zero to %id step %one : i64 {
    %dot = tile.dot %a, %a, %acc : !operand, !operand -> !sum
    tile.store %dot, %y[%i, %i] window [0, 1] : !sum, !tile.view<f32, 2>[i64, i64]
  }
  return
}
