//===- SmBase.td - The sm dialect, its layouts and its types --------------===//
#ifndef SM_BASE
#define SM_BASE

include "dialects/sm/SmEnums.td"
include "dialects/tile/TileBase.td"

def Sm_Dialect : Dialect {
  let name = "sm";
  let cppNamespace = "::tilec::sm";
  let summary = "What a multiprocessor does";
  let description = [{
    Tiles gain a layout, as their tensor type's encoding, and the `tile` ops stay. This dialect adds
    shared memory, asynchronous copies and products, and the roles of warps. The kernel's attribute
    `sm.warps` counts the warps that hold tiles, and `sm.arch` names the target, sm_90a by default.
    With `sm.cluster`, those warps are spread over that many blocks, and each has a copy of every
    buffer.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = ["::tilec::tile::TileDialect"];
}

def Sm_LayoutAttr : AttrDef<Sm_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "which thread holds which element; see Layout.h";
  let parameters = (ins AttrParameter<"::tilec::sm::Layout", "", "const ::tilec::sm::Layout &">:$value);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Sm_BufferType : TypeDef<Sm_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "a tile in shared memory";
  let description = [{
    Axis `inner` is contiguous, and the others follow in row-major order. A buffer of several axes may
    have a `swizzle` of 32, 64 or 128 bytes: it is then cut along `inner` into panels that wide,
    stored one after another, and bits 7 and up of each address are XORed into bits 4 and up, within
    the panel's width. TMA writes that form, `wgmma` reads it, and columns have no bank conflicts.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$tile, "int":$inner, "int":$swizzle);
  let assemblyFormat = "`<` $tile `,` `inner` $inner `,` `swizzle` $swizzle `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// A buffer of exactly `shape`, with the widest swizzle that fits it.
    static BufferType swizzled(::llvm::ArrayRef<int64_t> shape, ::mlir::Type element, int inner);
    static BufferType plain(::llvm::ArrayRef<int64_t> shape, ::mlir::Type element);

    ::llvm::ArrayRef<int64_t> getShape() const { return getTile().getShape(); }
    int64_t elementBytes() const;
    int64_t bytes() const { return getTile().getNumElements() * elementBytes(); }
    int64_t alignment() const;
    int64_t panelColumns() const { return getSwizzle() / elementBytes(); }
    int64_t panelBytes() const { 
      return getTile().getNumElements() / getShape()[getInner()] * getSwizzle();
    }
    /// The offset of an element in bytes, before the swizzle's XOR.
    int64_t offsetOf(::llvm::ArrayRef<int64_t> coordinates) const;
  }];
}

def Sm_ChannelType : TypeDef<Sm_Dialect, "Channel"> {
  let mnemonic = "channel";
  let summary = "a ring of buffers";
  let parameters = (ins "BufferType":$buffer);
  let assemblyFormat = "`<` $buffer `>`";
}

def Sm_Place : AnyTypeOf<[Sm_BufferType, Sm_ChannelType], "buffer or channel">;

class Sm_Op<string mnemonic, list<Trait> traits = []> : Op<Sm_Dialect, mnemonic, traits>;

#endif
