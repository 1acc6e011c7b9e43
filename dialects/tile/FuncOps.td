//===- FuncOps.td - Ops that only a `func` has ----------------------------===//
include "dialects/tile/TileBase.td"
include "mlir/IR/SymbolInterfaces.td"

def Tile_ExprAttr : AttrDef<Tile_Dialect, "Expr"> {
  let mnemonic = "expr";
  let summary = "a number that the launcher computes from a call's arguments";
  let description = [{
    A `manifest::Expr`, such as `#tile.expr<cdiv(dimension(0), 128)>`. `leaf` is a constant's value,
    the place of a dimension or an argument in the signature, or the name of a cast's type.
  }];
  let parameters = (ins "::tilec::manifest::Op":$op, "::mlir::Attribute":$leaf,
                        ArrayRefParameter<"ExprAttr">:$operands);
  let hasCustomAssemblyFormat = 1;
}

def Tile_FuncOp : Tile_Op<"func", [Symbol, IsolatedFromAbove, SingleBlock, NoTerminator,
                                   HasParent<"::mlir::ModuleOp">]> {
  let summary = "A formula on whole tensors";
  let description = [{
    The block reads and writes memory in order, as one program would. Its ops are those of a kernel,
    on tensors whose extents may be named. The funcs that it calls have been inlined.

    The attributes are structs of `manifest/`, written as Records.h describes. Their expressions are
    over `signature`, and their tensors are numbered: first its arguments, and then `temporaries`.

    - `inputs` says what each argument of the block is: a view for a pointer, and an expression for
      a scalar.
    - The named extent `-1 - i` is `extents[i]`, or 0 if that is negative. Equal polynomials are one
      extent.
    - `hints` are for the kernels that are derived from it.
    - If it is `unordered`, its kernels may add floats atomically.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, DictionaryAttr:$signature,
                       OptionalAttr<DictionaryAttr>:$hints, OptionalAttr<ArrayAttr>:$extents,
                       OptionalAttr<ArrayAttr>:$temporaries, OptionalAttr<ArrayAttr>:$inputs,
                       UnitAttr:$unordered);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $sym_name `signature` $signature (`hints` $hints^)? (`\n` ` ` ` ` `extents` $extents^)?
    (`\n` ` ` ` ` `temporaries` $temporaries^)? (`\n` ` ` ` ` `inputs` $inputs^)?
    attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
}

def Tile_KernelOp : Tile_Op<"kernel", [Symbol, SymbolTable, IsolatedFromAbove, SingleBlock,
                                       NoTerminator, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A kernel that a func launches";
  let description = [{
    It holds the kernel's `func.func`, which keeps the name that it has in the source. Each set of
    parameters that the kernel is launched with has an op, and so a symbol, of its own.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, DictionaryAttr:$signature,
                       OptionalAttr<DictionaryAttr>:$hints);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $sym_name `signature` $signature (`hints` $hints^)? attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
}

def Tile_LaunchOp : Tile_Op<"launch", [MemoryEffects<[MemRead, MemWrite]>, HasParent<"FuncOp">]> {
  let summary = "Runs a kernel to its end";
  let description = [{
    `passed` has an item for each argument in the signature of the `tile.kernel`: a view, an
    expression, or `unit` for a tensor that is left out. `line` is for the launcher's messages.

    The frontend passes a read-only tensor as the whole of a temporary that one `tile.store` has just
    filled, and that nothing else uses; planning drops needless copies. But one that is the very same
    view as a written one is passed as it is, and so is a view of a read-only argument.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, I32Attr:$line, ArrayAttr:$passed);
  let assemblyFormat = "$kernel `line` $line $passed attr-dict";
  let hasVerifier = 1;
}

def Tile_ParallelOp : Tile_Op<"parallel", [SingleBlock, NoTerminator]> {
  let summary = "Runs its block once for each round, in any order";
  let description = [{
    `rounds` is an extent, which may be named, and the block's argument counts up to it. No round
    may touch an element that another writes, other than by atomics. These loops do not nest.
  }];
  let arguments = (ins I64Attr:$rounds);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$rounds attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
}

def Tile_RaggedOp : Tile_Op<"ragged", [HasParent<"ParallelOp">]> {
  let summary = "Gives a named extent its length in this round";
  let description = [{
    What the func's `extents` hold for `extent` is then only a bound, and `length` is between 0
    and that. If it is `shared`, the rounds are likely to have no more than that between them.
  }];
  let arguments = (ins I64Attr:$extent, I64:$length, UnitAttr:$shared);
  let assemblyFormat = "$extent `=` $length (`shared` $shared^)? attr-dict";
}

def Tile_ScanOp : Tile_Op<"scan", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "Combines each element with all those before it along one axis";
  let description = [{
    The sources have one shape, and the results have their types. `combine` is associative. It
    takes a scalar of each source for the earlier elements and then one of each for the later ones,
    and holds only constants and elementwise ops. With `reverse`, the last element is the earliest.
  }];
  let arguments = (ins Variadic<Tile_Tile>:$sources, I32Attr:$axis, UnitAttr:$reverse);
  let results = (outs Variadic<Tile_Tile>:$results);
  let regions = (region SizedRegion<1>:$combine);
  let assemblyFormat = [{
    $sources `along` $axis (`reverse` $reverse^)? attr-dict `:` type($sources) `->` type($results)
    $combine
  }];
  let hasRegionVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator, HasParent<"ScanOp">]> {
  let summary = "Ends a scan's `combine` with one scalar for each source";
  let arguments = (ins Variadic<Tile_Scalar>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}
