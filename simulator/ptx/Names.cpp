//===- Names.cpp - What the names in a kernel's body stand for ------------===//
#include "simulator/ptx/Names.h"

#include "simulator/machine/Machine.h"

#include <charconv>

namespace tilec::sim {
namespace {

std::uint64_t alignUp(std::uint64_t value, std::uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

/// Takes room for a variable at `end`, in a space that stops at `limit`.
std::uint32_t allocate(std::uint32_t &end, const Variable &variable, std::uint32_t limit) {
  std::uint32_t start = alignUp(end, variable.alignment);
  end = start + variable.bytes;
  if (end > limit)
    malformed(variable.line, text("`", variable.name, "` does not fit in its state space"));
  return start;
}

Special specialNamed(std::string_view name) {
  size_t axis = std::string_view("xyz").find(name.back());
  if (name.size() > 2 && name[name.size() - 2] == '.' && axis < 3)
    name.remove_suffix(1);
#define SPECIAL(spelling, value)                                                                   \
  if (name == (spelling) && (axis < 3 || !name.ends_with('.')))                                    \
  return [=](const Block &block, const Warp &warp, int lane) -> std::uint64_t {                    \
    [[maybe_unused]] const driver::Launch &launch = block.cluster.machine.launch;                  \
    return value;                                                                                  \
  }
  SPECIAL("%tid.", coordinates(warp.index * 32 + lane, launch.block)[axis]);
  SPECIAL("%ntid.", launch.block[axis]);
  SPECIAL("%ctaid.", block.id[axis]);
  SPECIAL("%nctaid.", launch.grid[axis]);
  SPECIAL("%clusterid.", block.id[axis] / launch.cluster[axis]);
  SPECIAL("%nclusterid.", launch.grid[axis] / launch.cluster[axis]);
  SPECIAL("%cluster_ctaid.", block.id[axis] % launch.cluster[axis]);
  SPECIAL("%cluster_nctaid.", launch.cluster[axis]);
  SPECIAL("%cluster_ctarank", block.rank);
  SPECIAL("%cluster_nctarank", volume(launch.cluster));
  SPECIAL("%nsmid", block.cluster.machine.multiprocessors);
  SPECIAL("%laneid", lane);
  SPECIAL("%warpid", warp.index);
  SPECIAL("%lanemask_eq", bit(lane));
  SPECIAL("%lanemask_lt", bit(lane) - 1);
  SPECIAL("%lanemask_le", 2 * bit(lane) - 1);
  SPECIAL("%lanemask_gt", ~(2 * bit(lane) - 1));
  SPECIAL("%lanemask_ge", ~(bit(lane) - 1));
  SPECIAL("%dynamic_smem_size", launch.sharedBytes);
  SPECIAL("WARP_SZ", 32);
#undef SPECIAL
  return nullptr;
}

} // namespace

void Names::bind(std::string_view name, const Operand &operand) {
  scopes.back().names.insert_or_assign(name, operand);
}

void Names::declareRegisters(std::string_view name, int bits, std::optional<std::uint32_t> count) {
  if (count)
    scopes.back().ranges[name] = {*count, bits};
  else
    bind(name, {Operand::Variable, program.addRegister(name), bits});
}

void Names::declareKernelParameter(const Variable &variable) {
  std::uint32_t offset = allocate(program.parameterBytes, variable, 32764);
  program.parameters.push_back({offset, variable.bytes});
  bind(variable.name,
       {.kind = Operand::Fixed, .row = program.constant(offset), .space = Space::Parameter});
}

Operand Names::special(std::string_view name, Special value) {
  program.specials.emplace_back(program.addRegister(name), std::move(value));
  return {Operand::Fixed, program.specials.back().first};
}

Operand Names::place(const Variable &variable) {
  if (variable.space == Space::Shared && variable.unsized) {
    dynamicAlignment = std::max(dynamicAlignment, variable.alignment);
    Operand start = special(variable.name, [](const Block &block, const Warp &, int) {
      return block.cluster.machine.program.dynamicSharedStart;
    });
    start.space = Space::Shared;
    return start;
  }
  std::uint64_t address = 0;
  if (variable.space == Space::Shared) {
    address = allocate(program.dynamicSharedStart, variable, sharedStart + 48 * 1024);
  } else if (variable.space == Space::Global) {
    std::byte *room = program.storage.emplace_back(variable.bytes + variable.alignment).data();
    address = alignUp(reinterpret_cast<std::uint64_t>(room), variable.alignment);
    variable.initial.copy(reinterpret_cast<char *>(address), variable.bytes);
    program.variables.push_back(
        {std::string(variable.name), address, variable.bytes, variable.writable});
  } else {
    address = allocate(program.localBytes, variable, 512 * 1024) +
              (variable.space == Space::Parameter ? callParameters : 0);
  }
  return {.kind = Operand::Fixed, .row = program.constant(address), .space = variable.space};
}

Operand Names::find(const Token &token) {
  std::string_view name = token.text;
  if (name == "_")
    return {Operand::Variable, sink};
  std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  std::uint32_t number = ~0U;
  std::from_chars(name.data() + stem.size(), name.data() + name.size(), number);

  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (auto known = scope->names.find(name); known != scope->names.end())
      return known->second;
    auto range = scope->ranges.find(stem);
    if (range != scope->ranges.end() && number < range->second.count)
      return scope->names[name] = {Operand::Variable, program.addRegister(name),
                                   range->second.bits};
  }
  if (auto variable = module.variables.find(name); variable != module.variables.end())
    return scopes[0].names[name] = place(variable->second);
  if (Special value = specialNamed(name))
    return scopes[0].names[name] = special(name, value);
  malformed(token.line, text("`", name, "` is not declared"));
}

void Names::finish() {
  program.dynamicSharedStart = alignUp(program.dynamicSharedStart, dynamicAlignment);
}

} // namespace tilec::sim
