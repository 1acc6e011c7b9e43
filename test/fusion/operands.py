"""How a product's operands reach it: unpacked from bits, padded, or gathered."""

import checks
import numpy as np
from checks import BF16, F32, libtile, options
from harness import bf16, blank, call, place, random


class Operands(checks.FusionTest):
    def test_every_field_of_a_word_as_a_float(self):
        source = """
func f[BITS = 4](words: i32[N]) -> (f32[N, 32 // BITS], f32[N]):
    fields = []
    for k in unroll(32 // BITS):
        fields += [f32((words >> k * BITS & 2 ** BITS - 1) - 5 * k)]
    return stack(fields, axis=1), f32(u32(words) >> 29)
"""
        words = place("i32", np.array([0, -1, 2**31 - 1, *random.integers(1 - 2**31, 2**31, 200)]))
        for bits in 1, 4, 8:
            places, unsigned = np.arange(32 // bits), words.values.astype(np.int64) % 2**32
            fields, top = (each.download()[0] for each in call(source, words, BITS=bits))
            np.testing.assert_array_equal(fields, (unsigned[:, None] >> places * bits) % 2**bits - 5 * places)
            np.testing.assert_array_equal(top, unsigned >> 29)

    def test_packed_weights_in_groups_under_several_schedules(self):
        source = """
func f(x: bf16[M, K], w: u8[N, K // 2], scales: bf16[K // 128, N]) -> f32[M, N]:
    levels = reshape(stack([w >> 4, w & 15], axis=-1), [N, K // 128, 128])
    return x @ reshape(bf16((levels - 8) * scales.T[:, :, None]), [N, K]).T
"""
        x, scales = place("bf16", (11, 384)), place("bf16", (3, 136))
        w = place("u8", random.integers(0, 256, (136, 192)))
        packed = w.values.astype(int)
        levels = np.stack([packed >> 4, packed & 15], -1).reshape(136, 3, 128) - 8
        wanted = x.values @ bf16(levels * scales.values.T[..., None]).reshape(136, 384).T
        for rank in range(6):
            self.compare(call(checks.forced(source, rank), x, w, scales)[0], wanted, 8 * F32)

    def test_the_padding_of_a_left_operand_outlasts_a_masked_load(self):
        source = """
@grid(1)
kernel f(x: bf16[S, 40], w: bf16[16, 40], scales: f32[S, 16], y: out f32[S, 16]):
    rows = arange(64)
    product = bf16(x[rows, :] * 2) @ w[:, :].T
    other = bf16(x[rows, :] + 1) @ w[:, :].T
    y[rows, :] = scales[rows, :] + product * other
"""
        x, w, scales, y = (
            place("bf16", (24, 40)),
            place("bf16", (16, 40)),
            place("f32", (24, 16)),
            blank("f32", (24, 16)),
        )
        entry = libtile.Entry(options.device.library, source, {}, arch=options.arch, quiet=True)
        entry(options.device, 0, x.tensor, w.tensor, scales.tensor, y.tensor)
        wanted = scales.values + (2 * x.values @ w.values.T) * (bf16(x.values + 1) @ w.values.T)
        self.compare(y, wanted, BF16)

    def test_gathered_rows_that_stay_the_same_round_the_loop(self):
        source = """
@grid(cdiv(M, ROWS))
kernel f[ROWS = 128, DEPTH = 64](x: bf16[S, K], tokens: i32[M], w: bf16[32, K], y: out f32[M, 32]):
    rows = program_id(0) * ROWS + arange(ROWS)
    total = zeros([ROWS, 32], f32)
    for start in range(-8, K, DEPTH):
        depth = start + arange(DEPTH)
        total += x[tokens[rows], depth] @ w[:, depth].T
    y[rows, :] = total
"""
        tokens = np.array([-1, 50, *random.integers(0, 50, 135)])
        x, w, indices = place("bf16", (50, 272)), place("bf16", (32, 272)), place("i32", tokens)
        wanted = np.pad(x.values, [(0, 1), (0, 0)])[tokens] @ w.values.T
        for rows, depth in (128, 64), (64, 32), (100, 128):
            entry = libtile.Entry(
                options.device.library, source, {"ROWS": rows, "DEPTH": depth}, arch=options.arch, quiet=True
            )
            y = blank("f32", wanted.shape)
            entry(options.device, 0, x.tensor, indices.tensor, w.tensor, y.tensor)
            self.compare(y, wanted, F32)

    def test_rows_that_are_several_axes_of_a_window(self):
        source = """
@grid(cdiv(N, 4), cdiv(W + 1, 16))
kernel f(x: bf16[N, W, 64], w: bf16[32, 64], y: out f32[N, W, 32]):
    images, columns = program_id(0) * 4 + arange(4), program_id(1) * 16 + arange(16)
    rows = reshape(permute(x[images, columns - 1, :], [1, 0, 2]), [64, 64])
    y[images, columns, :] = permute(reshape(rows @ w[:, :].T, [16, 4, 32]), [1, 0, 2])
"""
        x, w, y = place("bf16", (7, 21, 64)), place("bf16", (32, 64)), blank("f32", (7, 21, 32))
        entry = libtile.Entry(options.device.library, source, {}, arch=options.arch, quiet=True)
        entry(options.device, 0, x.tensor, w.tensor, y.tensor)
        self.compare(y, np.pad(x.values, [(0, 0), (1, 0), (0, 0)])[:, :-1] @ w.values.T, F32)

    def test_a_depth_of_several_axes_whether_or_not_its_tiles_divide_them(self):
        source = """
func f(x: bf16[N, W, C], y: bf16[N, W, K]) -> f32[K, C]:
    return sum(y.T @ load(x[:, arange(W) - 1, :]), axis=0)
"""
        for width in 20, 19:
            values = random.standard_normal((16, width, 64))
            values[:, -1] = np.inf  # It meets no `y`, but a tile that overhangs would multiply it by 0.
            x, y = place("bf16", bf16(values)), place("bf16", (16, width, 64))
            for rank in range(8):
                [found] = call(checks.forced(source, rank), x, y)
                self.compare(found, np.einsum("nwk,nwc->kc", y.values[:, 1:], x.values[:, :-1]), F32)


if __name__ == "__main__":
    checks.main()
