"""A looped kernel under construction, and the respellings that any such kernel can take.

A spelling maps some groups to one of their options. The empty spelling is the plain kernel, and every
other one means the same. The groups are independent, so a fault can be reduced by dropping them in turn.
"""

import random
import re

MASKS = ["mask", "mask and other", "mask on both axes", "where", "where on the other axis"]
RESPELLINGS = {
    "loop": ["block numbers", "blocks rounded by hand", "blocks from one", "ends of blocks", "while"],
    "carried": ["offset", "i32 offset", "offset stepped first", "block number", "remainder", "index tile"],
    "indices": ["arange first", "arange hoisted", "slices", "crossed by hand"],
    "width": ["i32 terms", "i32 sums", "i32 program ids"],
    "length": ["i32 argument", "i64 argument", "i32 element", "i64 element", "cast to i32"],
    "first operand": MASKS,
    "second operand": MASKS,
    "result": ["masked"],
    "comparison": ["flipped", "negated", "or equal", "difference"],
    "mask axis": ["added last"],
    "loads": ["named", "hoisted", "hoisted in reverse"],
    "statements": ["shuffled"],
    "invariant load": ["moved"],
    "scale": ["on an operand", "moved"],
    "factor": ["argument", "element", "divisor"],
    "sum": ["written out", "product first"],
    "helper": ["indices", "comparisons", "loads", "body"],
}


def names_in(text):
    return set(re.findall(r"(?<![.\w])[A-Za-z_]\w*", text))


def written_by(statement):
    return names_in(re.split(r" [-+*]?= ", statement)[0])


def must_precede(earlier, later):
    return written_by(earlier) & names_in(later) or names_in(earlier) & written_by(later)


def shuffled(statements, random):
    waiting, result = list(statements), []
    while waiting:
        ready = [s for at, s in enumerate(waiting) if not any(must_precede(each, s) for each in waiting[:at])]
        result.append(random.choice(ready))
        waiting.remove(result[-1])
    return result


def indented(lines):
    return [f"    {line}" for line in lines]


