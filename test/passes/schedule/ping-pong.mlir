// RUN: tile-opt %s --sm-ping-pong | FileCheck %s --implicit-check-not ping_pong --implicit-check-not sm.leads

!buffer = !sm.buffer<tensor<128x128xbf16>, inner 1, swizzle 128>
!sum = tensor<128x128xf32>
!view = !tile.view<bf16, 1>

// CHECK-LABEL: @batch
// CHECK-NEXT: sm.ping_pong
// CHECK-COUNT-2: sm.wgmma
// CHECK-NEXT: sm.ping_pong passes
// CHECK-NEXT: sm.wait
func.func @batch(%b: !buffer, %acc: !sum, %v: !view, %i: i64) attributes {sm.warps = 8 : i32} {
  %first = sm.wgmma %b, %b, %acc {sm.leads} : !buffer, !buffer -> !sum
  %second = sm.wgmma %b, %b, %first : !buffer, !buffer -> !sum
  %done = sm.wait %second pending 0 : !sum
  %third = sm.wgmma %b, %b, %done : !buffer, !buffer -> !sum
  sm.prefetch %v[%i] window [0] shape [128] : !view
  return
}

// CHECK-LABEL: @one_warpgroup
func.func @one_warpgroup(%b: !buffer, %acc: !sum, %v: !view, %i: i64) attributes {sm.warps = 4 : i32} {
  %first = sm.wgmma %b, %b, %acc {sm.leads} : !buffer, !buffer -> !sum
  sm.prefetch %v[%i] window [0] shape [128] : !view
  return
}

// CHECK-LABEL: @write_between
func.func @write_between(%b: !buffer, %c: !buffer, %x: tensor<128x128xbf16>, %acc: !sum, %v: !view, %i: i64)
    attributes {sm.warps = 8 : i32} {
  %first = sm.wgmma %b, %b, %acc {sm.leads} : !buffer, !buffer -> !sum
  sm.write %x, %c : tensor<128x128xbf16>, !buffer
  %second = sm.wgmma %b, %c, %first : !buffer, !buffer -> !sum
  sm.prefetch %v[%i] window [0] shape [128] : !view
  return
}

// Nothing would give the first turn.
// CHECK-LABEL: @no_producer
func.func @no_producer(%b: !buffer, %acc: !sum) attributes {sm.warps = 8 : i32} {
  %first = sm.wgmma %b, %b, %acc {sm.leads} : !buffer, !buffer -> !sum
  return
}
