// RUN: tile-opt %s --split-input-file --verify-diagnostics

tile.func @seed_shape signature {} {
  %x = arith.constant 1.0 : f32
  %t = tile.splat %x : tensor<3xf32>
  // expected-error @below {{needs a seed of each output's shape}}
  %g = tile.grad (%t) times (%x) by %x : (tensor<3xf32>), (f32), f32 -> f32
}

// -----

tile.func @results signature {} {
  %x = arith.constant 1.0 : f32
  // expected-error @below {{needs a result for each input}}
  %g:2 = tile.grad (%x) times (%x) by %x : (f32), (f32), f32 -> f32, f32
}

// -----

func.func @redirect_type(%x: f32) {
  // expected-error @below {{needs a result of each value's type}}
  %r = tile.redirect %x : f32 -> f64
  return
}

// -----

func.func @redirect_shape(%x: f32, %t: tensor<3xf32>) {
  // expected-error @below {{needs a rule, or an argument of each value's shape}}
  %r = tile.redirect %x to %t : tensor<3xf32> : f32 -> f32
  return
}

// -----

func.func @scatter_element(%x: f64, %i: i64) {
  // expected-error @below {{must keep the element type}}
  %r = tile.scatter %x[%i] : f64[i64] -> tensor<3xf32>
  return
}

// -----

func.func @scatter_rank(%x: f32, %i: i64) {
  // expected-error @below {{needs one index for each axis of the result}}
  %r = tile.scatter %x[%i] : f32[i64] -> tensor<3x3xf32>
  return
}

// -----

func.func @scatter_index(%x: f32, %i: tensor<2xi64>) {
  // expected-error @below {{needs each index to be a scalar or to have the shape of the values}}
  %r = tile.scatter %x[%i] : f32[tensor<2xi64>] -> tensor<3xf32>
  return
}
