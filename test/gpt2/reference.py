"""GPT-2 and its tokeniser, written for clarity and sharing nothing with the example."""

import re
import unicodedata
from collections import Counter
from itertools import pairwise

import numpy as np

MARKER = "<|endoftext|>"
# What a tokeniser might get wrong: endings, runs of spaces, marks, other scripts' digits, and long repeats.
TEXTS = [
    "Hello, world! It's 2024; they've said we'll pay $3.50, I'D 'd''s 'tis.",
    "  two  spaces\n\nnew lines \t\r\n and a tail   ",
    " ",
    "naïve café, e\u0301te\u0301 Ångström ß Привет мир γειά σου",
    "日本語のテキスト、中文。한국어 हिन्दी العربية ١٢٣ ²½ Ⅷx",
    "🙂 👩\u200d🔬!! \u00a0x\u2003\u2003y\u3000\u2028z\x85\x85a \x1c\x1f b\u200b\x7f\xad",
    f"one {MARKER} two{MARKER}{MARKER}<|endoftext",
    "aaaaaaaaaaa bababababab ....... 0000000 --flag",
]


def logits(weights, config, tokens):
    """For all positions at once, with no cache, in float64."""
    w = {name: array.astype(np.float64) for name, array in weights.items()}

    def norm(x, name):
        scaled = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_epsilon"])
        return scaled * w[f"{name}.weight"] + w[f"{name}.bias"]

    def linear(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    x = w["wte.weight"][tokens] + w["wpe.weight"][: len(tokens)]
    for layer in (f"h.{i}" for i in range(config["n_layer"])):
        qkv = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
        q, k, v = qkv.reshape(len(tokens), 3, config["n_head"], -1).transpose(1, 2, 0, 3)
        p = np.exp(q @ k.swapaxes(1, 2) / np.sqrt(q.shape[-1])) * np.tri(len(tokens))
        x = x + linear(np.hstack(p / p.sum(-1, keepdims=True) @ v), f"{layer}.attn.c_proj")
        h = linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        x = x + linear(h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3))), f"{layer}.mlp.c_proj")
    return norm(x, "ln_f") @ w["wte.weight"].T


def words(text):
    """By GPT-2's own pattern, as tuples of single bytes."""

    def members(kind):
        return "".join(c for c in set(text + "a0 ") if unicodedata.category(c)[0] == kind)

    letter, number, space = members("L"), members("N"), members("Z") + "\t\n\v\f\r\x85"
    pattern = f"'s|'t|'re|'ve|'m|'ll|'d| ?[{letter}]+| ?[{number}]+| ?[^{space}{letter}{number}]+"
    pattern += f"|[{space}]+(?![^{space}])|[{space}]+"
    return [tuple(bytes([byte]) for byte in word.encode()) for word in re.findall(pattern, text)]


def merged(word, pair):
    parts = []
    for part in word:
        if parts and (parts[-1], part) == pair:
            parts[-1] += part
        else:
            parts.append(part)
    return tuple(parts)


def learn_merges(texts, count):
    """Of whole texts, so that some merges cross the ends of words, and a wrong cut changes the tokens."""
    corpus, merges = [tuple(bytes([byte]) for byte in text.replace(MARKER, "").encode()) for text in texts], []
    while len(merges) < count:
        known = {b"".join(pair) for pair in merges}
        pairs = Counter(pair for word in corpus for pair in pairwise(word) if b"".join(pair) not in known)
        merges.append(min(pairs, key=lambda pair: (-pairs[pair], len(b"".join(pair)))))
        corpus = [merged(word, merges[-1]) for word in corpus]
    return merges


def tokenise(text, merges):
    """Each token's bytes."""
    tokens = []
    for piece in text.split(MARKER):
        for word in words(piece):
            for pair in merges:
                word = merged(word, pair)
            tokens += word
        tokens.append(MARKER.encode())
    return tokens[:-1]
