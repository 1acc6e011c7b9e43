"""Compares examples/llama's logits and draws with NumPy's, and checks what it refuses."""

import os
import shutil
import subprocess

import host
import numpy as np
import reference
from host import CONFIG, Answer, WithModel, Words
from safetensors.numpy import save_file

# With 16 tokens to a page and 24 to a step, these cross pages and steps, and end at different times.
PROMPTS = ["A prompt that has thirty-seven bytes.", "x", "Sixteen bytes, !", "Another, of 19 too.", "Last"]
CROWDED = ("--batch", 3, "--chunk", 24, "--cache", 96)
IN_GROUPS = {"hidden_size": 96, "intermediate_size": 160, "head_dim": 16}


class Compared(WithModel):
    def compare(self, tolerance: float, *words: Words, greedy: bool = True) -> list[Answer]:
        """Gives the answers, once every step's logits and choice are found right."""
        answers = self.ids("--logits", self.folder / "logits", *words)
        found = np.fromfile(self.folder / "logits", np.float32).reshape(-1, self.config["vocab_size"])
        wanted = [reference.logits(self.weights, self.config, [*p, *a[:-1]])[len(p) - 1 :] for p, a in answers]
        np.testing.assert_allclose(found, np.concatenate(wanted), rtol=0, atol=tolerance, equal_nan=False)
        if greedy:
            self.assertEqual([token for _, answer in answers for token in answer], found.argmax(1).tolist())
        return answers


class OnDevice(Compared):
    def test_f32_draws_as_the_interpreter_does(self) -> None:
        words = (*PROMPTS, *CROWDED, "--tokens", 3, "--temperature", 0.9, "--top-k", 40, "--top-p", 0.8)
        self.assertEqual(self.compare(2e-4, *words, greedy=False), self.ids(*words, "--device", "interp"))

    def test_bf16(self) -> None:
        self.write_model(hidden_size=48)
        answers = self.compare(0.15, *PROMPTS, *CROWDED, "--tokens", 3, "--type", "bf16")
        self.assertEqual([len(answer) for _, answer in answers], [3] * 5)

    def test_four_bits_in_f16(self) -> None:
        self.write_model(**IN_GROUPS, num_hidden_layers=1)
        self.weights["model.layers.0.mlp.up_proj.weight"][5, 32:64] = 0
        save_file(self.weights, self.folder / "model.safetensors")
        self.weights = reference.in_four_bits(self.weights)
        self.compare(0.02, *PROMPTS[1:4], "--tokens", 2, "--type", "f16", "--int4")


class Batches(Compared):
    def test_alone_and_together_until_the_context_is_full(self) -> None:
        alone = [self.compare(1e-4, prompt)[0] for prompt in PROMPTS]
        self.assertEqual([len(prompt) + len(answer) for prompt, answer in alone], [91] * 5)
        self.assertGreater(len({token for _, answer in alone for token in answer}), 50)
        self.assertEqual(self.compare(1e-4, *PROMPTS, "--batch", 3, "--chunk", 7), alone)
        self.assertIn(b"Answer 1 was cut short by the model's context", self.host("x" * 90).stderr)

    def test_a_small_cache_makes_prompts_wait(self) -> None:
        def steps(*words: Words) -> int:
            report = self.host(*["x"] * 4, "--tokens", 16, "--time", *words).stderr.decode()
            return int(report.split("Decoding: 64 tokens in ")[1].split()[0])

        self.assertEqual([steps(), steps("--cache", 32), steps("--batch", 1)], [16, 32, 64])
        self.assertEqual(self.compare(1e-4, *PROMPTS, *CROWDED, "--tokens", 20), self.ids(*PROMPTS, "--tokens", 20))

    def test_each_leaves_at_a_last_token(self) -> None:
        whole = self.ids(*PROMPTS, "--tokens", 12)
        last = [whole[0][1][2], whole[1][1][0], whole[3][1][7]]
        self.write_model(eos_token_id=last[0])
        self.write_json("generation_config.json", {"eos_token_id": last[1:]})
        ends = [next((i + 1 for i, token in enumerate(answer) if token in last), 12) for _, answer in whole]
        wanted = [(prompt, answer[:end]) for (prompt, answer), end in zip(whole, ends, strict=True)]
        self.assertEqual(self.compare(1e-4, *PROMPTS, *CROWDED, "--tokens", 12), wanted)

    def test_answers_follow_their_prompts(self) -> None:
        self.write_model(vocab_size=256)
        tokeniser = host.byte_tokeniser()
        texts = [tokeniser.decode(answer) for _, answer in self.ids("one", "two", "--tokens", 9)]
        printed = self.host("one", "two", "--tokens", 9).stdout.decode(errors="replace")
        self.assertEqual(printed, f"> one\n{texts[0]}\n\n> two\n{texts[1]}\n")


