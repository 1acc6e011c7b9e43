"""Checks a func's gradients: on the interpreter against finite differences, and on a device against the interpreter."""

import os
from dataclasses import replace

import numpy as np
from compare import LAST_SCHEDULE, Fault, libtile
from gradient_func import TYPES
from gradient_generate import differentiable
from gradient_launch import call, sample, widened

ORDERS = ["result", "first derivative", "second derivative"]
STEPS = [1e-5, 1e-6, 1e-7]  # Of a finite difference. A smaller one crosses fewer kinks, and rounds more.
POINTS = 3  # How many points may lie on a kink before that is a fault.
AGREEMENT = 1e-6  # Of a finite difference, relative to the size of its terms.
# The error that is allowed in a gradient of size 1, by the narrowest type on its way.
ROUNDING = {"f64": 1e-10, "f32": 1e-4, "f16": 2.0**-9, "bf16": 2.0**-6}


class Kink(Fault):
    pass


def largest(values):
    return np.abs(values).max(initial=0)


def inner(left, right):
    """The terms of the inner product of two lists of arrays."""
    return np.concatenate([(a.values * b.values).ravel() for a, b in zip(left, right, strict=True)])


def check_slope(what, terms, objective):
    """`terms` must add up to the derivative at 0 of the sum of `objective`."""
    slope, centre = terms.sum(), objective(0)
    if not np.isfinite(centre).all():
        raise Fault(f"{what}: what it differentiates is not finite")
    for step in STEPS:
        above, below = ((objective(sign * step) - centre).sum() / (sign * step) for sign in (1, -1))
        allowed = AGREEMENT * np.linalg.norm(terms) + 2e-14 * (np.linalg.norm(centre) + 1) / step
        if (error := abs((above + below) / 2 - slope)) <= allowed < np.inf:
            return
    # Across a kink, the central difference is off by half of what the one-sided ones differ by.
    raise (Kink if abs(above - below) > error else Fault)(
        f"{what} has the slope {slope}, and the differences on each side are {below} and {above}"
    )


def check_close(what, variables, found, expected, allowed):
    for variable, result, wanted, most in zip(variables, found, expected, allowed, strict=True):
        if result.values.shape != wanted.values.shape:
            raise Fault(f"{what} of {variable} has the shape {result.values.shape}, not {wanted.values.shape}")
        if (wrong := ~(abs(result.values - wanted.values) <= most)).any():
            at = tuple(map(int, np.argwhere(wrong)[0]))
            count = f"{wrong.sum()} of {wrong.size} elements in {what} of {variable} are more than {most:.2g} off"
            raise Fault(f"{count}: {list(at)} is {result.values[at]}, not {wanted.values[at]}")


class GradientComparer:
    def __init__(self, options):
        self.options, self.library = options, libtile.Library(options.build)
        self.interpreter = libtile.Device(self.library, "interp")

    def open(self, source, name="random", schedule=0, **options):
        hints = {"schedule": schedule} if schedule else {}
        return libtile.Entry(self.library, source, {}, hints, name=name, quiet=True, **options)

    def draw(self, program, types, random):
        """The arguments, seeds and directions."""
        return [sample(program, each, types, random) for each in (program.arguments, program.seeds, program.directions)]

    def check_pair(self, program, types, device, given, expected, allowed, **options):
        """Checks the two passes, for all of the variables or some, against the gradients from one func."""
        (arguments, seeds, _), places = given, range(len(program.variables))
        if program.chance(0.4):
            places = sorted(program.random.sample(places, program.random.randint(1, len(places))))
            options["wrt"] = [f"random.{program.variables[place]}" for place in places]
            program.reached.add(("checked", "wrt"))
        source = program.source(types, 0)
        forward, backward = (self.open(source, f"random_{each}", grad=1, **options) for each in ("forward", "backward"))
        kept = call(forward, device, program.n, arguments)
        found = call(backward, device, program.n, arguments + kept + seeds)
        results = call(self.open(source), self.interpreter, program.n, arguments)
        bounds = [4 * ROUNDING[TYPES[types][1]] * (largest(each.values) + 1) for each in results]
        check_close("the forward pass", program.results, kept[: len(results)], results, bounds)
        variables, expected, allowed = ([each[p] for p in places] for each in (program.variables, expected, allowed))
        check_close(f"the backward pass{' with --wrt' * ('wrt' in options)}", variables, found, expected, allowed)
        program.reached.add(("checked", "pair"))


