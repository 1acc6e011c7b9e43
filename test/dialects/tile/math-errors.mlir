// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @dot_rank(%a: tensor<4xf32>, %b: tensor<4xf32>, %c: tensor<4xf32>) {
  // expected-error @below {{needs tiles of one rank, at least 2}}
  %r = tile.dot %a, %b, %c : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @dot_batch(%a: tensor<1x4x4xf32>, %b: tensor<2x4x4xf32>, %c: tensor<2x4x4xf32>) {
  // expected-error @below {{needs the same batch axes in every tile}}
  %r = tile.dot %a, %b, %c : tensor<1x4x4xf32>, tensor<2x4x4xf32> -> tensor<2x4x4xf32>
  return
}

// -----

func.func @dot_depth(%a: tensor<4x8xf16>, %b: tensor<2x4xf16>, %c: tensor<4x4xf32>) {
  // expected-error @below {{needs tiles of MxK, KxN and MxN}}
  %r = tile.dot %a, %b, %c : tensor<4x8xf16>, tensor<2x4xf16> -> tensor<4x4xf32>
  return
}

// -----

func.func @dot_narrows(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>, %c: tensor<4x4xf16>) {
  // expected-error @below {{cannot widen 'f32' to 'f16'}}
  %r = tile.dot %a, %b, %c : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf16>
  return
}

// -----

func.func @dot_mixes(%a: tensor<4x4xi8>, %b: tensor<4x4xi8>, %c: tensor<4x4xf32>) {
  // expected-error @below {{cannot widen 'i8' to 'f32'}}
  %r = tile.dot %a, %b, %c : tensor<4x4xi8>, tensor<4x4xi8> -> tensor<4x4xf32>
  return
}

// -----

func.func @reduce_axis(%t: tensor<2x3xf32>) {
  // expected-error @below {{axis is not one of the source's}}
  %r = tile.reduce addf %t along 2 : tensor<2x3xf32> -> tensor<2xf32>
  return
}

// -----

func.func @reduce_shape(%t: tensor<2x3xf32>) {
  // expected-error @below {{result must have the source's shape without that axis}}
  %r = tile.reduce addf %t along 0 : tensor<2x3xf32> -> tensor<2xf32>
  return
}

// -----

func.func @reduce_to_no_axes(%t: tensor<4xf32>) {
  // expected-error @below {{result must have the source's shape without that axis}}
  %r = tile.reduce addf %t along 0 : tensor<4xf32> -> tensor<f32>
  return
}

// -----

func.func @reduce_floats(%t: tensor<4xf32>) {
  // expected-error @below {{cannot combine 'f32' with addi}}
  %r = tile.reduce addi %t along 0 : tensor<4xf32> -> f32
  return
}

// -----

func.func @reduce_integers(%t: tensor<4xi32>) {
  // expected-error @below {{cannot combine 'i32' with addf}}
  %r = tile.reduce addf %t along 0 : tensor<4xi32> -> i32
  return
}