class Draws(WithModel):
    def test_frequencies(self) -> None:
        count, row = 1500, reference.logits(self.weights, self.config, self.ids("x", "--tokens", 0)[0][0])[0]
        for temperature, top_k, top_p in [(0.3, 601, 1), (2, 5, 1), (0.7, 601, 0.2), (1, 12, 0.6), (1, 9999, 0)]:
            with self.subTest(temperature=temperature, top_k=top_k, top_p=top_p):
                words = ("--temperature", temperature, "--top-k", top_k, "--top-p", top_p, "--batch", 100)
                drawn = [answer[0] for _, answer in self.ids(*"x" * count, "--tokens", 1, *words)]
                counts, chances = np.bincount(drawn, minlength=601), reference.chances(row, temperature, top_k, top_p)
                self.assertEqual(counts[chances == 0].sum(), 0)
                spread = np.sqrt(count * chances * (1 - chances))
                np.testing.assert_array_less(np.abs(counts - count * chances), 4 * spread + 2)

    def test_only_the_seed_decides(self) -> None:
        words = (*PROMPTS, "--tokens", 8, "--temperature", 1)
        self.assertEqual(self.ids(*words), self.ids(*words, "--batch", 1, "--chunk", 5))
        self.assertNotEqual(self.ids(*words), self.ids(*words, "--seed", 1))
        # With so little to choose between tokens, one random number for all the steps would give one rank.
        self.ids("x", "--tokens", 8, "--temperature", 1000, "--logits", self.folder / "logits")
        rows = np.fromfile(self.folder / "logits", np.float32).reshape(8, -1)
        answer = self.ids("x", "--tokens", 8, "--temperature", 1000)[0][1]
        self.assertGreater(np.ptp([(row > row[token]).sum() for row, token in zip(rows, answer, strict=True)]), 100)


class Folders(Compared):
    def test_configs(self) -> None:
        llama3 = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
        for changes in [
            {"rope_scaling": llama3 | {"original_max_position_embeddings": 64}},
            {"rope_scaling": {"type": "linear", "factor": 2.5}},
            {"rope_theta": None, "rope_parameters": {"rope_type": "default", "rope_theta": 50}},
            {"tie_word_embeddings": True, "num_key_value_heads": 1},
            {"model_type": "mistral", "sliding_window": None, "num_key_value_heads": 6},
        ]:
            with self.subTest(changes):
                self.write_model(**changes)
                self.compare(1e-4, PROMPTS[0], "--tokens", 2)

    def test_shards_of_f16(self) -> None:
        (self.folder / "model.safetensors").unlink()
        files = {name: f"model-{i % 3}.safetensors" for i, name in enumerate(self.weights)}
        for file in set(files.values()):
            save_file(
                {n: w.astype(np.float16) for n, w in self.weights.items() if files[n] == file}, self.folder / file
            )
        self.write_json("model.safetensors.index.json", {"weight_map": files})
        self.compare(1e-4, "Hello", "--tokens", 2)
        (self.folder / "model-1.safetensors").unlink()
        self.refuses("model-1.safetensors`: No such file")

    def test_marks_and_line_ends(self) -> None:
        wanted = self.ids("one", "twö", "three", "--tokens", 2)
        (self.folder / "prompts").write_text("twö\n\nthree\n", "utf-8")
        for path in (self.folder / name for name in ("config.json", "tokenizer.json", "prompts")):
            path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
        self.assertEqual(self.ids("one", "--prompts", self.folder / "prompts", "--tokens", 2), wanted)

    def test_the_script_runs_what_it_has_fetched(self) -> None:
        self.write_json("generation_config.json", {})
        self.write_json("tokenizer_config.json", {})
        cache = self.folder / "a cache"
        shutil.copytree(self.folder, cache / "tile-models" / "SmolLM2-135M-Instruct", ignore=lambda *_: [cache.name])
        settings = {"XDG_CACHE_HOME": str(cache), "LLAMA_HOST": str(host.options.build / "bin" / "llama")}
        settings["HF_ENDPOINT"] = (self.folder / "no hub").as_uri()
        words = ["Hello", "--ids", "--tokens", "3", "--device", "interp"]
        done = subprocess.run(
            [host.ROOT / "examples/llama/run", *words], env=os.environ | settings, capture_output=True
        )
        self.assertEqual((done.returncode, done.stdout), (0, self.host(*words).stdout))


