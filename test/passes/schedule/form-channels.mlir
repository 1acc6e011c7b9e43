// RUN: tile-opt %s --sm-form-channels | FileCheck %s

!view = !tile.view<bf16, 2>
!buffer = !sm.buffer<tensor<64x64xbf16>, inner 1, swizzle 128>
#sum = #sm.layout<register [1:1, 0:8, 1:8, 1:16, 1:32] lane [1:2, 1:4, 0:1, 0:2, 0:4] warp [0:16, 0:32]>
!sum = tensor<64x64xf32, #sum>

// CHECK-LABEL: @aligned
// CHECK-NEXT: %[[RING:.*]] = sm.channel
// CHECK: sm.copy {{.*}} into %[[RING]] by tma
// CHECK-NEXT: %[[SLOT:.*]] = sm.receive %[[RING]]
// CHECK-NEXT: sm.wgmma %[[SLOT]], %[[SLOT]]
// CHECK-NEXT: sm.wait
// CHECK-NEXT: sm.release %[[RING]]
func.func @aligned(%x: !tile.pointer {tile.unit_axis = 1 : i32, tile.aligned}, %n: i64, %acc: !sum)
    attributes {tile.narrow, tile.disjoint} {
  %zero = arith.constant 0 : i64
  %view = tile.view %x[%n, %n] : !view
  %b = sm.alloc : !buffer
  sm.copy %view[%n, %zero] window [0, 1] shape [64, 64] into %b : !view, !buffer
  %started = sm.wgmma %b, %b, %acc : !buffer, !buffer -> !sum
  %sum = sm.wait %started pending 0 : !sum
  return
}

// CHECK-LABEL: @starts_anywhere_in_a_row
// CHECK-NOT: sm.channel
// CHECK: sm.copy
func.func @starts_anywhere_in_a_row(%x: !tile.pointer {tile.unit_axis = 1 : i32, tile.aligned}, %n: i64)
    attributes {tile.narrow, tile.disjoint} {
  %view = tile.view %x[%n, %n] : !view
  %b = sm.alloc : !buffer
  sm.copy %view[%n, %n] window [0, 1] shape [64, 64] into %b : !view, !buffer
  return
}

// The producer holds no tiles, so it cannot know the row.
// CHECK-LABEL: @row_from_a_tile
// CHECK-NOT: sm.channel
// CHECK: sm.copy
func.func @row_from_a_tile(%x: !tile.pointer {tile.unit_axis = 1 : i32, tile.aligned}, %n: i64,
                           %rows: tensor<8xi64>) attributes {tile.narrow, tile.disjoint} {
  %zero = arith.constant 0 : i64
  %view = tile.view %x[%n, %n] : !view
  %row = tile.reduce maxs %rows along 0 : tensor<8xi64> -> i64
  %b = sm.alloc : !buffer
  sm.copy %view[%row, %zero] window [0, 1] shape [64, 64] into %b : !view, !buffer
  return
}
