// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @unnamed(%s: f32) {
  // expected-error @below {{must be statically shaped tensor}}
  %t = tile.splat %s : tensor<?xf32>
  return
}

// -----

func.func @named_static_axis(%s: f32) {
  // expected-error @below {{must be statically shaped tensor}}
  %t = tile.splat %s : tensor<?x4xf32, [array<i64: -1, -2>]>
  return
}

// -----

func.func @other_name(%t: tensor<?x?xf32, [array<i64: -1, -2>]>) {
  // expected-error @below {{result must have the source's shape without that axis}}
  %r = tile.reduce addf %t along 0
      : tensor<?x?xf32, [array<i64: -1, -2>]> -> tensor<?xf32, [array<i64: -1>]>
  return
}

// -----

func.func @result_type(%t: tensor<4xf32>) {
  // expected-error @below {{needs at least one source, and a result of each one's type}}
  %s = tile.scan %t along 0 : tensor<4xf32> -> tensor<4xf64> {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @axis(%t: tensor<4xf32>) {
  // expected-error @below {{axis is not one of the sources'}}
  %s = tile.scan %t along 1 : tensor<4xf32> -> tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @shapes(%t: tensor<4xf32>, %u: tensor<8xf32>) {
  // expected-error @below {{needs sources of one shape}}
  %s:2 = tile.scan %t, %u along 0 : tensor<4xf32>, tensor<8xf32> -> tensor<4xf32>, tensor<8xf32> {
  ^bb0(%a: f32, %b: f32, %c: f32, %d: f32):
    tile.yield %a, %b : f32, f32
  }
  return
}

// -----

func.func @arguments(%t: tensor<4xf32>) {
  // expected-error @below {{needs `combine` to take two elements of each source, and to yield one}}
  %s = tile.scan %t along 0 : tensor<4xf32> -> tensor<4xf32> {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @effects(%t: tensor<4xi1>) {
  // expected-error @below {{cannot combine with tile.assert}}
  %s = tile.scan %t along 0 : tensor<4xi1> -> tensor<4xi1> {
  ^bb0(%a: i1, %b: i1):
    tile.assert %a, "no" : i1
    tile.yield %a : i1
  }
  return
}
