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
