"""What follows a product: tiles that it loads and sends, a panel at a time."""

import math

import checks
import numpy as np
from checks import BF16, F32, libtile, options
from harness import blank, call, place

GATED = """
@grid(cdiv(M, ROWS), cdiv(N, COLUMNS))
kernel f[ROWS = 128, COLUMNS = 256](
    x: bf16[M, K], w: bf16[N, K], g: bf16[M, N], u: bf16[M, N], bias: f32[N], y: out bf16[M, N], z: out f32[M, N],
):
    rows, columns = program_id(0) * ROWS + arange(ROWS), program_id(1) * COLUMNS + arange(COLUMNS)
    total = zeros([ROWS, COLUMNS], f32)
    for start in range(0, K, 64):
        depth = start + arange(64)
        total += x[rows, depth] @ w[columns, depth].T
    y[rows, columns] = (total + bias[columns]) * g[rows, columns]
    z[rows, columns] = total * u[rows, columns] - g[rows, columns - 8]
"""


class Epilogues(checks.FusionTest):
    def test_several_loads_and_sends(self):
        x, w, g, u = (place("bf16", shape) for shape in [(300, 136), (328, 136), (300, 328), (300, 328)])
        bias, total = place("f32", (328,)), x.values @ w.values.T
        wanted = total * u.values
        wanted[:, 8:] -= g.values[:, :-8]
        for rows, columns in (128, 256), (256, 128), (192, 96), (64, 160), (128, 192):
            sizes = {"ROWS": rows, "COLUMNS": columns}
            entry = libtile.Entry(options.device.library, GATED, sizes, arch=options.arch, quiet=True)
            y, z = blank("bf16", total.shape), blank("f32", total.shape)
            entry(options.device, 0, *(each.tensor for each in (x, w, g, u, bias, y, z)))
            self.compare(y, (total + bias.values) * g.values, BF16)
            self.compare(z, wanted, F32)

    def test_gelu_is_as_accurate_as_its_type_needs(self):
        x = place("f32", np.array([*np.linspace(-9, 9, 4001), -1e30, 1e30, 1e-4, 0], np.float32))
        wanted = [each / 2 * math.erfc(-each / math.sqrt(2)) for each in np.minimum(x.values, 1000)]
        for kind, relative in ("f16", 2**-11 + 4e-5), ("f32", 3e-7):
            [y] = call(f"func f(x: f32[N]) -> {kind}[N]:\n    return gelu(minimum(x, 1000))", x)
            np.testing.assert_allclose(y.download()[0], wanted, rtol=relative, atol=6e-7)

    def test_a_sum_of_products_under_every_schedule(self):
        source = """
func f(a: bf16[M, K], b: bf16[K, N], c: bf16[M, K], d: bf16[N, K], e: bf16[M, J], g: bf16[J, N]) -> f32[M, N]:
    return a @ b + c @ d.T + e @ g
"""
        given = [place("bf16", shape) for shape in [(70, 200), (200, 88), (70, 200), (88, 200), (70, 136), (136, 88)]]
        a, b, c, d, e, g = (each.values for each in given)
        for rank in range(6):
            [y] = call(checks.forced(source, rank), *given)
            self.compare(y, a @ b + c @ d.T + e @ g, F32)


if __name__ == "__main__":
    checks.main()
