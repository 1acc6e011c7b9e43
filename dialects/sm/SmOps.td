//===- SmOps.td - Every op of the sm dialect ------------------------------===//
include "dialects/sm/BufferOps.td"
include "dialects/sm/ChannelOps.td"
include "dialects/sm/CopyOps.td"
include "dialects/sm/RegisterOps.td"
