// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-differentiate --cse | FileCheck %s

// CHECK-LABEL: @chain
// CHECK-SAME:  unordered
// CHECK:       %[[X:.*]] = arith.constant 2.0
// CHECK:       %[[G:.*]] = arith.constant 3.0
// CHECK:       %[[Y:.*]] = math.exp %[[X]]
// CHECK-NEXT:  %[[D:.*]] = arith.mulf %[[G]], %[[Y]]
// CHECK-NEXT:  tile.print "%.9g", %[[D]]
tile.func @chain signature {} {
  %x = arith.constant 2.0 : f64
  %g = arith.constant 3.0 : f64
  %y = math.exp %x : f64
  %d = tile.grad (%y) times (%g) by %x : (f64), (f64), f64 -> f64
  tile.print "%.9g", %d : f64
}

// -----

// The gradient of a gather is a scatter, and that of a broadcast a sum.
// CHECK-LABEL: @moves
// CHECK:       %[[I:.*]] = tile.iota
// CHECK:       %[[S:.*]] = tile.scatter %{{.*}}[%[[I]]] : {{.*}} -> tensor<5xf64>
// CHECK-NEXT:  tile.reduce addf %[[S]] along 0
tile.func @moves signature {} {
  %x = arith.constant 2.0 : f64
  %t = tile.splat %x : tensor<5xf64>
  %i = tile.iota 0 : tensor<3xi64>
  %y = tile.gather %t[%i] : tensor<5xf64>[tensor<3xi64>] -> tensor<3xf64>
  %d = tile.grad (%y) times (%y) by %x : (tensor<3xf64>), (tensor<3xf64>), f64 -> f64
  tile.print "%.9g", %d : f64
}

// -----

// CHECK-LABEL: @detached
// CHECK:       %[[ZERO:.*]] = arith.constant 0.0
// CHECK-NEXT:  tile.print "%.9g", %[[ZERO]]
tile.func @detached signature {} {
  %x = arith.constant 2.0 : f64
  %y = tile.redirect %x : f64 -> f64
  %d = tile.grad (%y) times (%x) by %x : (f64), (f64), f64 -> f64
  tile.print "%.9g", %d : f64
}

// -----

// CHECK-LABEL: @left_alone
// CHECK-NOT:   unordered
// CHECK:       math.exp
tile.func @left_alone signature {} {
  %x = arith.constant 2.0 : f64
  %y = math.exp %x : f64
  tile.print "%.9g", %y : f64
}

// -----

tile.func @rule signature {} {
  %x = arith.constant 2.0 : f64
  // expected-error @below {{only the frontend has this op's rule}}
  %y = tile.redirect %x to %x : f64 by 0 : f64 -> f64
  %d = tile.grad (%y) times (%x) by %x : (f64), (f64), f64 -> f64
}
