"""Llama and its sampling in float64, for one whole sequence with no cache, sharing nothing with the example."""

from typing import Any

import numpy as np

Config = dict[str, Any]
Weights = dict[str, np.ndarray]


def random_weights(config: Config) -> Weights:
    width, hidden, depth = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    queries, keys = config["num_attention_heads"] * depth, config["num_key_value_heads"] * depth
    layer = {"input_layernorm": [width], "post_attention_layernorm": [width], "self_attn.o_proj": [width, queries]}
    layer |= {f"self_attn.{name}_proj": [rows, width] for name, rows in zip("qkv", (queries, keys, keys), strict=True)}
    layer |= {"mlp.gate_proj": [hidden, width], "mlp.up_proj": [hidden, width], "mlp.down_proj": [width, hidden]}
    shapes = {f"model.layers.{i}.{name}": layer[name] for i in range(config["num_hidden_layers"]) for name in layer}
    shapes |= dict.fromkeys(["model.embed_tokens", "lm_head"], [config["vocab_size"], width]) | {"model.norm": [width]}
    random, weights = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        values = random.normal(1, 0.2, shape) if len(shape) == 1 else random.normal(0, 1.3 / shape[1] ** 0.5, shape)
        # These fit every type exactly, so only a run's own rounding differs between types.
        weights[f"{name}.weight"] = (np.round(values * 128) / 128).astype(np.float32)
    return weights


def in_four_bits(weights: Weights) -> Weights:
    """Each weight of a layer's matrices moves to the nearest of its group's 16 levels."""
    rounded = dict(weights)
    for name in (name for name in weights if "_proj" in name):
        groups = weights[name].reshape(-1, 32).copy()
        for group in groups:
            if step := -max(sorted(group), key=abs) / 8:
                group[:] = np.clip(np.rint(group / step), -8, 7) * step
        rounded[name] = groups.reshape(weights[name].shape)
    return rounded


def frequencies(config: Config) -> np.ndarray:
    rope = config | config.get("rope_parameters", {}) | (config.get("rope_scaling") or {})
    plain = rope["rope_theta"] ** -np.linspace(0, 1, config["head_dim"] // 2, endpoint=False)
    if rope.get("rope_type") != "llama3":
        return plain / rope.get("factor", 1)
    turns = rope["original_max_position_embeddings"] * plain / (2 * np.pi)
    return plain * np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [1 / rope["factor"], 1])


def logits(weights: Weights, config: Config, tokens: list[int]) -> np.ndarray:
    w = {name.removeprefix("model.")[: -len(".weight")]: each.astype(np.float64) for name, each in weights.items()}
    depth, sharing = config["head_dim"], config["num_attention_heads"] // config["num_key_value_heads"]
    turn = np.exp(1j * np.outer(np.arange(len(tokens)), frequencies(config)))

    def norm(x: np.ndarray, name: str) -> np.ndarray:
        return x / np.sqrt((x * x).mean(1, keepdims=True) + config["rms_norm_eps"]) * w[name]

    def turned(head: np.ndarray) -> np.ndarray:
        return (head[:, : depth // 2] + 1j * head[:, depth // 2 :]) * turn

    x = w["embed_tokens"][tokens]
    for layer in (f"layers.{i}" for i in range(config["num_hidden_layers"])):
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = ((h @ w[f"{layer}.self_attn.{n}_proj"].T).reshape(len(x), -1, depth).swapaxes(0, 1) for n in "qkv")
        heads = []
        for i, query in enumerate(q):
            p = np.tril(np.exp((turned(query) @ turned(k[i // sharing]).conj().T).real / depth**0.5))
            heads.append(p / p.sum(1, keepdims=True) @ v[i // sharing])
        x = x + np.hstack(heads) @ w[f"{layer}.self_attn.o_proj"].T
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = h @ w[f"{layer}.mlp.gate_proj"].T, h @ w[f"{layer}.mlp.up_proj"].T
        x = x + gate / (1 + np.exp(-gate)) * up @ w[f"{layer}.mlp.down_proj"].T
    return norm(x, "norm") @ w["embed_tokens" if config.get("tie_word_embeddings") else "lm_head"].T


def chances(row: np.ndarray, temperature: float, top_k: int, top_p: float) -> np.ndarray:
    best = np.argsort(-row)[:top_k]
    weights = np.exp((row[best] - row.max()) / temperature)
    kept = np.searchsorted(np.cumsum(weights), top_p * weights.sum()) + 1
    result = np.zeros(len(row))
    result[best[:kept]] = weights[:kept] / weights[:kept].sum()
    return result
