"""Five unchanged models of `transformers` and `timm`, with random weights, for the backend of `torch.compile`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch


@dataclass
class Job:
    model: torch.nn.Module
    inputs: dict[str, torch.Tensor]
    loss: Callable[[Any], torch.Tensor]
    """Of what the model gives."""


def _text(name: str, tiny: bool, attention: str, tokens: int, dropout: float) -> Any:
    import transformers

    small = dict(vocab_size=53, hidden_size=24, num_hidden_layers=2, num_attention_heads=3, intermediate_size=40)
    sizes: dict[str, Any] = small if tiny else {}
    if name == "bert":
        drops = dict(hidden_dropout_prob=dropout, attention_probs_dropout_prob=dropout)
        config = transformers.BertConfig(max_position_embeddings=max(tokens, 512), **drops, **sizes)
        return transformers.AutoModelForMaskedLM.from_config(config, attn_implementation=attention)
    if name == "gpt2":
        drops = dict(resid_pdrop=dropout, embd_pdrop=dropout, attn_pdrop=dropout)
        config = transformers.GPT2Config(
            n_positions=max(tokens, 1024), bos_token_id=0, eos_token_id=0, **drops, **sizes
        )
    else:
        full = dict(vocab_size=49152, hidden_size=576, num_hidden_layers=30, num_attention_heads=9)
        sizes = sizes or full | dict(intermediate_size=1536)
        shared = sizes["num_attention_heads"] // 3
        config = transformers.LlamaConfig(num_key_value_heads=shared, tie_word_embeddings=True, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)


def make(
    name: str,
    batch: int,
    tokens: int,
    *,
    tiny: bool = False,
    attention: str = "sdpa",
    dropout: float = 0,
    dtype: torch.dtype = torch.float32,
    device: str = "cpu",
) -> Job:
    """`tokens` does not apply to images."""
    torch.manual_seed(0)
    if name in ("vit", "resnet18"):
        import timm

        side, classes = (40, 7) if tiny else (224, 1000)
        if name == "vit":
            sizes = dict(embed_dim=24, depth=2, num_heads=3, patch_size=8) if tiny else {}
            model = timm.create_model("vit_base_patch16_224", img_size=side, num_classes=classes, **sizes)
        else:
            model = timm.create_model(name, num_classes=classes, **dict(channels=(64, 8, 8, 8)) if tiny else {})
        labels = torch.randint(classes, (batch,), device=device)
        images = {"x": torch.randn(batch, 3, side, side).to(device, dtype)}
        return Job(model.to(device, dtype), images, lambda y: torch.nn.functional.cross_entropy(y.float(), labels))
    model = _text(name, tiny, attention, tokens, dropout).to(device, dtype)
    ids = torch.randint(model.config.vocab_size, (batch, tokens), device=device)
    return Job(model, {"input_ids": ids, "labels": ids}, lambda output: output.loss)
