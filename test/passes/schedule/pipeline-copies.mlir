// RUN: tile-opt %s --sm-pipeline-copies | FileCheck %s

!view = !tile.view<bf16, 2>
!ring = !sm.channel<<tensor<64x64xbf16>, inner 1, swizzle 128>>

// CHECK-LABEL: @two_ahead
// CHECK: scf.for %{{.*}} to %c2_i64
// CHECK:   sm.copy
// CHECK:   sm.commit_copies
// CHECK: scf.for %[[I:[^ ]*]] =
// CHECK-NEXT: sm.await_copies pending 1
// CHECK-NEXT: sm.barrier
// CHECK:   %[[LATER:.*]] = arith.addi %[[I]],
// CHECK:   scf.if
// CHECK-NEXT: sm.copy {{.*}}[%[[LATER]],
// CHECK:   sm.commit_copies
// CHECK-NEXT: sm.receive
// CHECK-NEXT: }
func.func @two_ahead(%x: !view, %n: i64, %step: i64) attributes {sm.arch = "sm_80"} {
  %zero = arith.constant 0 : i64
  %ring = sm.channel stages 3 : !ring
  scf.for %i = %zero to %n step %step : i64 {
    sm.copy %x[%i, %zero] window [0, 1] shape [64, 64] into %ring by pipeline : !view, !ring
    %b = sm.receive %ring : !ring
    sm.release %ring : !ring
  }
  return
}

// CHECK-LABEL: @left_for_a_producer
// CHECK-NOT: sm.commit_copies
// CHECK: sm.release
func.func @left_for_a_producer(%x: !view, %n: i64, %step: i64) attributes {sm.arch = "sm_90a"} {
  %zero = arith.constant 0 : i64
  %ring = sm.channel stages 3 : !ring
  scf.for %i = %zero to %n step %step : i64 {
    sm.copy %x[%i, %zero] window [0, 1] shape [64, 64] into %ring by tma : !view, !ring
    %b = sm.receive %ring : !ring
    sm.release %ring : !ring
  }
  return
}
