"""A random matmul, with a prologue and an epilogue or without: how to write it, and what it gives."""

import elements
import numpy as np
import respell_writer

PROLOGUES = ["none", "relu"]
EPILOGUES = ["none", "bias", "bias and relu"]


class Matmul:
    RESPELLINGS = respell_writer.RESPELLINGS
    OPERANDS = ["a", "b"]

    def __init__(self, random):
        self.type, self.scale = random.choice(["bf16", "f16"]), random.choice([0.5, 0.125])
        self.blocks = {
            "BM": random.choice([32, 64, 64, 128, 128]),
            "BN": random.choice([32, 64, 128, 256]),
            "BK": random.choice([16, 32, 64, 64, 128]),
        }
        self.rows = random.randint(1, self.blocks["BM"] * 3 // 2)
        self.columns = 8 * random.randint(1, self.blocks["BN"] * 3 // 16)
        self.length = 8 * random.randint(self.blocks["BK"] // 8 + 1, self.blocks["BK"] * 5 // 8)
        self.transposed = random.random() < 0.4
        self.prologue, self.epilogue = random.choices(PROLOGUES, [3, 1])[0], random.choice(EPILOGUES)
        self.reached = {("prologue", self.prologue), ("epilogue", self.epilogue), ("looped", "matmul")}

    def write(self, w):
        w.arguments |= {"a": "T[M, K]", "b": "T[N, K]" if self.transposed else "T[K, N]", "result": "out T[M, N]"}
        rows, cols, ks = ("rows", "M"), ("cols", "N"), ("ks", w.length("K"))
        w.head.append(w.indices("rows", f"{w.program_id(0)} * BM", "BM"))
        w.head.append(w.indices("cols", f"{w.program_id(1)} * BN", "BN"))
        w.head.append("acc = zeros([BM, BN], f32)")
        w.loop("ks", ks[1], "BK")
        left = w.operand("first operand", "a", [rows, ks], 1)
        if self.transposed:
            right = w.operand("second operand", "b", [cols, ks], 1) + ".T"
        else:
            right = w.operand("second operand", "b", [ks, cols], 0)
        if self.prologue == "relu":
            left = f"maximum({left}, 0)"
        scale, value = w.how("scale"), "acc"
        if scale == "on an operand":
            w.accumulate(f"T({w.scaled(left, self.scale)}) @ {right}")
        elif scale == "moved":
            w.accumulate(w.scaled(f"{left} @ {right}", self.scale))
        else:
            w.accumulate(f"{left} @ {right}")
            value = w.scaled(value, self.scale)
        if self.epilogue != "none":
            w.arguments["bias"] = "T[N]"
            (w.head if w.how("invariant load") else w.tail).append("shift = bias[cols]")
            value += " + shift[None, :]"
        w.store("result", [rows, cols], f"relu({value})" if self.epilogue == "bias and relu" else value)
        return w.source("cdiv(M, BM), cdiv(N, BN)", {"T": self.type} | self.blocks)

    def stops_at_length(self, spelling):
        """Whether the kernel ignores what its operands hold past the length."""
        masks = {spelling.get("first operand"), spelling.get("second operand")}
        return bool(masks - {None, "where on the other axis"})

    def inputs(self, random, extent):
        shapes = {"a": (self.rows, extent), "b": (extent, self.columns)[:: -1 if self.transposed else 1]}
        return {
            name: elements.sample(random, self.type, np.prod(shape), wild=False).reshape(shape)
            for name, shape in (shapes | {"bias": (self.columns,)}).items()
        }

    def expected(self, length, a, b, bias):
        """The result, and the error that each element may have. Only the store rounds."""
        a, b = a[:, :length], (b.T if self.transposed else b)[:length]
        result = (np.maximum(a, 0) if self.prologue == "relu" else a) @ b * self.scale
        if self.epilogue != "none":
            result += bias
        if self.epilogue == "bias and relu":
            result = np.maximum(result, 0)
        return result, abs(result) * elements.ROUNDING[self.type]
