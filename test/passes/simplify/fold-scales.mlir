// RUN: tile-opt %s --tile-fold-scales --canonicalize | FileCheck %s

!row = tensor<64xf32>

// CHECK-LABEL: @masked_softmax
// CHECK-SAME: (%[[X:[^:]*]]:
// CHECK: %[[EIGHTH:.*]] = arith.constant 1.250000e-01 : f32
// CHECK: %[[MASKED:.*]] = arith.select %{{.*}}, %[[X]],
// CHECK: %[[MAX:.*]] = tile.reduce maximumf %[[MASKED]]
// CHECK: %[[TOP:.*]] = arith.mulf %[[MAX]], %{{.*}} : f32
// CHECK: %[[TOPS:.*]] = tile.splat %[[TOP]]
// CHECK: tile.scaled_exp %[[MASKED]] * %[[EIGHTH]], %[[TOPS]]
func.func @masked_softmax(%x: !row, %mask: tensor<64xi1>) -> !row {
  %eight = arith.constant dense<8.0> : !row
  %lowest = arith.constant dense<0xFF800000> : !row
  %scaled = arith.divf %x, %eight : !row
  %scores = arith.select %mask, %scaled, %lowest : tensor<64xi1>, !row
  %top = tile.reduce maximumf %scores along 0 : !row -> f32
  %tops = tile.splat %top : !row
  %shifted = arith.subf %scores, %tops : !row
  %e = math.exp %shifted fastmath<afn> : !row
  return %e : !row
}

!wide = tensor<2048xf32>

// CHECK-LABEL: @finite_fill_in_base_two
// CHECK-SAME: (%[[X:[^:]*]]:
// CHECK: %[[SCALE:.*]] = arith.select %[[UNCUT:[^,]*]], {{.*}} : f32
// CHECK: %[[REST:.*]] = scf.if %[[UNCUT]]
// CHECK-NEXT: scf.yield %[[X]]
// CHECK: tile.scaled_exp %[[REST]] * %[[SCALE]], {{.*}} {binary}
func.func @finite_fill_in_base_two(%x: !wide, %n: i64, %end: i64, %top: f32) -> !wide {
  %eighth = arith.constant dense<0.125> : !wide
  %low = arith.constant dense<-1.0e30> : !wide
  %last = scf.for %i = %n to %end step %n iter_args(%before = %x) -> !wide : i64 {
    %mask = tile.below %i slopes [1] : tensor<2048xi1>
    %scaled = arith.mulf %x, %eighth : !wide
    %scores = arith.select %mask, %scaled, %low : tensor<2048xi1>, !wide
    %tops = tile.splat %top : !wide
    %shifted = arith.subf %scores, %tops : !wide
    %e = math.exp2 %shifted fastmath<afn> : !wide
    %sum = arith.addf %before, %e : !wide
    scf.yield %sum : !wide
  }
  return %last : !wide
}

// CHECK-LABEL: @one_fma_already
// CHECK-NOT: tile.scaled_exp
func.func @one_fma_already(%x: !row, %top: f32) -> !row {
  %eighth = arith.constant dense<0.125> : !row
  %scaled = arith.mulf %x, %eighth fastmath<contract> : !row
  %tops = tile.splat %top : !row
  %shifted = arith.subf %scaled, %tops : !row
  %e = math.exp2 %shifted fastmath<afn> : !row
  return %e : !row
}

// CHECK-LABEL: @scale_at_run_time
// CHECK-SAME: (%[[X:[^:]*]]: {{.*}}, %[[S:[^:]*]]:
// CHECK: %[[SCALE:.*]] = arith.select %[[POSITIVE:[^,]*]], %[[S]],
// CHECK: %[[REST:.*]] = scf.if %[[POSITIVE]]
// CHECK-NEXT: scf.yield %[[X]]
// CHECK: tile.reduce maximumf %[[REST]]
// CHECK: tile.scaled_exp %[[REST]] * %[[SCALE]]
func.func @scale_at_run_time(%x: !row, %s: f32) -> !row {
  %scales = tile.splat %s : !row
  %scores = arith.mulf %x, %scales : !row
  %top = tile.reduce maximumf %scores along 0 : !row -> f32
  %tops = tile.splat %top : !row
  %shifted = arith.subf %scores, %tops : !row
  %e = math.exp %shifted fastmath<afn> : !row
  return %e : !row
}

// CHECK-LABEL: @no_exponential
// CHECK-NOT: scf.if
// CHECK: %[[SCALED:.*]] = arith.mulf
// CHECK: tile.reduce maximumf %[[SCALED]]
func.func @no_exponential(%x: !row, %s: f32) -> f32 {
  %scales = tile.splat %s : !row
  %scores = arith.mulf %x, %scales : !row
  %top = tile.reduce maximumf %scores along 0 : !row -> f32
  return %top : f32
}

// CHECK-LABEL: @negative_scale
// CHECK: %[[SCALED:.*]] = arith.mulf
// CHECK: tile.reduce maximumf %[[SCALED]]
func.func @negative_scale(%x: !row) -> f32 {
  %minus = arith.constant dense<-2.0> : !row
  %scaled = arith.mulf %x, %minus : !row
  %top = tile.reduce maximumf %scaled along 0 : !row -> f32
  return %top : f32
}

// CHECK-LABEL: @precise
// CHECK: arith.divf
func.func @precise(%x: !row) -> !row attributes {tile.precise} {
  %three = arith.constant dense<3.0> : !row
  %third = arith.divf %x, %three : !row
  return %third : !row
}

!square = tensor<64x64xf32>

// CHECK-LABEL: @accumulators
// CHECK: %[[SHRUNK:.*]] = tile.rescale
// CHECK: %[[FIRST:.*]] = tile.dot %{{.*}}, %{{.*}}, %[[SHRUNK]]
// CHECK: %[[SCALED:.*]] = arith.mulf %[[FIRST]]
// CHECK: tile.dot %{{.*}}, %{{.*}}, %[[SCALED]]
func.func @accumulators(%a: !square, %acc: !square, %rows: tensor<64x1xf32>) -> !square {
  %shrink = math.exp %rows : tensor<64x1xf32>
  %shrinks = tile.broadcast %shrink : tensor<64x1xf32> -> !square
  %shrunk = arith.mulf %acc, %shrinks : !square
  %first = tile.dot %a, %a, %shrunk : !square, !square -> !square
  // No exponential made this factor, so it is unlikely to be 1.
  %scales = tile.broadcast %rows : tensor<64x1xf32> -> !square
  %scaled = arith.mulf %first, %scales : !square
  %second = tile.dot %a, %a, %scaled : !square, !square -> !square
  return %second : !square
}
