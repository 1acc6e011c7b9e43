// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @directive(%i: i64) {
  // expected-error @below {{has a directive other than %%, %lld, %llu and %.Ng}}
  tile.print "%n", %i : i64
  return
}

// -----

func.func @type(%i: i64) {
  // expected-error @below {{needs one value of the right type for each directive}}
  tile.print "%.9g", %i : i64
  return
}

// -----

func.func @null() {
  // expected-error @below {{cannot print a null character}}
  tile.print "a\00"
  return
}

// -----

func.func @many(%i: i64) {
  // expected-error @below {{takes at most 32 values}}
  tile.print "", %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i : i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64
  return
}
