// RUN: tile-opt %s --sm-specialize-warps | FileCheck %s

!view = !tile.view<bf16, 2>
!buffer = !sm.buffer<tensor<64x64xbf16>, inner 1, swizzle 128>
!ring = !sm.channel<!buffer>

// CHECK-LABEL: @splits
// CHECK: sm.roles producer {
// CHECK-NEXT: scf.for %[[I:[^ ]*]] =
// CHECK-NEXT: %[[ROW:.*]] = arith.muli %[[I]], %[[I]]
// CHECK-NEXT: sm.copy {{.*}}[%[[ROW]],
// CHECK-NEXT: }
// CHECK-NEXT: } consumer {
// CHECK-NEXT: scf.for
// CHECK-NEXT: sm.receive
// CHECK-NEXT: sm.release
func.func @splits(%x: !view, %n: i64) {
  %ring = sm.channel : !ring
  scf.for %i = %n to %n step %n : i64 {
    %row = arith.muli %i, %i : i64
    sm.copy %x[%row, %n] window [0, 1] shape [64, 64] into %ring by tma : !view, !ring
    %b = sm.receive %ring : !ring
    sm.release %ring : !ring
  }
  return
}

// CHECK-LABEL: @no_channel
// CHECK-NEXT: return
func.func @no_channel() {
  return
}

!raw = !sm.buffer<tensor<64x64xi8>, inner 1, swizzle 64>

// CHECK-LABEL: @converts
// CHECK: sm.roles producer {
// CHECK-NEXT: sm.copy
// CHECK-NEXT: } movers {
// CHECK-NEXT: %[[RAW:.*]] = sm.receive
// CHECK-NEXT: sm.transform %[[RAW]]
// CHECK: sm.release
// CHECK-NEXT: } consumer {
// CHECK-NEXT: sm.receive
// CHECK-NEXT: sm.release
// CHECK-NEXT: }
func.func @converts(%x: !tile.view<i8, 2>, %n: i64) {
  %bytes = sm.channel : !sm.channel<!raw>
  %ring = sm.channel : !ring
  sm.copy %x[%n, %n] window [0, 1] shape [64, 64] into %bytes by tma : !tile.view<i8, 2>, !sm.channel<!raw>
  %a = sm.receive %bytes : !sm.channel<!raw>
  sm.transform %a into %ring {
  ^bb0(%byte: i8):
    %real = arith.sitofp %byte : i8 to bf16
    sm.yield %real : bf16
  } : !raw, !ring
  sm.release %bytes : !sm.channel<!raw>
  %b = sm.receive %ring : !ring
  sm.release %ring : !ring
  return
}

// The producer carries the row, and not the tile.
// CHECK-LABEL: @follows_links
// CHECK: sm.roles producer {
// CHECK-NEXT: scf.while (%{{[^ ]*}} = %{{[^ ]*}}) : (i64) -> i64
// CHECK: sm.copy
// CHECK-NEXT: tile.load
// CHECK-NEXT: scf.yield
// CHECK: } consumer {
func.func @follows_links(%x: !view, %links: !tile.pointer, %n: i64, %t: tensor<4xf32>) attributes {tile.disjoint} {
  %ring = sm.channel : !ring
  %next = tile.view %links[%n] : !tile.view<i64, 1>
  %last:2 = scf.while (%u = %t, %row = %n) : (tensor<4xf32>, i64) -> (i64, tensor<4xf32>) {
    %more = arith.cmpi sle, %row, %n : i64
    scf.condition(%more) %row, %u : i64, tensor<4xf32>
  } do {
  ^bb0(%row: i64, %u: tensor<4xf32>):
    sm.copy %x[%row, %n] window [0, 1] shape [64, 64] into %ring by tma : !view, !ring
    %b = sm.receive %ring : !ring
    sm.release %ring : !ring
    %twice = arith.addf %u, %u : tensor<4xf32>
    %link = tile.load %next[%row] : !tile.view<i64, 1>[i64] -> i64
    scf.yield %twice, %link : tensor<4xf32>, i64
  }
  return
}
