// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @slopes(%b: i64) {
  // expected-error @below {{needs one slope for each axis}}
  %m = tile.below %b slopes [1] : tensor<4x4xi1>
  return
}

// -----

func.func @steep(%b: i64) {
  // expected-error @below {{has slopes whose sum reaches 2^30}}
  %m = tile.below %b slopes [-536870912] : tensor<3xi1>
  return
}

// -----

func.func @scale(%t: tensor<4xf32>) {
  %inf = arith.constant 0x7F800000 : f32
  // expected-error @below {{needs a finite scale}}
  %e = tile.scaled_exp %t * %inf, %t : tensor<4xf32>
  return
}

// -----

func.func @divisor(%t: tensor<4xf32>, %by: f32) {
  // expected-error @below {{divides only by a constant}}
  %e = tile.scaled_exp %t * %by, %t {divides} : tensor<4xf32>
  return
}
