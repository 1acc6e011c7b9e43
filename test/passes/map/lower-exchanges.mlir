// RUN: tile-opt %s --sm-lower-exchanges | FileCheck %s

!runs = tensor<256xf32, #sm.layout<register [0:1, 0:2] lane [0:4, 0:8, 0:16, 0:32, 0:64] warp [0:128]>>
!renamed = tensor<256xf32, #sm.layout<register [0:2, 0:1] lane [0:4, 0:8, 0:16, 0:32, 0:64] warp [0:128]>>
!spread = tensor<256xf32, #sm.layout<register [0:64, 0:128] lane [0:1, 0:2, 0:4, 0:8, 0:16] warp [0:32]>>

// CHECK-LABEL: @across_threads
// CHECK-NEXT: %[[BUFFER:.*]] = sm.alloc : !sm.buffer<tensor<256xf32>
// CHECK-NEXT: sm.write %{{.*}}, %[[BUFFER]]
// CHECK-NEXT: sm.read %[[BUFFER]]
func.func @across_threads(%x: !runs) -> !spread {
  %y = sm.convert %x : !runs -> !spread
  return %y : !spread
}

// CHECK-LABEL: @within_a_thread
// CHECK-NEXT: sm.convert
func.func @within_a_thread(%x: !runs) -> !renamed {
  %y = sm.convert %x : !runs -> !renamed
  return %y : !renamed
}

// CHECK-LABEL: @across_warps
// CHECK-NEXT: sm.partial_reduce addf {{.*}} -> tensor<2xf32
// CHECK: %[[PARTS:.*]] = sm.read
// CHECK-NEXT: tile.reduce addf %[[PARTS]]
func.func @across_warps(%x: !runs) -> f32 {
  %sum = tile.reduce addf %x along 0 : !runs -> f32
  return %sum : f32
}

!shuffled = tensor<256xf32, #sm.layout<register [0:4, 0:2] lane [0:1, 0:8, 0:16, 0:32, 0:64] warp [0:128]>>

// CHECK-LABEL: @within_a_warp
// CHECK-NEXT: sm.convert
func.func @within_a_warp(%x: !runs) -> !shuffled {
  %y = sm.convert %x : !runs -> !shuffled
  return %y : !shuffled
}

// One thread takes the ticket, and all must learn it.
// CHECK-LABEL: @ticket
// CHECK-NEXT: %[[OLD:.*]] = tile.atomic
// CHECK: sm.write %[[OLD]]
// CHECK-NEXT: %[[SHARED:.*]] = sm.read
// CHECK-NEXT: return %[[SHARED]]
func.func @ticket(%counter: !tile.view<i32, 0>, %one: i32) -> i32 {
  %old = tile.atomic addi %one, %counter[] : i32, !tile.view<i32, 0>
  return %old : i32
}
