"""A random attention with an online softmax, causal or not: how to write it, and what it gives."""

import math

import elements
import numpy as np
import respell_writer

LOG2_E = math.log2(math.e)


class Attention:
    RESPELLINGS = respell_writer.RESPELLINGS | {
        "exponential": ["exp2 of scaled scores", "exp2 of each difference"],
        "hiding": ["arms swapped", "a where for each bound", "added", "finite"],
    }
    OPERANDS = ["k", "v"]

    def __init__(self, random):
        self.type, self.causal = random.choice(["bf16", "f16"]), random.random() < 0.5
        self.blocks = {
            "D": random.choice([32, 64, 64, 128]),
            "BM": random.choice([32, 64, 64, 128, 128]),
            "BN": random.choice([32, 64, 64, 128]),
        }
        self.scale, self.heads = self.blocks["D"] ** -0.5, random.randint(1, 2)
        self.length = random.randint(self.blocks["BN"] + 1, self.blocks["BN"] * 7 // 2)
        # A causal loop goes round again only for the rows past its first block.
        self.rows = random.randint(1, self.blocks["BM"] * 3 // 2) + self.blocks["BN"] * self.causal
        self.reached = {("looped", "causal attention" if self.causal else "attention")}

    def hidden(self, w, scores, length):
        bounds = [w.inside([None, ("cols", length)], 1)]
        if self.causal:
            bounds.append(w.less("cols[None, :]", "rows[:, None]", or_equal=True))
        how = w.how("hiding")
        if how == "a where for each bound":
            for bound in bounds:
                scores = f"where({bound}, {scores}, -inf)"
            return scores
        w.body.append(f"visible = {' & '.join(bounds)}")
        return {
            None: f"where(visible, {scores}, -inf)",
            "arms swapped": f"where(~visible, -inf, {scores})",
            "added": f"{scores} + where(visible, 0.0, -inf)",
            "finite": f"where(visible, {scores}, -1e30)",
        }[how]

    def write(self, w):
        w.arguments |= {"q": "T[H, S, D]", "k": "T[H, L, D]", "v": "T[H, L, D]", "result": "out T[H, S, D]"}
        length, scale, base = w.length("L"), w.how("scale"), w.how("exponential")
        rows, cols, depth = ("rows", "S"), ("cols", length), ("arange(D)", "D")

        def scaled(value):
            return w.scaled(value, self.scale) + f" * {LOG2_E}" * (base == "exp2 of scaled scores")

        def exp(difference):
            power = scaled(f"({difference})") if scale == "moved" else difference
            if base == "exp2 of each difference":
                power = f"({power}) * {LOG2_E}"
            return f"exp2({power})" if base else f"exp({power})"

        w.head += [f"h = {w.program_id(1)}", f"first = {w.program_id(0)} * BM"]
        w.head.append(w.indices("rows", "first", "BM"))
        queries = w.block("q", [rows, depth], ["h"])
        if scale == "on an operand":
            queries = f"T({scaled(queries)})"
        if not w.how("invariant load"):
            w.head.append(f"queries = {queries}")
            queries = "queries"
        w.head += ["top = full([BM], -inf, f32)", "total = zeros([BM], f32)", "acc = zeros([BM, D], f32)"]
        w.loop("cols", f"min(first + BM, {length})" if self.causal else length, "BN")
        scores = f"{queries} @ {w.operand('first operand', 'k', [cols, depth], 0, ['h'])}.T"
        w.body.append(f"scores = {self.hidden(w, scores if scale else scaled(scores), length)}")
        w.body += [
            "new_top = maximum(top, max(scores, axis=1))",
            f"p = {exp('scores - new_top[:, None]')}",
            f"shrink = {exp('top - new_top')}",
            "total = total * shrink + sum(p, axis=1)",
        ]
        w.accumulate(f"T(p) @ {w.operand('second operand', 'v', [cols, depth], 0, ['h'])}", "acc * shrink[:, None]")
        w.body.append("top = new_top")
        w.store("result", [rows, depth], "acc / total[:, None]", ["h"])
        return w.source("cdiv(S, BM), H", {"T": self.type} | self.blocks)

    def stops_at_length(self, spelling):
        return True

    def inputs(self, random, extent):
        return {
            name: elements.encode(random.standard_normal((self.heads, rows, self.blocks["D"])), self.type)
            for name, rows in (("q", self.rows), ("k", extent), ("v", extent))
        }

    def expected(self, length, q, k, v):
        """The result, and the error that each element may have. Scaled queries, weights and the store round."""
        k, v = k[:, :length], v[:, :length]
        weights = np.exp(q @ k.swapaxes(1, 2) * self.scale)
        if self.causal:
            weights = np.tril(weights)
        weights /= weights.sum(axis=2, keepdims=True)
        return weights @ v, weights @ abs(v) * 5 * elements.ROUNDING[self.type]
