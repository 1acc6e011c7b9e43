"""All that a batch of programs must reach."""

import textwrap

import accesses
import debugging
import func
import func_chains
import func_effects
import func_formulas
import func_library
import func_ranges
import func_views
import generate
import gradient_effects
import gradient_func
import gradient_generate
import gradient_math
import gradient_moves
import gradient_products
import operations
import products
import program
import ragged_func
import ragged_generate
import respell_attention
import respell_matmul

KERNELS = {
    "hint": ["warps", "stages", "cluster"],
    "layout": program.LAYOUTS,
    "alias": program.ALIASES,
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
FUNCS = {group: KERNELS[group] for group in ["layout", "mask", "arithmetic", "selection", "reduction", "scan"]} | {
    "alias": ["same view"],
    "sizes": func.SIZES,
    "read": func.READS,
    "output": func.OUTPUTS,
    "broadcast": func_views.BROADCASTS,
    "shape": func_views.SHAPES,
    "slice": func_views.SLICES,
    "gather": func_views.GATHERS,
    "guard": func_views.GUARDS,
    "product": func_formulas.PRODUCTS,
    "operand": [*products.OPERANDS, "itself"],
    "around a product": func_formulas.SURROUNDINGS,
    "scores": [*func_formulas.SCORES],
    "visible": func_formulas.VISIBLE,
    "hidden as": [*func_formulas.HIDING],
    "hidden values": ["huge"],
    "weights": [*func_formulas.WEIGHTS],
    "use of weights": func_formulas.USES,
    "statistic": [*func_formulas.APPROXIMATE, *func_formulas.EXACT],
    "link": func_chains.LINKS,
    "signature": func_library.SIGNATURES,
    "move": func_library.MOVES,
    "packed": func_library.PACKED,
    "contraction": [*func_library.CONTRACTIONS],
    "window": func_library.WINDOWS,
    "smooth": [*func_library.SMOOTH],
    "magnitude": [*func_ranges.MAGNITUDES],
    "divisor": func_ranges.DIVISORS,
    "rounded": [*func_ranges.ROUNDED],
    "around a maximum": [*func_ranges.AROUND_A_MAXIMUM],
    "target": func_effects.TARGETS,
    "write": func_effects.WRITES,
    "call": [*func_effects.CALLEES],
}
RESPELLED = respell_attention.Attention.RESPELLINGS | {
    "looped": ["matmul", "attention", "causal attention"],
    "prologue": respell_matmul.PROLOGUES,
    "epilogue": respell_matmul.EPILOGUES,
}
STEPS = {"step": [step.__name__ for step in gradient_generate.STEPS], "sizes": func.SIZES}
GRADIENTS = STEPS | {
    "unary": [*gradient_math.UNARY, *gradient_math.UNARY_KINKS],
    "binary": [*gradient_math.BINARY, *gradient_math.BINARY_KINKS],
    "reduction": [*gradient_math.REDUCTIONS, *gradient_math.REDUCTION_KINKS],
    "scan": [*gradient_math.SCANS],
    "order": gradient_math.ORDERS,
    "shape": gradient_moves.SHAPES,
    "slice": gradient_moves.SLICES,
    "index": gradient_moves.INDICES,
    "gather": gradient_moves.GATHERS,
    "product": gradient_products.PRODUCTS,
    "visible": [*gradient_products.VISIBLE],
    "weights": [*gradient_products.WEIGHTS],
    "window": gradient_products.WINDOWS,
    "write": gradient_effects.WRITES,
    "rule": [*gradient_effects.RULES],
    "checked": ["first derivative", "second derivative", "pair", "wrt"],
}
FUSED_GRADIENTS = STEPS | {
    "types": [*gradient_func.TYPES],
    "checked": [*GRADIENTS["checked"], "same bits"],
}
RAGGED = {
    "step": [step.__name__ for step in ragged_generate.STEPS],
    "lengths": ragged_func.LENGTHS,
    "bounds": ragged_func.BOUNDS,
    "read": ragged_func.READS,
    "write": ragged_func.WRITES,
    "mask": [*ragged_generate.MASKS],
    "checked": GRADIENTS["checked"],
}
FETCHES = {"sm_90a": ["TMA"], "sm_80": ["cp.async"]}
# Each lowering path leaves an op of its own in the `scheduled` stage.
COMMON = """scf.for scf.if scf.while tile.load tile.store tile.atomic tile.reduce tile.below tile.scaled_exp
    sm.write sm.read sm.gather sm.copy sm.barrier sm.convert sm.partial_reduce sm.mma sm.fma_product
    sm.channel sm.receive""".split()
PATHS = {
    "sm_90a": [*COMMON, "sm.wgmma", "sm.wait", "sm.release", "sm.roles", "sm.store_staging", "sm.send"],
    "sm_80": [*COMMON, "sm.commit_copies", "sm.await_copies"],
}
COUNTERS = ["shared_accesses", "tensor_core_flops", "atomics", "barriers"]


def wanted_by(options):
    if "ragged" in options.kind:
        return RAGGED
    if options.kind == "func":
        return FUNCS
    if options.kind == "gradient":
        return GRADIENTS
    if options.kind == "fused-gradient":
        return FUSED_GRADIENTS | {arch: ["deterministic", "free"] for arch in options.arch}
    if options.kind == "respelled":
        wanted = RESPELLED | {arch: FETCHES[arch] for arch in options.arch}
        if options.device == "sim":
            wanted["simulator"] = ["async_load_bytes"]
        return wanted
    wanted = KERNELS | {arch: PATHS[arch] for arch in options.arch}
    if options.device == "sim":
        wanted["simulator"] = COUNTERS + ["bulk_copies"] * ("sm_90a" in options.arch)
    return wanted


def report(counts, wanted):
    """Prints how many programs reached each thing, and returns those that none did."""
    for group, names in wanted.items():
        text = ", ".join(f"{name} {counts[group, name]}" for name in names)
        if group == "conversion":
            text = f"{len(names)} pairs of types, the rarest {min(counts[group, name] for name in names)}"
        print(textwrap.fill(f"{group}: {text}", 120, subsequent_indent="    "))
    return [f"{group} {name}" for group, names in wanted.items() for name in names if not counts[group, name]]
