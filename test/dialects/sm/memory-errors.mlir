// RUN: tile-opt %s --split-input-file --verify-diagnostics

!view = !tile.view<f16, 2>
!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>
!ring = !sm.channel<!buffer>

func.func @rank(%x: !view, %i: i64, %b: !buffer, %r: !ring) {
  // expected-error @below {{needs an index and an entry of `window` for each of 2 axes}}
  sm.copy %x[%i] window [0] shape [8, 16] into %b : !view, !buffer
  return
}

// -----

!view = !tile.view<f16, 2>
!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>
!ring = !sm.channel<!buffer>

func.func @window(%x: !view, %i: i64, %b: !buffer, %r: !ring) {
  // expected-error @below {{has no axis 2 for its window}}
  sm.copy %x[%i, %i] window [0, 2] shape [8, 16] into %b : !view, !buffer
  return
}

// -----

!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>

func.func @element(%x: !tile.view<f32, 2>, %i: i64, %b: !buffer) {
  // expected-error @below {{mixes '!tile.view<f32, 2>' with '!sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>'}}
  sm.copy %x[%i, %i] window [0, 1] shape [8, 16] into %b : !tile.view<f32, 2>, !buffer
  return
}

// -----

!view = !tile.view<f16, 2>
!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>
!ring = !sm.channel<!buffer>

func.func @shape(%x: !view, %i: i64, %b: !buffer, %r: !ring) {
  // expected-error @below {{cannot fit [9, 16] in '!sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>'}}
  sm.copy %x[%i, %i] window [0, 1] shape [9, 16] into %b : !view, !buffer
  return
}

// -----

!view = !tile.view<f16, 2>
!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>
!ring = !sm.channel<!buffer>

func.func @engine(%x: !view, %i: i64, %b: !buffer, %r: !ring) {
  // expected-error @below {{fills a buffer by `threads`, and a channel by any other engine}}
  sm.copy %x[%i, %i] window [0, 1] shape [8, 16] into %b by tma : !view, !buffer
  return
}

// -----

!view = !tile.view<f16, 2>
!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>
!ring = !sm.channel<!buffer>

func.func @box(%x: !view, %i: i64, %b: !buffer, %r: !ring) {
  // expected-error @below {{cannot cut [8, 16] into boxes of [3, 16]}}
  sm.copy %x[%i, %i] window [0, 1] shape [8, 16] into %b box [3, 16] : !view, !buffer
  return
}

// -----

!view = !tile.view<f16, 2>
!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>
!ring = !sm.channel<!buffer>

func.func @map(%x: !view, %i: i64, %b: !buffer, %r: !ring) {
  // expected-error @below {{needs a map from 2 coordinates to 2 indices, and perhaps a count}}
  sm.copy %x[%i, %i] window [0, 1] shape [8, 16] into %b gathers [0, 1] map {
  ^bb0(%row: i64, %column: i64):
    sm.yield %row : i64
  } : !view, !buffer
  return
}

// -----

!view = !tile.view<f16, 2>
!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>
!ring = !sm.channel<!buffer>

func.func @cuts(%x: !view, %i: i64, %b: !buffer, %r: !ring) {
  // expected-error @below {{`cuts` needs a mask and another engine than `tma`; `uncut` needs `cuts`}}
  sm.copy %x[%i, %i] window [0, 1] shape [8, 16] into %r by tma cuts map {
  ^bb0(%row: i64, %column: i64):
    sm.yield %row : i64
  } : !view, !ring
  return
}

// -----

!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>

func.func @transform_shape(%b: !buffer, %c: !sm.buffer<tensor<16xf16>, inner 0, swizzle 0>) {
  // expected-error @below {{cannot fill '!sm.buffer<tensor<16xf16>, inner 0, swizzle 0>' from '!sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>'}}
  sm.transform %b into %c {
  ^bb0(%e: f16):
    sm.yield %e : f16
  } : !buffer, !sm.buffer<tensor<16xf16>, inner 0, swizzle 0>
  return
}

// -----

!view = !tile.view<f16, 2>
!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>
!ring = !sm.channel<!buffer>

func.func @transform_type(%x: !view, %i: i64, %b: !buffer, %r: !ring) {
  // expected-error @below {{needs a function from 'f16' to 'f16'}}
  sm.transform %b into %r {
  ^bb0(%e: f32):
    sm.yield %e : f32
  } : !buffer, !ring
  return
}

// -----

!view = !tile.view<f16, 2>
!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>
!ring = !sm.channel<!buffer>

func.func @send(%x: !view, %i: i64, %b: !buffer, %r: !ring, %t: tensor<8x16xf16>) {
  // expected-error @below {{goes through store staging, not a channel}}
  sm.send %t through %r to %x[%i, %i] window [0, 1] : tensor<8x16xf16>, !ring, !view
  return
}

// -----

!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>
!ring = !sm.channel<!buffer>

func.func @stages() {
  // expected-error @below {{needs at least one stage}}
  %r = sm.channel stages 0 : !ring
  return
}

// -----

!view = !tile.view<f16, 2>
!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>
!ring = !sm.channel<!buffer>

func.func @two_engines(%x: !view, %i: i64) {
  // expected-error @below {{is filled by two engines}}
  %r = sm.channel : !ring
  sm.copy %x[%i, %i] window [0, 1] shape [8, 16] into %r by tma : !view, !ring
  sm.copy %x[%i, %i] window [0, 1] shape [8, 16] into %r by movers : !view, !ring
  return
}

// -----

func.func @roles() {
  // expected-error @below {{holds a tile outside its consumer}}
  sm.roles producer {
    %t = tile.iota 0 : tensor<4xi64>
  } consumer {
  }
  return
}

// -----

!view = !tile.view<f16, 2>
!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>
!ring = !sm.channel<!buffer>

func.func @gather(%x: !view, %i: i64, %b: !buffer, %r: !ring) {
  // expected-error @below {{needs a plain buffer of 2 axes, not '!sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>'}}
  %e = sm.gather %b[%i, %i] : !buffer[i64, i64] -> f16
  return
}

// -----

!ring = !sm.channel<<tensor<3xf16>, inner 0, swizzle 0>>

func.func @vectors(%x: !tile.view<f16, 1>, %i: i64, %r: !ring) {
  // expected-error @below {{moves in vectors, which the rows of '!sm.buffer<tensor<3xf16>, inner 0, swizzle 0>' are not}}
  sm.copy %x[%i] window [0] shape [3] into %r by movers : !tile.view<f16, 1>, !ring
  return
}
