"""A func to differentiate whose body is a `parallel` loop: its ragged extents, and how values enter and leave a round.

The usual steps fill the loop. They take a ragged extent for its longest length.
"""

import re
from dataclasses import dataclass

import numpy as np
from func import Extent, derived, replaced
from func_views import element
from gradient_func import GradientFunc, listed
from program import Value

LENGTHS = ["even", "uneven", "one long", "some empty", "all empty"]
BOUNDS = ["starts", "ends", "scattered", "prefix"]
READS = ["slice", "shared", "routed", "paged", "computed"]
WRITES = ["slice", "row", "by position", "atomic_add", "read back"]


class MaybeEmpty(Extent):
    """Steps that need an element keep away from it."""

    def __bool__(self):
        return False


@dataclass
class Span:
    """The part of an axis that each round takes."""

    axis: Extent
    text: str
    lows: np.ndarray
    lengths: np.ndarray
    is_packed: bool  # Otherwise every round starts at 0.

    def of(self, round):
        return slice(self.lows[round], self.lows[round] + self.lengths[round])


def is_ragged(extent):
    return bool(re.search(r"\b[RS]\b", str(extent)))


class RaggedFunc(GradientFunc):
    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.rounds = Extent(self.random.choice([1, 2, 3, 3, 5, 5, 9, 140]), "E")
        self.limit = max(4 * self.limit // self.rounds, 64)
        self.page, self.spans, self.stored = self.random.choice([4, 16, 16, 64]), {}, {}
        self.dimensions = [*self.dimensions, self.rounds]
        self.refusals = []  # The errors that the manual allows this func to get.
        self.say("for b in parallel(E):")
        self.depth, self.outer = 1, self.extents
        for names in ["RP", "SQ"][: self.random.choice([1, 1, 2])]:
            self.add_span(*names)
        self.extents = [*self.outer, *list(self.spans) * 4]

    def before(self, text):
        """Names a value that is made before the loop."""
        name = self.name("s")
        self.lines.insert(0, f"    {name} = {text}")
        return name

    def integers(self, values, shape):
        argument = super().tensor("i32", shape)
        self.fixed[argument.name] = np.asarray(values)
        return argument

    def draw_lengths(self):
        how, most = self.choose("lengths", [*LENGTHS, *LENGTHS[1:4]]), self.random.choice([5, 20, 70, 150, 300])
        most = max(min(most, self.limit // 8), 2)
        lengths = self.numbers.integers(1, (4 if how == "one long" else most) + 1, self.rounds)
        lengths[self.random.randrange(self.rounds)] = most
        kept = {"some empty": self.numbers.random(self.rounds) < 0.6, "all empty": 0}.get(how, 1)
        return np.full(self.rounds, most) if how == "even" else lengths * kept

    def add_span(self, name, total):
        how, lengths, rounds = self.choose("bounds", [*BOUNDS, "prefix"]), self.draw_lengths(), self.rounds
        order, gaps = np.arange(rounds), np.zeros(rounds, int)
        if how == "scattered":
            order, gaps = self.numbers.permutation(rounds), self.numbers.integers(0, 4, rounds)
        highs = np.cumsum((lengths + gaps)[order])[np.argsort(order)]
        lows, axis = highs - lengths, Extent(highs.max() + self.random.choice([0, 0, 5]), total)
        # Bounds that leave their axis, or are out of order, are clamped.
        given = np.where(highs == axis, highs + self.random.choice([0, 7]), highs)
        if how == "prefix":
            pages = Extent(-(-lengths.max() // self.page) + self.random.randint(not lengths.any(), 2), total)
            lows, axis = 0 * lows, derived(f"{pages} * {self.page}", pages * self.page)
            self.integers(np.zeros(pages), [pages])
            given = np.where(lengths == axis, lengths + 7, np.where(lengths == 0, -3, lengths))
            text = f":{self.integers(given, [rounds])}[b]"
        elif how == "starts":
            starts = self.integers([self.random.choice([0, -2]), *given], [derived("E + 1", rounds + 1)])
            text = f"{starts}[b]:{starts}[b + 1]"
        elif how == "ends":
            ends = self.integers(given, [rounds])
            text = f"{ends}[b - 1]:{ends}[b]"
        else:
            text = f"{self.integers(lows, [rounds])}[b]:{self.integers(np.where(lengths, given, 0), [rounds])}[b]"
        self.say(f"{name} = {self.integers(np.zeros(axis), [axis])}[{text}].shape[0]")
        extent = (Extent if lengths.all() else MaybeEmpty)(max(lengths.max(), 1), name)
        self.spans[extent] = Span(axis, text, lows, lengths, how != "prefix")

    def whole(self, shape, has_rounds):
        """The shape of a tensor that holds a value of `shape` for each round, and the subscript of this round's."""
        extents, subscripts = [self.rounds] * has_rounds, ["b"] * has_rounds
        for extent in shape:
            span = self.spans.get(extent)
            extents.append(span.axis if span else max(int(extent), 0) if is_ragged(extent) else extent)
            subscripts.append(span.text if span else ":")
        return extents, listed(subscripts) or "..."

    def is_apart(self, shape):
        return any(self.spans[extent].is_packed for extent in shape if extent in self.spans)

    def uneven(self, shape):
        """The axes whose extents are ragged, but are not those of slices."""
        return [axis for axis, extent in enumerate(shape) if is_ragged(extent) and extent not in self.spans]

    def tensor(self, kind, shape):
        if not self.depth:
            return super().tensor(kind, shape)
        sliced = [axis for axis, extent in enumerate(shape) if extent in self.spans]
        if len(sliced) == 1 and not self.uneven(shape) and kind == "T" and self.chance(0.35):
            return self.gathered(shape, *sliced)
        has_rounds = not self.is_apart(shape) and self.choose("read", ["slice", "slice", "shared"]) == "slice"
        extents, subscript = self.whole(shape, has_rounds)
        argument = text = super().tensor(kind, extents)
        if kind == "T" and self.chance(0.15):
            self.reached.add(("read", "computed"))
            text = self.before(f"T(sin({argument}))")
        elif kind == "T":
            unread = self.unread[argument.name] = np.ones(tuple(map(int, extents)), bool)
            for b in range(self.rounds):
                parts = [self.spans[each].of(b) if each in self.spans else slice(None) for each in shape]
                unread[(*[b] * has_rounds, *parts)] = False
        text = f"{text}[{subscript}]" if extents else text
        for axis in self.uneven(shape):
            text = element(self.named(text), axis, f"arange({shape[axis]})")
        return Value(self.named(text), kind, tuple(shape))

    def gathered(self, shape, axis):
        """Rows that an index picks, or that lie on pages. No index beyond a round's length is valid."""
        span, rest = self.spans[shape[axis]], replaced(shape, axis)
        self.reached.add(("read", "routed" if span.is_packed else "paged"))
        if span.is_packed:
            count, places = self.random.choice([1, 7, 40]), np.full(span.axis, -1)
            for b in range(self.rounds):
                places[span.of(b)] = self.numbers.integers(count, size=span.lengths[b])
            argument = super().tensor("T", [count, *rest])
            text = f"{argument}[{self.integers(places, [span.axis])}[{span.text}], ...]"
            unread = ~np.isin(np.arange(count), places)
        else:
            pages = Extent(span.axis // self.page, span.axis.text[1])
            is_read = np.arange(span.axis).reshape(pages, -1) < span.lengths[:, None, None]
            places = self.numbers.permutation(self.rounds * pages).reshape(self.rounds, pages)
            argument = super().tensor("T", [self.rounds * pages, self.page, *rest])
            table = self.integers(np.where(is_read[..., 0], places, -1), [self.rounds, pages])
            text = f"reshape({argument}[{table}[b], ...], {[span.axis, *rest]})[{span.text}, ...]"
            unread = ~is_read.reshape(-1, self.page)[np.argsort(places, axis=None)]
        self.unread[argument.name] = unread
        order = [*range(1, axis + 1), 0, *range(axis + 1, len(shape))]
        return Value(self.named(f"permute({text}, {order})" if axis else text), "T", tuple(shape))

    def input(self, shape):
        if not self.depth:
            return super().input(shape)
        self.scope.append(self.tensor("T", shape))
        self.copies.add(self.scope[-1].text)
        return self.scope[-1]

    def indices(self, shape, extent, distinct=False):
        if not self.depth:
            return super().indices(shape, extent, distinct)
        value = self.tensor("i32", shape)
        self.ranges[self.arguments[-1].name] = int(extent), False
        return f"({value} % {extent})" if is_ragged(extent) else value

    def value(self, text, shape, copies=(), meaning=None):
        uneven = self.uneven(shape)
        shape = [MaybeEmpty(e, e.text) if axis in uneven else e for axis, e in enumerate(shape)]
        return super().value(text, shape, copies, meaning)

    def store(self, value, is_last=True):
        """Stores a round's value into a temporary, and gives that with the subscript."""
        self.unused.discard(value.text)
        while self.uneven(value.shape)[1:]:
            axis = self.uneven(value.shape)[0]
            value = Value(f"sum({value}, {axis}) / 4", "W", replaced(value.shape, axis))
        uneven, is_apart = self.uneven(value.shape), self.is_apart(value.shape)
        adds = is_last and self.chance(0.25)
        how = "atomic_add" if adds else "by position" if uneven else "slice" if is_apart else "row"
        self.reached.add(("write", how))
        extents, subscript = self.whole(value.shape, not is_apart and not adds)
        for axis in uneven:
            place = axis + len(extents) - len(value.shape)
            subscript = listed(replaced(subscript.split(", "), place, f"arange({value.shape[axis]})"))
        name = self.before(f"zeros({extents}, W)")
        self.stored[name] = tuple(extents)
        self.say(f"atomic_add({name}[{subscript}], W({value}) / 4)" if adds else f"{name}[{subscript}] = {value}")
        self.adds_atomically |= adds
        return name, subscript

    def end_loop(self):
        for value in self.scope:
            if value.text in self.unused:
                self.store(value)
        self.depth, self.scope, self.extents = 0, [], self.outer
        for name, shape in self.stored.items():
            self.admit(Value(name, "W", shape))