class DifferenceComparer(GradientComparer):
    def __call__(self, seed, _arch):
        """What the seed's func reached, with every float an `f64`. Raises if it finds a fault."""
        program, random = differentiable(seed, self.options.kind), np.random.default_rng(seed)
        given, found = self.check_order(program, 1, random)
        allowed = [ROUNDING["f64"] * (largest(each.values) + 1) for each in found]
        self.check_pair(program, "f64", self.interpreter, given, found, allowed)
        if seed % 3 == 0:
            self.check_order(program, 2, random)
        return program.reached

    def check_order(self, program, order, random):
        """Gives the point at which the derivative was checked, and its value there."""
        derivative = self.open(program.source("f64", order))
        primitive = self.open(program.source("f64", order - 1, frozen=True))
        program.reached.add(("checked", ORDERS[order]))
        for _ in range(POINTS - 1):
            try:
                return self.check_point(program, order, derivative, primitive, random)
            except Kink:
                program.reached.add(("seen", "kink"))
        return self.check_point(program, order, derivative, primitive, random)

    def check_point(self, program, order, derivative, primitive, random):
        given = self.draw(program, "f64", random)
        arguments, seeds, weights = given[0], sum(given[1:order], []), given[order]
        found = call(derivative, self.interpreter, program.n, arguments + seeds + weights)
        for variable, gradient in zip(program.variables, found, strict=True):
            place, direction = program.arguments.index(variable), random.standard_normal(gradient.values.shape)

            def objective(step, place=place, direction=direction):
                moved = list(arguments)
                moved[place] = replace(moved[place], values=np.asarray(moved[place].values + step * direction))
                return inner(call(primitive, self.interpreter, program.n, moved + seeds + arguments), weights)

            check_slope(f"the {ORDERS[order]} by {variable}", np.ravel(gradient.values * direction), objective)
        return given, found


class FusedComparer(GradientComparer):
    def __call__(self, seed, arch):
        """What the seed's func reached, in its own types. Raises if it finds a fault."""
        return self.compare(differentiable(seed, self.options.kind), seed, arch)

    def schedules(self, random):
        return [0, *map(int, random.integers(1, LAST_SCHEDULE + 1, self.options.schedules - 1))]

    def compare(self, program, seed, arch):
        random = np.random.default_rng(seed)
        given = self.draw(program, program.types, random)
        options = dict(arch=arch, precise=program.precise, deterministic=seed // 2 % 2 == 1)
        program.reached.add((arch, "deterministic" if options["deterministic"] else "free"))
        schedules = self.schedules(random)
        first = self.expect(program, 1, given)
        checks = [(1, schedule) for schedule in schedules]
        checks += [("pair", program.random.choice(schedules))] * (seed % 3 == 1)
        checks += [(2, program.random.choice(schedules))] * (seed % 5 == 0)
        for order, schedule in checks:
            try:
                if order == "pair":
                    device = self.device(seed)
                    self.check_pair(program, program.types, device, given, *first, schedule=schedule, **options)
                else:
                    wanted = first if order == 1 else self.expect(program, order, given)
                    self.check_order(program, order, seed, given, *wanted, schedule=schedule, **options)
            except (Fault, libtile.TileError) as fault:
                flags = " --deterministic" * options["deterministic"]
                raise Fault(f"{fault}, with --schedule {schedule}{flags}") from None
        return program.reached

    def device(self, seed):
        os.environ["TILE_SIM_SEED"] = str(seed % 7)
        return libtile.Device(self.library, self.options.device)

    def expect(self, program, order, given):
        """The interpreter's derivatives, and the error to allow in each.

        Where terms cancel, rounding is large beside their sum. How large shows in the interpreter's own error.
        """
        arrays, unit = sum(given[: order + 1], []), ROUNDING[TYPES[program.types][1]]
        found = exact = call(self.open(program.source(order=order)), self.interpreter, program.n, arrays)
        if program.types != "f64":
            exact = call(self.open(program.source("f64", order)), self.interpreter, program.n, widened(arrays))
        sizes = [largest(each.values) for each in exact]
        bounds = [16 * unit * (size + 1) for size in sizes]
        names = program.variables if order else program.results
        check_close(f"the interpreter's narrow {ORDERS[order]}", names, found, exact, bounds)
        errors = [largest(narrow.values - wide.values) for narrow, wide in zip(found, exact, strict=True)]
        return found, [4 * error + unit * (size + 0.25) for error, size in zip(errors, sizes, strict=True)]

    def check_order(self, program, order, seed, given, expected, allowed, **options):
        entry, arrays = self.open(program.source(order=order), **options), sum(given[: order + 1], [])
        found = call(entry, self.device(seed), program.n, arrays)
        check_close(f"the {ORDERS[order]}", program.variables, found, expected, allowed)
        program.reached.add(("checked", ORDERS[order]))
        if options["deterministic"] and not options["schedule"] and not program.adds_atomically:
            again = call(entry, self.device(seed + 1), program.n, arrays)
            check_close(f"another run's {ORDERS[order]}", program.variables, again, found, [0] * len(found))
            program.reached.add(("checked", "same bits"))


class RaggedComparer(FusedComparer):
    def compare(self, program, seed, arch):
        """Checks the results too. A loop of several steps may be refused for what its user could store."""
        random = np.random.default_rng(seed)
        given = self.draw(program, program.types, random)
        expected, allowed = self.expect(program, 0, given)
        try:
            for schedule in self.schedules(random):
                entry = self.open(program.source(order=0), schedule=schedule, arch=arch, precise=program.precise)
                found = call(entry, self.device(seed), program.n, given[0])
                check_close(f"the result under --schedule {schedule}", program.results, found, expected, allowed)
            return super().compare(program, seed, arch)
        except (Fault, libtile.TileError) as fault:
            if not any(text in str(fault) for text in program.refusals):
                raise
        return {("seen", "refused")}
