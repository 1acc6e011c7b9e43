// RUN: tile-opt %s --tile-settle-nests | FileCheck %s

// Sixteen regions deep, the innermost sum folds.
// CHECK-LABEL: func @deep
// CHECK-SAME:  %[[N:[^:]*]]: i64
// CHECK-NOT:   arith.addi
// CHECK:       call @use(%[[N]])
func.func @deep(%n: i64, %a: index, %b: index) {
  scf.for %i0 = %a to %b step %a { scf.for %i1 = %a to %b step %a {
  scf.for %i2 = %a to %b step %a { scf.for %i3 = %a to %b step %a {
  scf.for %i4 = %a to %b step %a { scf.for %i5 = %a to %b step %a {
  scf.for %i6 = %a to %b step %a { scf.for %i7 = %a to %b step %a {
  scf.for %i8 = %a to %b step %a { scf.for %i9 = %a to %b step %a {
  scf.for %i10 = %a to %b step %a { scf.for %i11 = %a to %b step %a {
  scf.for %i12 = %a to %b step %a { scf.for %i13 = %a to %b step %a {
  scf.for %i14 = %a to %b step %a { scf.for %i15 = %a to %b step %a {
    %zero = arith.constant 0 : i64
    %same = arith.addi %n, %zero : i64
    func.call @use(%same) : (i64) -> ()
  }}}}}}}}}}}}}}}}
  return
}

// CHECK-LABEL: func @shallow
// CHECK: arith.addi
func.func @shallow(%n: i64, %a: index, %b: index) {
  scf.for %i = %a to %b step %a {
    %zero = arith.constant 0 : i64
    %same = arith.addi %n, %zero : i64
    func.call @use(%same) : (i64) -> ()
  }
  return
}

func.func private @use(i64)
