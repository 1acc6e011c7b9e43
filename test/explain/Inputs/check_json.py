"""Checks the JSON of resources.tile, given where its registers come from and the file's name."""

import json
import sys

source, name = sys.argv[1:]
text = sys.stdin.read()
assert text.isascii()
whole = json.loads(text)
assert (whole["version"], whole["target"]) == (1, "sm_90a")
strided, odd = whole["entries"]
assert (strided["kind"], odd["kind"]) == ("kernel", "func")
assert [kernel["name"] for kernel in odd["kernels"]] == ["odd_0", "odd_1", "odd_2"]
for kernel in strided["kernels"] + odd["kernels"]:
    assert kernel["registers"]["source"] == source
    assert "ptx" not in kernel

product = odd["kernels"][2]
rings = sum(buffer["copies"] * buffer["bytes"] for buffer in product["buffers"])
assert 0 <= product["sharedBytes"] - rings < 1024
assert [each["type"] for each in product["products"]] == ["bf16"]
first = odd["slowPaths"][0]
assert first["file"].endswith(name)
assert first["message"].startswith("`a` takes an extra pass")
assert first["kernels"] == ["odd_0"]