class Writer:
    def __init__(self, seed, spelling):
        self.random, self.spelling, self.reached = random.Random(seed), spelling, set()
        self.arguments = {}  # The type of each, by name.
        self.helpers = {}
        self.head, self.body, self.tail = [], [], []  # Statements before, in and after the loop.
        self.header, self.steps = None, []  # The loop's first line, and the statements that end its body.
        self.loads_at = 0  # The first place in the body where the indices are known.
        self.slices = {}  # The slice that each index tile equals.

    def how(self, group):
        """The group's option, noted as reached; or None for the plain way."""
        if option := self.spelling.get(group):
            self.reached.add((group, option))
        return option

    def call(self, name, parameters, result, *arguments):
        self.helpers[name] = [f"def {name}({parameters}):", f"    return {result}"]
        return f"{name}({', '.join(arguments)})"

    def length(self, dimension):
        how = self.how("length") or ""
        if how.endswith("argument"):
            self.arguments["n"] = how[:3]
        elif how.endswith("element"):
            self.arguments["lengths"] = f"{how[:3]}[1]"
            self.head.append("n = lengths[0]")
        elif how:
            self.head.append(f"n = i32({dimension})")
        return "n" if how else dimension

    def scaled(self, value, factor):
        """`value` times `factor`, a constant that the launch also offers as `scale` and `scales[0]`."""
        how = self.how("factor")
        if how == "argument":
            self.arguments["scale"] = "f32"
        elif how == "element" and "scales" not in self.arguments:
            self.arguments["scales"] = "f32[1]"
            self.head.append("scale = scales[0]")
        return {None: f"{value} * {factor}", "divisor": f"{value} / {1 / factor}"}.get(how, f"{value} * scale")

    def program_id(self, axis):
        return f"i32(program_id({axis}))" if self.how("width") == "i32 program ids" else f"program_id({axis})"

    def indices(self, name, start, size):
        """The statement that names the `size` indices from `start`."""
        how, width, lanes = self.how("indices"), self.how("width"), f"arange({size})"
        if how == "slices":
            self.slices[name] = f"{start}:{start} + {size}"
        if width == "i32 terms":
            start, lanes = f"i32({start})", f"i32({lanes})"
        if how == "arange hoisted":
            self.head.append(f"{name}_lanes = {lanes}")
            lanes = f"{name}_lanes"
        terms = (lanes, start) if how == "arange first" else (start, lanes)
        text = self.call("span", "x, y", "x + y", *terms) if self.how("helper") == "indices" else " + ".join(terms)
        return f"{name} = i32({text})" if width == "i32 sums" else f"{name} = {text}"

    def loop(self, name, stop, size):
        """Opens the loop, in whose body `name` is each block of `size` indices that starts below `stop`."""
        how, carried = self.how("loop"), self.how("carried")
        self.header, start = {
            None: (f"for start in range(0, {stop}, {size}):", "start"),
            "block numbers": (f"for block in range(cdiv({stop}, {size})):", f"block * {size}"),
            "blocks rounded by hand": (f"for block in range(({stop} + {size} - 1) // {size}):", f"{size} * block"),
            "blocks from one": (f"for block in range(1, cdiv({stop}, {size}) + 1):", f"(block - 1) * {size}"),
            "ends of blocks": (f"for end in range({size}, {stop} + {size}, {size}):", f"end - {size}"),
            "while": (f"while start < {stop}:", "start"),
        }[how]
        if how == "while":
            self.head.append("start = 0")
            self.steps.append(f"start += {size}")
        if carried == "index tile":
            self.head.append(self.indices(name, "0", size))
            self.steps.append(f"{name} += {size}")
            self.slices.pop(name, None)
            return
        if carried:
            first, step, start = {
                "offset": ("0", f"at += {size}", "at"),
                "i32 offset": ("i32(0)", f"at += {size}", "at"),
                "offset stepped first": (f"-{size}", f"at = at + {size}", "at"),
                "block number": ("0", "at += 1", f"at * {size}"),
                "remainder": (f"int({stop})", f"at -= {size}", f"{stop} - at"),
            }[carried]
            self.head.append(f"at = {first}")
            (self.body if carried == "offset stepped first" else self.steps).append(step)
        self.body.append(self.indices(name, start, size))
        self.loads_at = len(self.body)

    def less(self, left, right, or_equal=False):
        forms = {
            None: ("{x} < {y}", "{x} <= {y}"),
            "flipped": ("{y} > {x}", "{y} >= {x}"),
            "negated": ("~({x} >= {y})", "~({x} > {y})"),
            "or equal": ("{x} <= {y} - 1", "{x} < {y} + 1"),
            "difference": ("{y} - {x} > 0", "{x} - {y} <= 0"),
        }
        form = forms[self.how("comparison")][or_equal]
        if self.how("helper") == "comparisons":
            return self.call("at_most" if or_equal else "below", "x, y", form.format(x="x", y="y"), left, right)
        return f"({form.format(x=left, y=right)})"

    def inside(self, axes, axis):
        """The mask of one of a block's two `axes`, each of which is its indices and their bound."""
        (indices, bound), spread = axes[axis], ["[:, None]", "[None, :]"][axis]
        if self.how("mask axis"):
            return self.less(indices, bound) + spread
        return self.less(indices + spread, bound)

    def subscripts(self, axes, leading):
        (rows, _), (columns, _) = axes
        if self.how("indices") == "crossed by hand":
            return [*leading, f"{rows}[:, None]", f"{columns}[None, :]"]
        return [
            *leading,
            *(":" if each.startswith("arange") else self.slices.get(each, each) for each in (rows, columns)),
        ]

    def block(self, tensor, axes, leading=()):
        subscripts = self.subscripts(axes, leading)
        if self.how("helper") == "loads" and not any(re.search(r":(?!, None\]|\])", each) for each in subscripts):
            parameters = ", ".join("hij"[-len(subscripts) :])
            return self.call("fetch", f"x, {parameters}", f"x[{parameters}]", tensor, *subscripts)
        return f"{tensor}[{', '.join(subscripts)}]"

    def operand(self, group, tensor, axes, along, leading=()):
        """The block of `tensor` that the loop fetches, moving `along` one of its `axes`."""
        how, order = self.how(group), self.how("loads")
        if not how:
            text = self.block(tensor, axes, leading)
        elif how.startswith("where"):
            mask = self.inside(axes, along if how == "where" else 1 - along)
            text = f"where({mask}, {self.block(tensor, axes, leading)}, 0)"
        else:
            masks = [self.inside(axes, axis) for axis in ((0, 1) if how == "mask on both axes" else (along,))]
            other = ", other=0.0" * (how == "mask and other")
            text = f"load({tensor}[{', '.join(self.subscripts(axes, leading))}], mask={' & '.join(masks)}{other})"
        if not order:
            return text
        self.body.insert(len(self.body) if order == "named" else self.loads_at, f"{tensor}_block = {text}")
        self.loads_at += order == "hoisted"
        return f"{tensor}_block"

    def accumulate(self, product, kept="acc"):
        plain = f"acc += {product}" if kept == "acc" else f"acc = {kept} + {product}"
        apart = [f"term = {product}", f"acc = {kept}", "acc = acc + term"]
        ways = {None: [plain], "written out": apart, "product first": [f"acc = {product} + {kept}"]}
        self.body += [statement for statement in ways[self.how("sum")] if statement != "acc = acc"]

    def store(self, tensor, axes, value, leading=()):
        target = f"{tensor}[{', '.join(self.subscripts(axes, leading))}]"
        if self.how("result"):
            self.tail.append(f"store({target}, {value}, mask={self.inside(axes, 0)} & {self.inside(axes, 1)})")
        else:
            self.tail.append(f"{target} = {value}")

    def outlined(self, body, constants):
        """A call to a helper that does what `body` does."""
        before = set().union(*map(written_by, self.head))
        dimensions = {name for name in names_in(" ".join(self.arguments.values())) if name.isupper()}
        known = before | dimensions | {*self.arguments, *constants, "start", "block", "end"}
        taken = ", ".join(sorted(known & names_in(" ".join(body))))
        given = ", ".join(sorted(before & set().union(*map(written_by, body))))
        self.helpers["step"] = [f"def step({taken}):", *indented([*body, f"return {given}"])]
        return [f"{given} = step({taken})"]

    def source(self, grid, constants):
        head, body = self.head, self.body + self.steps
        if self.how("statements"):
            head, body = shuffled(head, self.random), shuffled(body, self.random)
        if self.how("helper") == "body":
            body = self.outlined(body, constants)
        lines = [line for helper in self.helpers.values() for line in [*helper, ""]]
        lines += [
            f"@grid({grid})",
            f"kernel random[{', '.join(f'{name} = {value}' for name, value in constants.items())}](",
            f"    {', '.join(f'{name}: {kind}' for name, kind in self.arguments.items())},",
            "):",
            *indented([*head, self.header, *indented(body), *self.tail]),
        ]
        return "\n".join([*lines, ""])
