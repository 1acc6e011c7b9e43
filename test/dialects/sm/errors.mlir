// RUN: tile-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{a warp has 32 lanes, not 4}}
#few = #sm.layout<register [] lane [0:1, 0:2] warp []>

// -----

// expected-error @below {{registers do not hold copies}}
#copied = #sm.layout<register [_] lane [_, _, _, _, _] warp []>

// -----

// expected-error @below {{the digits of axis 1 do not count through it}}
#gap = #sm.layout<register [1:1, 1:4] lane [_, _, _, _, _] warp []>

// -----

// expected-error @below {{the digits of axis 0 do not count through it}}
#oddBelow = #sm.layout<register [0:1 * 3, 0:3] lane [_, _, _, _, _] warp []>

// -----

// expected-error @below {{'tensor<8xf32>' has no axis 1}}
!buffer = !sm.buffer<tensor<8xf32>, inner 1, swizzle 0>

// -----

// expected-error @below {{'tensor<8x24xf32>' is not whole panels of 64 bytes}}
!buffer = !sm.buffer<tensor<8x24xf32>, inner 1, swizzle 64>

// -----

!buffer = !sm.buffer<tensor<8xf32>, inner 0, swizzle 0>
func.func @overflows(%x: tensor<9xf32>, %b: !buffer) {
  // expected-error @below {{cannot fit 'tensor<9xf32>' in '!sm.buffer<tensor<8xf32>, inner 0, swizzle 0>'}}
  sm.write %x, %b : tensor<9xf32>, !buffer
  return
}

// -----

!buffer = !sm.buffer<tensor<8xf32>, inner 0, swizzle 0>
func.func @loses_elements(%b: !buffer) {
  // expected-error @below {{cannot reshape '!sm.buffer<tensor<8xf32>, inner 0, swizzle 0>' to 'tensor<2x3xf32>'}}
  %x = sm.read %b reshape : !buffer -> tensor<2x3xf32>
  return
}

// -----

!buffer = !sm.buffer<tensor<64x64xf16>, inner 1, swizzle 0>
func.func @plain_operand(%b: !buffer, %acc: tensor<64x64xf32>) {
  // expected-error @below {{needs a swizzle, which '!sm.buffer<tensor<64x64xf16>, inner 1, swizzle 0>' lacks}}
  %d = sm.wgmma %b, %b, %acc : !buffer, !buffer -> tensor<64x64xf32>
  return
}
