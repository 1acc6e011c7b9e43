// RUN: tile-opt %s --split-input-file --sm-assign-layouts | FileCheck %s

!view = !tile.view<f32, 2>
!square = tensor<32x32xf32>

// The load and the store want lanes along different axes, so one conversion stands between.
// CHECK-LABEL: @transpose
// CHECK: tile.load
// CHECK: sm.convert
// CHECK-NOT: sm.convert
// CHECK: tile.store
func.func @transpose(%x: !tile.pointer, %n: i64) attributes {sm.warps = 4 : i32} {
  %view = tile.view %x[%n, %n] : !view
  %tile = tile.load %view[%n, %n] window [0, 1] : !view[i64, i64] -> !square
  %turned = tile.permute %tile [1, 0] : !square -> !square
  tile.store %turned, %view[%n, %n] window [0, 1] : !square, !view[i64, i64]
  return
}

// -----

!buffer = !sm.buffer<tensor<64x64xbf16>, inner 1, swizzle 128>
!sum = tensor<64x64xf32>

// A product's layout reaches its row maxima and the next product's operand, with no conversion.
// CHECK: #[[$SUM:.*]] = #sm.layout<register [1:1, 0:8, 1:8, 1:16, 1:32] lane [1:2, 1:4, 0:1, 0:2, 0:4] warp [0:16, 0:32]>
// CHECK: #[[$ROWS:.*]] = #sm.layout<register [0:8] lane [_, _, 0:1, 0:2, 0:4] warp [0:16, 0:32]>
// CHECK-LABEL: @chained
// CHECK-NOT: sm.convert
// CHECK: tile.reduce {{.*}} -> tensor<64xf32, #[[$ROWS]]>
// CHECK-NOT: sm.convert
// CHECK: sm.wgmma {{.*}} : tensor<64x64xbf16, #[[$SUM]]>
func.func @chained(%b: !buffer) attributes {sm.warps = 4 : i32} {
  %zeros = arith.constant dense<0.0> : !sum
  %started = sm.wgmma %b, %b, %zeros : !buffer, !buffer -> !sum
  %scores = sm.wait %started pending 0 : !sum
  %top = tile.reduce maximumf %scores along 1 : !sum -> tensor<64xf32>
  %column = tile.reshape %top : tensor<64xf32> -> tensor<64x1xf32>
  %tops = tile.broadcast %column : tensor<64x1xf32> -> !sum
  %shifted = arith.subf %scores, %tops : !sum
  %p = arith.truncf %shifted : !sum to tensor<64x64xbf16>
  %next = sm.wgmma %p, %b, %zeros : tensor<64x64xbf16>, !buffer -> !sum
  return
}
