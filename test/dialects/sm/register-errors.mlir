// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @format(%e: i8) {
  // expected-error @below {{knows no format `e3m4`}}
  %h = sm.widen_f8 %e as "e3m4" : i8 -> f16
  return
}

// -----

func.func @skew(%x: !tile.view<f16, 2>, %i: i64) {
  // expected-error @below {{needs an index for each axis of '!tile.view<f16, 2>'}}
  %s = sm.skew %x[%i] room %i : !tile.view<f16, 2>
  return
}

// -----

func.func @place(%t: tensor<8x16xf32>) {
  // expected-error @below {{has no place 4 in a span of 4}}
  %p = sm.pick %t at 4 of 4 along 1 : tensor<8x16xf32> -> tensor<8x4xf32>
  return
}

// -----

func.func @repeat(%t: tensor<8x16xf32>) {
  // expected-error @below {{needs [8, 16] to be [16, 16], or shorter along axis 1}}
  %p = sm.repeat %t by 2 along 1 : tensor<8x16xf32> -> tensor<16x16xf32>
  return
}

// -----

func.func @partial_reduce(%t: tensor<8x16xf32>) {
  // expected-error @below {{needs two tiles of one rank, with an axis 2}}
  %p = sm.partial_reduce addf %t along 2 : tensor<8x16xf32> -> tensor<8x1xf32>
  return
}

// -----

!buffer = !sm.buffer<tensor<8x16xf16>, inner 1, swizzle 32>

func.func @product(%t: tensor<8x16xf32>, %b: !buffer) {
  // expected-error @below {{cannot make [8, 16] of [8, 16] by [8, 16]}}
  %p = sm.fma_product %b, %b, %t : !buffer, !buffer -> tensor<8x16xf32>
  return
}
