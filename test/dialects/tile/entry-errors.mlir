// RUN: tile-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{cannot read its `signature`}}
tile.func @unknown_key signature {colour = "red"} {
^bb0:
}

// -----

// expected-error @below {{cannot read its `signature`}}
tile.func @unknown_mode signature {arguments = [{mode = "through"}]} {
^bb0:
}

// -----

// expected-error @below {{cannot read its `hints`}}
tile.func @hints signature {} hints {warps = "four"} {
^bb0:
}

// -----

// expected-error @below {{cannot read its `extents`}}
tile.func @extents signature {} extents [{value = 4}] {
^bb0:
}

// -----

// expected-error @below {{cannot read its `temporaries`}}
tile.func @temporaries signature {} temporaries [{type = "f80"}] {
^bb0:
}

// -----

// expected-error @below {{cannot read its `inputs`}}
tile.func @inputs signature {} inputs [{tensor = 4294967296}] {
^bb0(%x: !tile.pointer):
}

// -----

#x = {name = "x", shape = [{value = #tile.expr<dimension(0)>}], tensor = true}
// expected-error @below {{has a signature that contradicts itself}}
tile.func @no_dimension signature {arguments = [#x]} {
^bb0:
}

// -----

// expected-error @below {{cannot have a grid}}
tile.func @grid signature {grid = [#tile.expr<1>]} {
^bb0:
}

// -----

// expected-error @below {{sizes temporary 0 by what its signature lacks}}
tile.func @temporary signature {} temporaries [{shape = [#tile.expr<dimension(0)>]}] {
^bb0:
}

// -----

// expected-error @below {{computes extent 0 from what its signature lacks}}
tile.func @extent signature {} extents [{value = #tile.expr<argument(0)>}] {
^bb0:
}

// -----

tile.func @unnamed signature {dimensions = ["N"]} extents [{value = #tile.expr<dimension(0)>}] {
  %zero = arith.constant 0.0 : f32
  // expected-error @below {{has the extent -2, which its func does not name}}
  %t = tile.splat %zero : tensor<?xf32, [array<i64: -2>]>
}

// -----

// expected-error @below {{needs one input for each of its block's 1 arguments}}
tile.func @no_input signature {} {
^bb0(%n: i64):
}

// -----

// expected-error @below {{cannot take input 0 as '!tile.pointer'}}
tile.func @scalar_for_pointer signature {} inputs [#tile.expr<1>] {
^bb0(%x: !tile.pointer):
}

// -----

// expected-error @below {{cannot take input 0 as 'i64'}}
tile.func @nothing_for_scalar signature {} inputs [unit] {
^bb0(%n: i64):
}

// -----

// expected-error @below {{cannot take input 0 as 'i7'}}
tile.func @no_such_type signature {} inputs [#tile.expr<1>] {
^bb0(%n: i7):
}

// -----

// expected-error @below {{takes input 0 from what it does not have}}
tile.func @no_tensor signature {} inputs [{tensor = 1}] {
^bb0(%x: !tile.pointer):
}

// -----

// expected-error @below {{takes input 0 from what it does not have}}
tile.func @no_scalar signature {} inputs [#tile.expr<dimension(0)>] {
^bb0(%n: i64):
}

// -----

tile.func @passed signature {} {
  // expected-error @below {{cannot read its `passed`}}
  tile.launch @k line 1 ["x"]
}

// -----

tile.func @no_kernel signature {} {
  // expected-error @below {{finds no `tile.kernel` named @k}}
  tile.launch @k line 1 []
}

// -----

#x = {name = "x", shape = [{value = #tile.expr<dimension(0)>}], tensor = true}
tile.func @too_few signature {} {
  // expected-error @below {{must pass something for each of the kernel's 1 arguments}}
  tile.launch @k line 1 []
}
tile.kernel @k signature {arguments = [#x], dimensions = ["N"], grid = [#tile.expr<1>]} {
  func.func @k(%x: !tile.pointer, %n: i64) {
    return
  }
}

// -----

#x = {name = "x", shape = [{value = #tile.expr<dimension(0)>}], tensor = true}
tile.func @scalar_for_tensor signature {} {
  // expected-error @below {{passes something that does not suit `x`}}
  tile.launch @k line 1 [#tile.expr<1>]
}
tile.kernel @k signature {arguments = [#x], dimensions = ["N"], grid = [#tile.expr<1>]} {
  func.func @k(%x: !tile.pointer, %n: i64) {
    return
  }
}

// -----

func.func @in_a_kernel() {
  // expected-error @below {{expects parent op 'tile.func'}}
  tile.launch @k line 1 []
  return
}

// -----

tile.func @unreadable_kernel signature {} {
  tile.launch @k line 1 []
}
// expected-error @below {{cannot read its `signature`}}
tile.kernel @k signature {grid = 1} {
^bb0:
}

// -----

// expected-error @below {{needs a grid}}
tile.kernel @no_grid signature {} {
^bb0:
}

// -----

// expected-error @below {{must hold one `func.func`}}
tile.kernel @empty signature {grid = [#tile.expr<1>]} {
^bb0:
}

// -----

#x = {name = "x", shape = [{value = #tile.expr<dimension(0)>}], tensor = true}
// expected-error @below {{needs its function to take the signature's 2 arguments and dimensions}}
tile.kernel @k signature {arguments = [#x], dimensions = ["N"], grid = [#tile.expr<1>]} {
  func.func @k(%x: !tile.pointer) {
    return
  }
}

// -----

// expected-error @below {{the launcher has no operation `sin`}}
module attributes {tile.e = #tile.expr<sin(1)>} {}

// -----

// expected-error @below {{`f80` is not an element type}}
module attributes {tile.e = #tile.expr<cast(f80, 1)>} {}

// -----

// expected-error @below {{expected ','}}
module attributes {tile.e = #tile.expr<add(1)>} {}
