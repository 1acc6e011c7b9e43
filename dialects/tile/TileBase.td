//===- TileBase.td - The tile dialect and its types -----------------------===//
#ifndef TILE_BASE
#define TILE_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::tilec::tile";
  let summary = "What a program means";
  let description = [{
    A kernel is a `func.func` with no results. It takes the user's arguments in order (a
    `!tile.pointer` for each tensor), and then one `i64` for each dimension. Its attribute
    `tile.num_arguments` counts the former, and `tile.grid_rank` gives the axes of its grid.

    A tile is a builtin `tensor` of static shape with at least one axis; a scalar is a plain
    value. Arithmetic is upstream's `arith` and `math`, and control flow is `scf`.

    A `tile.func` is one block of the same ops on whole tensors. An extent that is known only at
    launch is *named*: the type is dynamic on that axis, and its encoding lists every extent, with a
    negative number for each name, as in `tensor<?x128xf32, [array<i64: -1, 128>]>`.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def Tile_PointerType : TypeDef<Tile_Dialect, "Pointer"> {
  let mnemonic = "pointer";
  let summary = "a tensor argument's address and strides";
}

def Tile_ViewType : TypeDef<Tile_Dialect, "View"> {
  let mnemonic = "view";
  let summary = "a tensor in global memory";
  let parameters = (ins "::mlir::Type":$elementType, "unsigned":$rank);
  let assemblyFormat = "`<` $elementType `,` $rank `>`";
}

def Tile_Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat], "scalar">;
class Tile_TileOf<list<Type> elements>
    : RankedTensorOf<elements, [CPred<"::tilec::tile::hasKnownExtents($_self)">],
                     "statically shaped tensor">;
def Tile_Tile : Tile_TileOf<[AnySignlessInteger, AnyFloat]>;
def Tile_Value : AnyTypeOf<[Tile_Scalar, Tile_Tile], "scalar or tile">;
def Tile_Index : AnyTypeOf<[I64, Tile_TileOf<[I64]>], "i64 scalar or tile">;
def Tile_Mask : AnyTypeOf<[I1, Tile_TileOf<[I1]>], "i1 scalar or tile">;

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

#endif
