"""Saves results as the benchmark does, and reads the chart back as XML."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

BENCH = Path(__file__).resolve().parents[4] / "tools" / "bench"
sys.path.append(str(BENCH))
from results import LARGE_MATMUL, JobResult, JobResults, Result, Results  # noqa: E402


def result(workload, ratio, mark, group="group", peer="cublas"):
    return Result("a <card>", group, workload, peer, "TB/s", 2 * ratio, 2, ratio, mark)


def job(name, ratio, suite="suite", peer="cublas"):
    return JobResult(suite, name, "a <card>", us={"tile": 1, peer: ratio})


class Chart(unittest.TestCase):
    def setUp(self):
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory()), "results.json")

    def save(self, *results):
        for each in results:
            Results(self.path).add(each)

    def draw(self, *jobs):
        """The elements of each class, less the key's."""
        for job in jobs:
            JobResults(self.path).add(job)
        svg = self.path.with_suffix(".svg")
        command = [sys.executable, "-B", BENCH / "chart.py", self.path, svg]
        self.printed = subprocess.check_output(command, encoding="utf-8")
        self.root, kinds = ElementTree.parse(svg).getroot(), {}
        for element in self.root:
            kinds.setdefault(element.get("class"), []).append(element)
        return {kind: found[kind in ("meets", "misses", "par") :] for kind, found in kinds.items()}

    def test_a_later_run_replaces_only_its_own_races(self):
        self.save(result("a", 1, 1), result("a", 2, None, peer="triton"), result("b", 3, 1), result("a", 4, 1))
        ratios = {race: each.ratio for race, each in Results(self.path).races.items()}
        self.assertEqual(ratios, {("a", "cublas"): 4, ("a", "triton"): 2, ("b", "cublas"): 3})

    def test_a_mean_is_judged_only_when_whole(self):
        self.save(result("a", 0.5, 1, LARGE_MATMUL), result("b", 8, 1, LARGE_MATMUL), result("c", 9, 1))
        self.save(result("a", 9, None, LARGE_MATMUL, "triton"))
        (mean,) = Results(self.path).means()
        self.assertRegex(str(mean), "mean 2.000  over only 2 of 6$")
        self.save(*(result(name, 0.5, 1, LARGE_MATMUL) for name in "defg"))
        (mean,) = Results(self.path).means()
        self.assertRegex(str(mean), "mean 0.794  MISSES 1.0$")

    def test_bars_are_to_scale(self):
        drawn = self.draw(job("slow", 0.9), job("fast", 1.5))
        (meets,), (misses,), (par,) = drawn["meets"], drawn["misses"], drawn["par"]
        zero = float(meets.get("x"))
        unit = float(par.get("x1")) - zero
        self.assertAlmostEqual(float(meets.get("width")) / unit, 1.5, 2)
        self.assertAlmostEqual(float(misses.get("width")) / unit, 0.9, 2)
        self.assertEqual([each.text for each in drawn["ratio"]], ["1.50", "0.90"])

    def test_everything_stays_on_the_page(self):
        bars = self.draw(*(job(f"w{n}", 19, f"suite {n // 7}") for n in range(40)))["meets"]
        self.assertEqual(len({(each.get("x"), each.get("y")) for each in bars}), 40)
        for each in bars:
            for start, size in (("x", "width"), ("y", "height")):
                self.assertLess(float(each.get(start)) + float(each.get(size)), float(self.root.get(size)))

    def test_names_are_only_text(self):
        name = '</text><b a="1">&'
        drawn = self.draw(job(name, 1, name, name))
        self.assertEqual(drawn["name"][0].text, f"{name} ÷ {name}")
        self.assertEqual(drawn["heading"][0].text, name)
        self.assertIn("a <card>", drawn["title"][0].itertext())

    def test_every_job_keeps_its_row(self):
        drawn = self.draw(
            JobResult("suite", "wrong", us={"eager": 1}, failures={"tile": "off"}),
            JobResult("suite", "slow", us={"tile": 1000, "eager": 2000, "cudnn": 999}, failures={"liger": "absent"}),
            JobResult("suite", "fast", problem="not reached"),
            JobResult("suite", "fast", us={"tile": 1, "compiled": 4}),
        )
        self.assertEqual([each.text for each in drawn["name"]], ["fast ÷ torch.compile", "slow ÷ cuDNN", "wrong"])
        self.assertEqual([each.text for each in drawn["ratio"]], ["4.00", "0.999"])
        self.assertEqual([len(drawn[kind]) for kind in ("meets", "misses", "par")], [1, 1, 1])
        self.assertIn("geometric mean 2.00 over only 2 of 3 jobs", drawn["heading"][0].itertext())
        self.assertIn("| `slow` | 1,000.0 | cuDNN | **0.999** | Liger failed |", self.printed)


unittest.main()