class Refusals(WithModel):
    def test_configs(self) -> None:
        for changes, message in [
            ({"model_type": "gemma2"}, "the `model_type` `gemma2` is not supported"),
            ({"architectures": ["LlamaForSequenceClassification"]}, '"LlamaForSequenceClassification" does not'),
            ({"hidden_act": "gelu"}, '`hidden_act` must be "silu", not "gelu"'),
            ({"attention_bias": True}, "`attention_bias` must be false"),
            ({"quantization_config": {"quant_method": "awq"}}, "a `quantization_config` is not supported"),
            ({"rope_scaling": {"rope_type": "yarn"}}, "the `rope_type` `yarn` is not supported"),
            ({"rope_scaling": {"rope_type": "linear"}}, "`factor` must be a number above 0"),
            ({"rope_scaling": 2}, "config.json: it has a value of the wrong type"),
            ({"num_key_value_heads": 4}, "must be a multiple of `num_key_value_heads`"),
            ({"head_dim": 5}, "`head_dim` must be even"),
            ({"hidden_size": "40"}, "`hidden_size` must be a whole number"),
            ({"num_hidden_layers": 3}, "it has no tensor `model.layers.2.input_layernorm.weight`"),
            ({"head_dim": None}, "q_proj.weight` has the shape [72,40], where the model needs [36,40]"),
            ({"vocab_size": 100}, "tokenizer.json: every token must be a whole number below"),
            ({"model_type": "mistral", "sliding_window": 4}, "prompt 1 has 5 tokens, and the model reads at most 4"),
        ]:
            with self.subTest(changes):
                self.write_json("config.json", CONFIG | changes)
                self.refuses(message)

    def test_files(self) -> None:
        for name in ("config.json", "tokenizer.json", "model.safetensors"):
            whole = (self.folder / name).read_bytes()
            (self.folder / name).write_bytes(whole[:-2])
            self.refuses("stops short")
            (self.folder / name).unlink()
            self.refuses(name)
            (self.folder / name).write_bytes(whole)
        save_file(self.weights | {"model.norm.weight": np.ones(40, np.int8)}, self.folder / "model.safetensors")
        self.refuses("`model.norm.weight` is quantised")

    def test_commands(self) -> None:
        self.refuses("prompt 2 is empty", "Hello", "")
        self.refuses("prompt 1: the prompt is not UTF-8", b"caf\xe9")
        self.refuses("need a `--cache` of 32, or fewer `--tokens`", "Hello", "--tokens", 13, "--cache", 16)
        self.refuses("`--int4` needs rows of a multiple of 32 weights", "Hello", "--int4")
        self.refuses("it cannot be written", "Hello", "--logits", self.folder)
        self.refuses("the model has no chat template", "Hello", "--system", "Be brief.")
        self.refuses("`--top-p` takes a number from 0 to 1, not `1.5`", "Hello", "--top-p", 1.5, status=2)
        self.refuses("need a `--temperature` above 0", "Hello", "--top-k", 5, status=2)
        self.refuses("at least one prompt", "--raw", status=2)


if __name__ == "__main__":
    host.main()
