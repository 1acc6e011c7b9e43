// RUN: tile-opt %s --sm-specialize-warps | FileCheck %s

!view = !tile.view<bf16, 2>
!buffer = !sm.buffer<tensor<64x64xbf16>, inner 1, swizzle 128>
!ring = !sm.channel<!buffer>

// CHECK-LABEL: @splits
// CHECK: sm.roles producer {
// CHECK-NEXT: scf.for %[[I:[^ ]*]] =
// CHECK-NEXT: %[[ROW:.*]] = arith.muli %[[I]], %[[I]]
// CHECK-NEXT: sm.fill {{.*}}[%[[ROW]],
// CHECK-NEXT: }
// CHECK-NEXT: } consumer {
// CHECK-NEXT: scf.for
// CHECK-NEXT: sm.receive
// CHECK-NEXT: sm.release
func.func @splits(%x: !view, %n: i64) {
  %ring = sm.channel : !ring
  scf.for %i = %n to %n step %n : i64 {
    %row = arith.muli %i, %i : i64
    sm.fill %ring from %x[%row, %n] window [0, 1] : !ring, !view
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
