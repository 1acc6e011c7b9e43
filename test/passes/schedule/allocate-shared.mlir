// RUN: tile-opt %s --split-input-file --sm-allocate-shared --verify-diagnostics | FileCheck %s

!buffer = !sm.buffer<tensor<1024xf32>, inner 0, swizzle 0>

// CHECK-LABEL: @reuses_what_is_dead
// CHECK-SAME: sm.shared_bytes = 8192
// CHECK: sm.alloc at 0
// CHECK: sm.alloc at 4096
// CHECK: sm.alloc at 0
func.func @reuses_what_is_dead(%x: tensor<1024xf32>) {
  %a = sm.alloc : !buffer
  %b = sm.alloc : !buffer
  sm.write %x, %a : tensor<1024xf32>, !buffer
  %c = sm.alloc : !buffer
  sm.write %x, %b : tensor<1024xf32>, !buffer
  return
}

// -----

!ring = !sm.channel<<tensor<256x128xbf16>, inner 1, swizzle 128>>

// Three stages of 64 KB fit, and four do not.
// CHECK-LABEL: @stages_shrink
// CHECK: sm.channel stages 3 at 0 signals 196608
func.func @stages_shrink(%x: !tile.view<bf16, 2>, %n: i64) {
  %ring = sm.channel : !ring
  scf.for %i = %n to %n step %n : i64 {
    sm.copy %x[%i, %n] window [0, 1] shape [256, 128] into %ring by tma : !tile.view<bf16, 2>, !ring
  }
  return
}

// -----

// expected-error @below {{this kernel needs 262144 bytes of shared memory, and sm_90a has 232448; use smaller tiles}}
func.func @too_large() {
  // expected-note @below {{262144 bytes are for this tile}}
  %a = sm.alloc : !sm.buffer<tensor<256x256xf32>, inner 1, swizzle 0>
  return
}

// -----

!view = !tile.view<bf16, 2>
!ring = !sm.channel<<tensor<256x256xbf16>, inner 1, swizzle 128>>

// Two rings of 128 KB do not fit, but two buffers that live in turn share one place.
// CHECK-LABEL: @rings_dissolve
// CHECK-NOT: sm.channel
// CHECK-COUNT-2: sm.alloc at 0
func.func @rings_dissolve(%x: !view, %n: i64) {
  %first = sm.channel : !ring
  %second = sm.channel : !ring
  sm.copy %x[%n, %n] window [0, 1] shape [256, 256] into %first by tma : !view, !ring
  %a = sm.receive %first : !ring
  sm.release %first : !ring
  sm.copy %x[%n, %n] window [0, 1] shape [256, 256] into %second by tma : !view, !ring
  %b = sm.receive %second : !ring
  sm.release %second : !ring
  return
}

// -----

!view = !tile.view<bf16, 2>
!ring = !sm.channel<<tensor<256x192xbf16>, inner 1, swizzle 128>>
!slab = !sm.channel<<tensor<16x64xbf16>, inner 1, swizzle 128>>

// Two stages of 96 KB leave room for one slot for each of 12 warps, but not for two.
// CHECK-LABEL: @second_stage_before_second_slot
// CHECK: sm.store_staging slots 1
// CHECK: sm.channel stages 2
func.func @second_stage_before_second_slot(%x: !view, %n: i64) attributes {sm.warps = 12 : i32} {
  %staging = sm.store_staging slots 2 : !slab
  %ring = sm.channel : !ring
  scf.for %i = %n to %n step %n : i64 {
    sm.copy %x[%i, %n] window [0, 1] shape [256, 192] into %ring by tma : !view, !ring
  }
  return
}
