"""Every example gives the right answer, on one device. All launches happen in this process, for a sanitizer."""

import os
from unittest import mock

import harness
from harness import libtile, options
from layouts import backwards, dense, heads_inside, misaligned, repeated, sliced, stepped, transposed


class Common:
    """`usual` suits the fast variant; so does the first of `awkward`, which leaves partial blocks on each axis."""

    kind, defined = "bf16", {}

    def example(self, sizes, layouts=dense, **more):
        self.check(self.name, sizes, layouts, **{"kind": self.kind, **self.defined, **more})

    def arity(self):
        return len(harness.EXAMPLES[self.name][0](*self.usual))

    def test_whole_blocks(self):
        self.example(self.usual)

    def test_awkward_sizes(self):
        for sizes in self.awkward:
            self.example(sizes)

    def test_empty(self):
        for sizes in self.empty:
            self.example(sizes)
            self.example(sizes, ahead=True)

    def test_strides(self):
        for layout in (transposed, sliced, stepped, backwards, misaligned):
            self.example(self.awkward[0], layout)
        self.example(self.awkward[0], [repeated] * (self.arity() - 1) + [dense])

    def test_slices_that_end_inside_a_vector(self):
        self.example(self.awkward[1], sliced)

    def test_in_place(self):
        self.example(self.square, in_place=True)
        self.example(self.square, in_place=True, ahead=True)

    def test_other_type(self):
        self.example(self.awkward[0], kind=self.other_kind)

    def test_fast_variant(self):
        for sizes in (self.usual, self.awkward[0]):
            self.example(sizes, ahead=True)
        self.example(self.awkward[0], sliced, ahead=True)

    def test_general_variant(self):
        for layout in (transposed, stepped, backwards, misaligned):
            self.example(self.awkward[0], layout, ahead=True)
        self.example(self.awkward[1], misaligned, ahead=True)
        self.example(self.awkward[0], [repeated] * (self.arity() - 1) + [dense], ahead=True)

    def test_other_schedules(self):
        """The simulator's seed shuffles its warps and blocks. Elsewhere, only the data changes."""
        for seed in ("1", "2", "3"):
            with mock.patch.dict(os.environ, TILE_SIM_SEED=seed), self.subTest(seed=seed):
                device = libtile.Device(options.device.library, options.name)
                for layout in (dense, misaligned):
                    self.example(self.awkward[0], layout, ahead=True, device=device)


class VectorAdd(Common, harness.ExampleTest):
    name, kind, other_kind = "vector_add", "f32", "bf16"
    usual, square, empty = (4096,), (3000,), [(0,)]
    awkward = [(2504,), (1001,), (77,), (1,), (5003,)]


class Softmax(Common, harness.ExampleTest):
    name, other_kind = "softmax", "f32"
    usual, square, empty = (16, 1024), (9, 1024), [(0, 1024)]
    awkward = [(24, 1000), (77, 1001), (1001, 77), (1, 1), (3, 16384)]


class Matmul(Common, harness.ExampleTest):
    name, other_kind = "matmul", "f16"
    usual, square, empty = (256, 512, 448), (200, 136, 136), [(0, 8, 8), (8, 0, 8), (8, 8, 0)]
    awkward = [(392, 264, 136), (77, 77, 1001), (1001, 77, 77), (77, 1001, 77), (1, 1, 1), (1, 8, 8)]

    def test_one_operand_transposed(self):
        self.example(self.awkward[0], [transposed, dense, dense])
        self.example(self.awkward[0], [dense, transposed, dense])

    def test_f32(self):
        self.example((77, 72, 40), kind="f32", BM=64, BN=64, BK=16)


class Attention(Common, harness.ExampleTest):
    name, other_kind = "attn", "f16"
    usual, square, empty = (1, 2, 384, 384, 64), (1, 2, 200, 77, 64), [(1, 0, 8, 8, 64), (1, 1, 0, 8, 64)]
    awkward = [(2, 2, 200, 136, 64), (1, 1, 77, 1001, 64), (1, 1, 1001, 77, 64), (1, 1, 1, 1, 64)]

    def test_heads_inside_the_sequence(self):
        self.example(self.awkward[0], heads_inside)
        self.example(self.awkward[0], heads_inside, ahead=True)


class CausalAttention(Attention):
    defined = {"CAUSAL": True}
    usual, square, empty = (1, 2, 384, 384, 128), (1, 2, 200, 200, 128), [(0, 1, 8, 8, 128)]
    awkward = [(2, 1, 264, 264, 128), (1, 1, 77, 1001, 128), (1, 1, 1001, 77, 128), (1, 1, 1, 1, 128)]

    def test_other_depths(self):
        self.example((1, 1, 1001, 1001, 64))
        self.example((1, 2, 200, 300, 128), CAUSAL=False)


if __name__ == "__main__":
    harness.main()
