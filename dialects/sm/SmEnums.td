//===- SmEnums.td - Apart, since TableGen writes every enum that it sees --===//
include "mlir/IR/EnumAttr.td"

def Sm_Engine : I32EnumAttr<"Engine", "who moves the bytes of a copy", [
    I32EnumAttrCase<"Threads", 0, "threads">, I32EnumAttrCase<"Tma", 1, "tma">,
    I32EnumAttrCase<"Movers", 2, "movers">, I32EnumAttrCase<"Pipeline", 3, "pipeline">]> {
  let cppNamespace = "::tilec::sm";
}
