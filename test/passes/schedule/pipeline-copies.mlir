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

// The first copies go ahead of other loads, but not of a store. A second loop waits for the first.
// CHECK-LABEL: @started_early
// CHECK: tile.store
// CHECK-NOT: sm.barrier
// CHECK: sm.copy
// CHECK: tile.load
// CHECK: sm.receive
// CHECK: sm.barrier
// CHECK-NEXT: scf.for
func.func @started_early(%x: !view, %y: !view, %n: i64, %step: i64, %v: bf16) attributes {sm.arch = "sm_80"} {
  %zero = arith.constant 0 : i64
  %ring = sm.channel stages 3 : !ring
  %other = sm.channel stages 3 : !ring
  tile.store %v, %y[%zero, %zero] : bf16, !view[i64, i64]
  %loaded = tile.load %x[%n, %zero] : !view[i64, i64] -> bf16
  scf.for %i = %zero to %n step %step : i64 {
    sm.copy %x[%i, %zero] window [0, 1] shape [64, 64] into %ring by pipeline : !view, !ring
    %b = sm.receive %ring : !ring
    sm.release %ring : !ring
  }
  scf.for %i = %zero to %n step %step : i64 {
    sm.copy %x[%i, %zero] window [0, 1] shape [64, 64] into %other by pipeline : !view, !ring
    %b = sm.receive %other : !ring
    sm.release %other : !ring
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
