// RUN: tile-opt %s --sm-schedule-loops | FileCheck %s

!buffer = !sm.buffer<tensor<64x64xbf16>, inner 1, swizzle 128>
!ring = !sm.channel<!buffer>
#sum = #sm.layout<register [1:1, 0:8, 1:8, 1:16, 1:32] lane [1:2, 1:4, 0:1, 0:2, 0:4] warp [0:16, 0:32]>
!sum = tensor<64x64xf32, #sum>

// CHECK-LABEL: @only_accumulates
// CHECK: %[[TOTAL:.*]] = scf.for %[[I:[^ ]*]] = %[[FIRST:[^ ]*]] to %[[LAST:[^ ]*]]
// CHECK: sm.wait %{{.*}} pending 1
// CHECK-NEXT: %[[LATER:.*]] = arith.cmpi slt, %[[FIRST]], %[[I]]
// CHECK-NEXT: scf.if %[[LATER]]
// CHECK-NEXT: sm.release
// CHECK: %[[DONE:.*]] = sm.wait %[[TOTAL]] pending 0
// CHECK-NEXT: %[[RAN:.*]] = arith.cmpi slt, %[[FIRST]], %[[LAST]]
// CHECK-NEXT: scf.if %[[RAN]]
// CHECK-NEXT: sm.release
// CHECK: return %[[DONE]]
func.func @only_accumulates(%first: i64, %last: i64, %acc: !sum) -> !sum {
  %one = arith.constant 1 : i64
  %ring = sm.channel stages 2 : !ring
  %total = scf.for %i = %first to %last step %one iter_args(%sum = %acc) -> !sum : i64 {
    %b = sm.receive %ring : !ring
    %started = sm.wgmma %b, %b, %sum : !buffer, !buffer -> !sum
    %next = sm.wait %started pending 0 : !sum
    sm.release %ring : !ring
    scf.yield %next : !sum
  }
  return %total : !sum
}

// Holding its one slot while waiting for the next would deadlock.
// CHECK-LABEL: @one_stage
// CHECK: sm.wait %{{.*}} pending 0
// CHECK-NEXT: sm.release
func.func @one_stage(%first: i64, %last: i64, %acc: !sum) -> !sum {
  %one = arith.constant 1 : i64
  %ring = sm.channel stages 1 : !ring
  %total = scf.for %i = %first to %last step %one iter_args(%sum = %acc) -> !sum : i64 {
    %b = sm.receive %ring : !ring
    %started = sm.wgmma %b, %b, %sum : !buffer, !buffer -> !sum
    %next = sm.wait %started pending 0 : !sum
    sm.release %ring : !ring
    scf.yield %next : !sum
  }
  return %total : !sum
}

// CHECK-LABEL: @two_terms
// CHECK-COUNT-2: sm.wait %{{.*}} pending 2
// CHECK: scf.yield
// CHECK: sm.wait %{{.*}} pending 0
func.func @two_terms(%first: i64, %last: i64, %acc: !sum, %b: !buffer) -> !sum {
  %total = scf.for %i = %first to %last step %last iter_args(%sum = %acc) -> !sum : i64 {
    %one = sm.wgmma %b, %b, %sum : !buffer, !buffer -> !sum
    %half = sm.wait %one pending 0 : !sum
    %other = sm.wgmma %b, %b transposed, %half : !buffer, !buffer -> !sum
    %next = sm.wait %other pending 0 : !sum
    scf.yield %next : !sum
  }
  return %total : !sum
}
