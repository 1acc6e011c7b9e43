// RUN: tile-opt %s --sm-place-barriers | FileCheck %s

!view = !tile.view<bf16, 2>
!buffer = !sm.buffer<tensor<64x64xbf16>, inner 1, swizzle 128>
!ring = !sm.channel<!buffer>
#sum = #sm.layout<register [1:1, 0:8, 1:8, 1:16, 1:32] lane [1:2, 1:4, 0:1, 0:2, 0:4] warp [0:16, 0:32]>
!sum = tensor<64x64xf32, #sum>
!operand = tensor<64x64xbf16, #sum>

// The second iteration's write meets the first one's read.
// CHECK-LABEL: @round_a_loop
// CHECK: sm.barrier{{$}}
// CHECK-NEXT: sm.write
// CHECK-NEXT: sm.barrier proxy
// CHECK-NEXT: sm.wgmma
func.func @round_a_loop(%x: !operand, %acc: !sum, %n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    %b = sm.alloc at 0 : !buffer
    sm.write %x, %b : !operand, !buffer
    %started = sm.wgmma %b, %b, %acc : !buffer, !buffer -> !sum
    %sum = sm.wait %started pending 0 : !sum
  }
  return
}

// CHECK-LABEL: @reads_a_slot
// CHECK-NOT: sm.barrier
// CHECK: sm.release %{{.*}} proxy
func.func @reads_a_slot() {
  %ring = sm.channel : !ring
  %b = sm.receive %ring : !ring
  %x = sm.read %b : !buffer -> !operand
  sm.release %ring : !ring
  return
}

// CHECK-LABEL: @may_be_one_tensor
// CHECK: tile.load
// CHECK-NEXT: sm.barrier
func.func @may_be_one_tensor(%x: !tile.pointer, %y: !tile.pointer, %n: i64) {
  %from = tile.view %x[%n, %n] : !view
  %to = tile.view %y[%n, %n] : !view
  %value = tile.load %from[%n, %n] : !view[i64, i64] -> bf16
  tile.store %value, %to[%n, %n] : bf16, !view[i64, i64]
  return
}

// CHECK-LABEL: @disjoint
// CHECK-NOT: sm.barrier
func.func @disjoint(%x: !tile.pointer, %y: !tile.pointer, %n: i64) attributes {tile.disjoint} {
  %from = tile.view %x[%n, %n] : !view
  %to = tile.view %y[%n, %n] : !view
  %value = tile.load %from[%n, %n] : !view[i64, i64] -> bf16
  tile.store %value, %to[%n, %n] : bf16, !view[i64, i64]
  return
}

// One fence serves every read before it.
// CHECK-LABEL: @reads_two_slots
// CHECK: sm.release %{{.*}} proxy
// CHECK-NEXT: sm.release %{{[0-9]+}} :
func.func @reads_two_slots() {
  %one = sm.channel : !ring
  %two = sm.channel : !ring
  %a = sm.receive %one : !ring
  %b = sm.receive %two : !ring
  %x = sm.read %a : !buffer -> !operand
  %y = sm.read %b : !buffer -> !operand
  sm.release %one : !ring
  sm.release %two : !ring
  return
}
