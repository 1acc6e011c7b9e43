"""What Tile tells the user of a call on PyTorch's tensors: `bench`, `print`, and the errors of a gradient."""

import io
import unittest
from contextlib import redirect_stdout

import tile
from common import programs
from torch_common import DEVICE, needs_gpu, tensor, torch


class Reports(unittest.TestCase):
    @needs_gpu
    def test_bench(self) -> None:
        x, total = tensor(1 << 20), torch.zeros(1 << 20, device=DEVICE)
        self.assertRegex(programs().accumulate.bench(x, total), r"time +[\d.]+ .s on .*\nrate .* GB/s\nroofline")
        self.assertFalse(total.any())
        self.assertRegex(programs().cube.bench(tensor(256, 256)), r"rate +[\d.]+ TFLOP/s")

    def test_print(self) -> None:
        show, x = tile.compile("func show(x: f32[3]): print('é', x)").show, torch.arange(3.0, device=DEVICE)
        with redirect_stdout(io.StringIO()) as caught:
            show(x)
            show(x + 1)
        self.assertEqual(caught.getvalue(), "é [0, 1, 2]\né [1, 2, 3]\n")

    @needs_gpu
    def test_a_graph_can_capture_a_print(self) -> None:
        double = tile.compile("func double(x: f32[3]) -> f32[3]:\n  print(x)\n  return 2 * x").double
        x, graph = tensor(3), torch.cuda.CUDAGraph()
        double(x)
        with torch.cuda.graph(graph):
            y = double(x)
        graph.replay()
        self.assertTrue(torch.equal(y, 2 * x))
