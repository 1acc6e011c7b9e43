"""All that a batch of programs must reach."""

import textwrap

import accesses
import debugging
import generate
import kernel
import operations
import products

LANGUAGE = {
    "hint": ["warps", "stages", "cluster"],
    "layout": kernel.LAYOUTS,
    "alias": kernel.ALIASES,
    "subscript": accesses.SUBSCRIPTS,
    "tile subscript": accesses.TILE_SUBSCRIPTS,
    "mask": accesses.MASKS,
    "load": accesses.LOADS,
    "store": accesses.STORES,
    "atomic": accesses.ATOMICS + accesses.EXCHANGES,
    "order": accesses.ORDERS,
    "conversion": operations.CONVERSIONS,
    "arithmetic": operations.ARITHMETIC,
    "bitwise": operations.BITWISE,
    "selection": operations.SELECTIONS,
    "unary": operations.UNARY,
    "approximate": [*operations.APPROXIMATE, *operations.APPROXIMATE_ROWS],
    "shape": operations.SHAPES,
    "reduction": operations.REDUCTIONS,
    "scan": operations.SCANS,
    "product": products.PRODUCTS,
    "operand": products.OPERANDS,
    "product loop": products.LOOPS,
    "in a product loop": products.EXTRAS,
    "control flow": generate.FLOW,
    "exit": generate.EXITS,
    "print": debugging.PRINTS,
    "assert": debugging.ASSERTS,
    "seen": ["printed lines", "failed assertion"],
}
# Each lowering path leaves an op of its own in the `scheduled` stage.
COMMON = """scf.for scf.if scf.while tile.load tile.store tile.atomic tile.reduce tile.below tile.scaled_exp
    sm.write sm.read sm.gather sm.copy sm.barrier sm.convert sm.warp_reduce sm.mma sm.fma_product
    sm.channel sm.fill sm.receive""".split()
PATHS = {
    "sm_90a": [*COMMON, "sm.wgmma", "sm.wait", "sm.release", "sm.roles", "sm.outbox", "sm.send"],
    "sm_80": [*COMMON, "sm.commit_copies", "sm.await_copies"],
}
COUNTERS = ["shared_accesses", "tensor_core_flops", "atomics", "barriers"]


def report(counts, arches, device):
    """Prints how many programs reached each thing, and returns those that none did."""
    wanted = LANGUAGE | {arch: PATHS[arch] for arch in arches}
    if device == "sim":
        wanted["simulator"] = COUNTERS + ["bulk_copies"] * ("sm_90a" in arches)
    for group, names in wanted.items():
        text = ", ".join(f"{name} {counts[group, name]}" for name in names)
        if group == "conversion":
            text = f"{len(names)} pairs of types, the rarest {min(counts[group, name] for name in names)}"
        print(textwrap.fill(f"{group}: {text}", 120, subsequent_indent="    "))
    return [f"{group} {name}" for group, names in wanted.items() for name in names if not counts[group, name]]
