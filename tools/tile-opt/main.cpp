//===- main.cpp - tile-opt runs single passes on any stage of the IR ------===//
#include "codegen/Backend.h"
#include "codegen/SmToNvvm.h"
#include "gradient/Differentiate.h"
#include "passes/Passes.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  tilec::codegen::registerDialects(registry);
  tilec::registerPasses();
  mlir::registerPass([] { return tilec::codegen::createSmToNvvm(); });
  mlir::registerPass(tilec::gradient::createDifferentiate);
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Tile's passes\n", registry));
}
