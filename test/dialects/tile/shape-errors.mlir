// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @iota_axis() {
  // expected-error @below {{axis is not one of the result's}}
  %r = tile.iota 1 : tensor<4xi64>
  return
}

// -----

func.func @broadcast_rank(%t: tensor<3xf32>) {
  // expected-error @below {{must keep the rank}}
  %r = tile.broadcast %t : tensor<3xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @broadcast_extent(%t: tensor<2x3xf32>) {
  // expected-error @below {{can only repeat an axis of extent 1, not 2}}
  %r = tile.broadcast %t : tensor<2x3xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @reshape_size(%t: tensor<2x3xf32>) {
  // expected-error @below {{must keep the number of elements}}
  %r = tile.reshape %t : tensor<2x3xf32> -> tensor<5xf32>
  return
}

// -----

func.func @permute_order(%t: tensor<2x3xf32>) {
  // expected-error @below {{order must name each axis of the source once}}
  %r = tile.permute %t [1, 1] : tensor<2x3xf32> -> tensor<3x3xf32>
  return
}

// -----

func.func @permute_shape(%t: tensor<2x3xf32>) {
  // expected-error @below {{result must have the source's extents in that order}}
  %r = tile.permute %t [1, 0] : tensor<2x3xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @gather_element(%t: tensor<4xf32>, %i: i64, %is: tensor<3xi64>) {
  // expected-error @below {{must keep the element type}}
  %g = tile.gather %t[%i] : tensor<4xf32>[i64] -> f16
  return
}

// -----

func.func @gather_rank(%t: tensor<4xf32>, %i: i64, %is: tensor<3xi64>) {
  // expected-error @below {{needs one index for each axis of the source}}
  %g = tile.gather %t[%i, %i] : tensor<4xf32>[i64, i64] -> f32
  return
}

// -----

func.func @gather_index(%t: tensor<4xf32>, %i: i64, %is: tensor<3xi64>) {
  // expected-error @below {{needs each index to be a scalar or to have the result's shape}}
  %g = tile.gather %t[%is] : tensor<4xf32>[tensor<3xi64>] -> tensor<4xf32>
  return
}
