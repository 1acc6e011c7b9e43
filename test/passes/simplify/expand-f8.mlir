// RUN: tile-opt %s --tile-expand-f8 --canonicalize | FileCheck %s

// 1.0625 lies halfway between two e4m3s, 1000 beyond the largest, and 0.001 among the subnormals.
// CHECK-LABEL: @rounds_and_saturates
// CHECK-DAG: %[[EVEN:.*]] = arith.constant 1.000000e+00 : f32
// CHECK-DAG: %[[LARGEST:.*]] = arith.constant -4.480000e+02 : f32
// CHECK-DAG: %[[SMALLEST:.*]] = arith.constant 0.001953125 : f32
// CHECK: return %[[EVEN]], %[[LARGEST]], %[[SMALLEST]]
func.func @rounds_and_saturates() -> (f32, f32, f32) attributes {sm.arch = "sm_80"} {
  %tie = arith.constant 1.0625 : f32
  %huge = arith.constant -1000.0 : f32
  %tiny = arith.constant 0.001 : f32
  %0 = arith.truncf %tie : f32 to f8E4M3FN
  %1 = arith.truncf %huge : f32 to f8E4M3FN
  %2 = arith.truncf %tiny : f32 to f8E4M3FN
  %3 = arith.extf %0 : f8E4M3FN to f32
  %4 = arith.extf %1 : f8E4M3FN to f32
  %5 = arith.extf %2 : f8E4M3FN to f32
  return %3, %4, %5 : f32, f32, f32
}

// CHECK-LABEL: @by_instruction
// CHECK: %[[BYTES:.*]] = sm.narrow_f8 %{{.*}} as "e5m2"
// CHECK: sm.widen_f8 %[[BYTES]] as "e5m2"
func.func @by_instruction(%x: tensor<4xf32>) -> tensor<4xf16> {
  %0 = arith.truncf %x : tensor<4xf32> to tensor<4xf8E5M2>
  %1 = arith.extf %0 : tensor<4xf8E5M2> to tensor<4xf16>
  return %1 : tensor<4xf16>
}

// CHECK-LABEL: @product
// CHECK-SAME: tensor<16x16xi8>
// CHECK: tile.dot {{.*}} as "e5m2" {promotes} : tensor<16x16xi8>, tensor<16x16xi8>
func.func @product(%a: tensor<16x16xf8E5M2>, %acc: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %dot = tile.dot %a, %a, %acc : tensor<16x16xf8E5M2>, tensor<16x16xf8E5M2> -> tensor<16x16xf32>
  return %dot : tensor<16x16xf32>
}

// CHECK-LABEL: @precise_product
// CHECK-SAME: tensor<16x16xi8>
// CHECK: tile.dot {{.*}} : tensor<16x16xf16>, tensor<16x16xf16>
func.func @precise_product(%a: tensor<16x16xf8E5M2>, %acc: tensor<16x16xf32>) -> tensor<16x16xf32>
    attributes {tile.precise} {
  %dot = tile.dot %a, %a, %acc : tensor<16x16xf8E5M2>, tensor<16x16xf8E5M2> -> tensor<16x16xf32>
  return %dot : tensor<16x16xf32>
}

// CHECK-LABEL: @wider_floats
// CHECK-NEXT: arith.truncf %{{.*}} : f32 to bf16
func.func @wider_floats(%x: f32) -> bf16 {
  %y = arith.truncf %x : f32 to bf16
  return %y : bf16
}
