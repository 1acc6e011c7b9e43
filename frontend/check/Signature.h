//===- Signature.h - An entry's parameters, arguments and dimensions ------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

void declareSignature(Context &context, const EntryOutline &declared,
                      const manifest::Definitions &definitions);
manifest::Value asSetting(Context &context, const std::string &name, const Value &value);
manifest::Value bindParameter(Context &context, const Parameter &parameter,
                              const manifest::Definitions &definitions);
void fixDimension(Context &context, const std::string &name, const manifest::Value &value);
manifest::Expr launchInteger(Context &context, const Expr &expr, const Value &value,
                             const std::string &what);

} // namespace tilec::frontend
