// RUN: tile-opt %s --sm-stage-operands | FileCheck %s

!sum = tensor<64x40xf32>

// The keys' rows may be read beyond the window, but their 24 columns must be padded with zeros.
// CHECK-LABEL: @transposed_window
// CHECK-SAME: %[[P:[^:]*]]: tensor<64x24xbf16>
// CHECK: %[[KEYS:.*]] = sm.alloc : !sm.buffer<tensor<48x32xbf16>, inner 1, swizzle 64>
// CHECK: sm.copy {{.*}} window [0, 1] shape [48, 24] into %[[KEYS]]
// CHECK: %[[STARTED:.*]] = sm.wgmma %[[P]], %[[KEYS]] transposed,
// CHECK: sm.wait %[[STARTED]] pending 0
func.func @transposed_window(%k: !tile.pointer, %n: i64, %p: tensor<64x24xbf16>, %acc: !sum) -> !sum {
  %view = tile.view %k[%n, %n] : !tile.view<bf16, 2>
  %keys = tile.load %view[%n, %n] window [0, 1] : !tile.view<bf16, 2>[i64, i64] -> tensor<40x24xbf16>
  %turned = tile.permute %keys [1, 0] : tensor<40x24xbf16> -> tensor<24x40xbf16>
  %dot = tile.dot %p, %turned, %acc : tensor<64x24xbf16>, tensor<24x40xbf16> -> !sum
  return %dot : !sum
}

// CHECK-LABEL: @full_precision
// CHECK-COUNT-2: sm.write
// CHECK-NOT: sm.wgmma
// CHECK: sm.fma_product
func.func @full_precision(%a: tensor<64x8xf32>, %b: tensor<8x40xf32>, %acc: !sum) -> !sum {
  %dot = tile.dot %a, %b, %acc : tensor<64x8xf32>, tensor<8x40xf32> -> !sum
  return %dot : !sum
}
