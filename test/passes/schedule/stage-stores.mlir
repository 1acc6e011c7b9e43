// RUN: tile-opt %s --sm-stage-stores | FileCheck %s

!view = !tile.view<f32, 2>
#sum = #sm.layout<register [1:1, 0:8, 1:8, 1:16, 1:32] lane [1:2, 1:4, 0:1, 0:2, 0:4] warp [0:16, 0:32]>
!sum = tensor<64x64xf32, #sum>

// CHECK-LABEL: @whole_vectors
// CHECK-NEXT: %[[STAGING:.*]] = sm.store_staging slots 2 : !sm.channel<<tensor<16x32xf32>, inner 1, swizzle 128>>
// CHECK: sm.send %{{.*}} through %[[STAGING]]
// CHECK-NEXT: sm.drain
func.func @whole_vectors(%y: !tile.pointer {tile.unit_axis = 1 : i32, tile.aligned, tile.whole_vectors},
                         %n: i64, %sum: !sum) attributes {tile.narrow, tile.disjoint} {
  %zero = arith.constant 0 : i64
  %view = tile.view %y[%n, %n] : !view
  tile.store %sum, %view[%zero, %zero] window [0, 1] : !sum, !view[i64, i64]
  return
}

// TMA would write on to the next 16 bytes.
// CHECK-LABEL: @partial_vectors
// CHECK-NOT: sm.store_staging
// CHECK: tile.store
func.func @partial_vectors(%y: !tile.pointer {tile.unit_axis = 1 : i32, tile.aligned}, %n: i64, %sum: !sum)
    attributes {tile.narrow, tile.disjoint} {
  %zero = arith.constant 0 : i64
  %view = tile.view %y[%n, %n] : !view
  tile.store %sum, %view[%zero, %zero] window [0, 1] : !sum, !view[i64, i64]
  return
}

// CHECK-LABEL: @masked_from_any_row
// CHECK: %[[UNCUT:.*]] = arith.cmpi slt, %c63_i64
// CHECK: %[[INSIDE:.*]] = arith.cmpi sge
// CHECK: %[[BOTH:.*]] = arith.andi %[[UNCUT]], %[[INSIDE]]
// CHECK: scf.if %[[BOTH]]
// CHECK-NEXT: sm.send
// CHECK-NEXT: else
// CHECK-NEXT: tile.store {{.*}} mask
func.func @masked_from_any_row(%y: !tile.pointer {tile.unit_axis = 1 : i32, tile.aligned, tile.whole_vectors},
                               %n: i64, %row: i64, %sum: !sum) attributes {tile.narrow, tile.disjoint} {
  %zero = arith.constant 0 : i64
  %view = tile.view %y[%n, %n] : !view
  %mask = tile.below %n slopes [1, 0] : tensor<64x64xi1, #sum>
  tile.store %sum, %view[%row, %zero] window [0, 1] mask %mask : !sum, !view[i64, i64] mask tensor<64x64xi1, #sum>
  return
}
