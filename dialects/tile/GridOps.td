//===- GridOps.td - Where a program stands in its grid --------------------===//
include "dialects/tile/TileBase.td"

class Tile_GridOp<string mnemonic> : Tile_Op<mnemonic, [Pure]> {
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<2>]>:$axis);
  let results = (outs I64:$result);
  let assemblyFormat = "$axis attr-dict";
}

def Tile_ProgramIdOp : Tile_GridOp<"program_id"> {
  let summary = "This program's position along one axis of the grid";
}

def Tile_NumProgramsOp : Tile_GridOp<"num_programs"> {
  let summary = "The grid's extent along one axis";
}
