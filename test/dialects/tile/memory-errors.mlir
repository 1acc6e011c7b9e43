// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @view_of_bits(%p: !tile.pointer) {
  // expected-error @below {{needs elements that are numbers of whole bytes}}
  %v = tile.view %p[] : !tile.view<i1, 0>
  return
}

// -----

func.func @view_rank(%p: !tile.pointer, %n: i64) {
  // expected-error @below {{needs one extent for each of its 2 axes}}
  %v = tile.view %p[%n] : !tile.view<f32, 2>
  return
}

// -----

func.func @element(%v: !tile.view<f32, 1>, %i: i64) {
  // expected-error @below {{must move elements of the view's type, 'f32'}}
  %r = tile.load %v[%i] : !tile.view<f32, 1>[i64] -> f16
  return
}

// -----

func.func @indices(%v: !tile.view<f32, 1>, %i: i64) {
  // expected-error @below {{needs one index for each of the view's 1 axes}}
  %r = tile.load %v[%i, %i] : !tile.view<f32, 1>[i64, i64] -> f32
  return
}

// -----

func.func @index_shape(%v: !tile.view<f32, 1>, %i: tensor<2xi64>) {
  // expected-error @below {{needs each index to be a scalar or to have the data's shape}}
  %r = tile.load %v[%i] : !tile.view<f32, 1>[tensor<2xi64>] -> tensor<4xf32>
  return
}

// -----

func.func @mask_shape(%v: !tile.view<f32, 1>, %i: i64, %m: i1) {
  // expected-error @below {{needs the mask to have the data's shape}}
  %r = tile.load %v[%i] mask %m : !tile.view<f32, 1>[i64] mask i1 -> tensor<4xf32>
  return
}

// -----

func.func @other_type(%v: !tile.view<f32, 1>, %i: i64, %o: f32) {
  // expected-error @below {{needs `other` to have the result's type}}
  %r = tile.load %v[%i] other %o : !tile.view<f32, 1>[i64] other f32 -> tensor<4xf32>
  return
}

// -----

func.func @window_size(%v: !tile.view<f32, 1>, %i: i64) {
  // expected-error @below {{needs one window entry for each index}}
  %r = tile.load %v[%i] window [0, 0] : !tile.view<f32, 1>[i64] -> tensor<4xf32>
  return
}

// -----

func.func @window_axis(%v: !tile.view<f32, 1>, %i: i64) {
  // expected-error @below {{window entry 1 is neither -1 nor an axis of the data}}
  %r = tile.load %v[%i] window [1] : !tile.view<f32, 1>[i64] -> tensor<4xf32>
  return
}

// -----

func.func @window_index(%v: !tile.view<f32, 1>, %i: tensor<4xi64>) {
  // expected-error @below {{needs a scalar index wherever the window names an axis}}
  %r = tile.load %v[%i] window [0] : !tile.view<f32, 1>[tensor<4xi64>] -> tensor<4xf32>
  return
}

// -----

func.func @store_element(%v: !tile.view<f32, 1>, %i: i64) {
  // expected-error @below {{must move elements of the view's type, 'f32'}}
  tile.store %i, %v[%i] : i64, !tile.view<f32, 1>[i64]
  return
}

// -----

func.func @atomic_byte(%v: !tile.view<i8, 1>, %i: i64, %x: i8) {
  // expected-error @below {{needs elements of 16, 32 or 64 bits}}
  %old = tile.atomic addi %x, %v[%i] : i8, !tile.view<i8, 1>[i64]
  return
}

// -----

func.func @atomic_kind(%v: !tile.view<f32, 1>, %i: i64, %x: f32) {
  // expected-error @below {{cannot update 'f32' with xori}}
  %old = tile.atomic xori %x, %v[%i] : f32, !tile.view<f32, 1>[i64]
  return
}

// -----

func.func @atomic_expected(%v: !tile.view<i32, 1>, %i: i64, %x: i32) {
  // expected-error @below {{takes `expected` only with `assign`, and of the value's type}}
  %old = tile.atomic addi %x, %v[%i] expected %x : i32, !tile.view<i32, 1>[i64] expected i32
  return
}
