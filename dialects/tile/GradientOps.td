//===- GradientOps.td - Ops that ask for gradients, and steer them --------===//
include "dialects/tile/TileBase.td"

def Tile_GradOp : Tile_Op<"grad", [MemoryEffects<[MemRead]>, AttrSizedOperandSegments,
                                   HasParent<"FuncOp">]> {
  let summary = "The gradient, by each input, of the sum of `outputs` times `seeds`";
  let description = [{
    An input that is a load of all of a view stands for those elements, whatever reads them. Its
    result has its shape, in at least `f32`. Each seed has its output's shape, and is held fixed.
    With `since`, what comes before that value's op is constant. `tile-differentiate` replaces this op.
  }];
  let arguments = (ins Variadic<Tile_Value>:$outputs, Variadic<Tile_Value>:$seeds,
                       Variadic<Tile_Value>:$inputs, Optional<I1>:$since);
  let results = (outs Variadic<Tile_Value>:$results);
  let assemblyFormat = [{
    `(` $outputs `)` `times` `(` $seeds `)` `by` $inputs (`since` $since^)? attr-dict
    `:` `(` type($outputs) `)` `,` `(` type($seeds) `)` `,` type($inputs) `->` type($results)
  }];
  let hasVerifier = 1;
}

def Tile_RedirectOp : Tile_Op<"redirect", [Pure, AttrSizedOperandSegments]> {
  let summary = "Gives `values`, but sends their gradients to `arguments`";
  let description = [{
    With no arguments, it is `detach`. A `rule` numbers a `@gradient` rule that the frontend holds.
    Without one, each argument has the shape of a value, and takes its gradient as it is.
    `tile-differentiate` removes this op.
  }];
  let arguments = (ins Variadic<Tile_Value>:$values, Variadic<Tile_Value>:$arguments,
                       OptionalAttr<I32Attr>:$rule);
  let results = (outs Variadic<Tile_Value>:$results);
  let builders = [OpBuilder<(ins "::mlir::Value":$value, "::mlir::ValueRange":$arguments), [{
    build($_builder, $_state, value.getType(), value, arguments, nullptr);
  }]>];
  let assemblyFormat = [{
    $values (`to` $arguments^ `:` type($arguments))? (`by` $rule^)? attr-dict
    `:` type($values) `->` type($results)
  }];
  let hasVerifier = 1;
}

def Tile_ScatterOp : Tile_Op<"scatter", [Pure]> {
  let summary = "Adds each of `values` to an element of a tile of zeros";
  let description = [{
    It is the gradient of `tile.gather`. There is one index for each axis of the result: a scalar,
    or a tile of the shape of `values`. A value whose index is outside the result is dropped.
  }];
  let arguments = (ins Tile_Value:$values, Variadic<Tile_Index>:$indices);
  let results = (outs Tile_TileOf<[F32, F64]>:$result);
  let assemblyFormat = [{
    $values `[` $indices `]` attr-dict `:` type($values) `[` type($indices) `]` `->` type($result)
  }];
  let hasVerifier = 1;
}
