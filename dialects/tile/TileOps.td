//===- TileOps.td - Every op of the tile dialect --------------------------===//
include "dialects/tile/DebugOps.td"
include "dialects/tile/DerivedOps.td"
include "dialects/tile/FuncOps.td"
include "dialects/tile/GradientOps.td"
include "dialects/tile/GridOps.td"
include "dialects/tile/MathOps.td"
include "dialects/tile/MemoryOps.td"
include "dialects/tile/ShapeOps.td"
