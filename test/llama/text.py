"""Compares examples/llama's tokeniser with Hugging Face's, and its chat templates with Jinja's."""

import json
import random
import time
from collections.abc import Iterator

import host
import jinja2
from host import WithModel
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

TEXTS = [
    "Hello, world! It's 20245; they'VE said we'll pay $3.50.",
    "  two  spaces\n\nnew lines \t\r\n and a tail   ",
    " ",
    "naïve e\u0301te\u0301 Привет 日本語、中文 ١٢٣ ²½ ▁mark",
    "🙂 👩\u200d🔬!! \u00a0x\u2003\u2003y\x85 \x1c b\u200b\x7f",
    "<s>one <s> two</s></s><tool>< s></s",
    "aaaaaaaaaaa bababab ....... 0000000 --flag",
]
SPECIAL = ["<s>", "</s>"]
# Words of any case, runs of up to three digits, and signs with their line ends.
WORDS = r"(?i:'ve|'s)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+(?!\S)"


def trained(tokeniser: Tokenizer, in_bytes: bool) -> Tokenizer:
    """On uncut texts, so that some merges cross the ends of words, and a wrong cut changes the tokens."""
    cutter, alphabet = tokeniser.pre_tokenizer, pre_tokenizers.ByteLevel.alphabet() if in_bytes else []
    uncut = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokeniser.pre_tokenizer = uncut if in_bytes else pre_tokenizers.Metaspace(split=False)
    spare = [] if in_bytes else [f"<0x{byte:02X}>" for byte in range(256)]
    trainer = trainers.BpeTrainer(vocab_size=480, initial_alphabet=alphabet, special_tokens=spare, show_progress=False)
    tokeniser.train_from_iterator([*TEXTS[:4], TEXTS[6]], trainer)
    tokeniser.pre_tokenizer = cutter
    tokeniser = Tokenizer.from_str(json.dumps(json.loads(tokeniser.to_str()) | {"added_tokens": []}))
    tokeniser.add_special_tokens(SPECIAL)
    return tokeniser


def tokenisers() -> Iterator[tuple[str, Tokenizer]]:
    """One of each kind that the family has."""
    cuts = pre_tokenizers
    for name, model, steps in [
        ("digits", models.BPE(), [cuts.Digits(True), cuts.ByteLevel(add_prefix_space=False)]),
        ("prefix", models.BPE(), [cuts.Digits(False), cuts.ByteLevel(add_prefix_space=True)]),
        (
            "pattern",
            models.BPE(ignore_merges=True),
            [cuts.Split(Regex(WORDS), "isolated"), cuts.ByteLevel(add_prefix_space=False, use_regex=False)],
        ),
    ]:
        tokeniser = Tokenizer(model)
        tokeniser.pre_tokenizer, tokeniser.decoder = cuts.Sequence(steps), decoders.ByteLevel()
        tokeniser = trained(tokeniser, in_bytes=True)
        tokeniser.add_tokens(["<tool>"])
        yield name, tokeniser
    for name in ("normalised", "first", "always"):
        tokeniser = Tokenizer(models.BPE(byte_fallback=True))
        if name == "normalised":
            tokeniser.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        else:
            tokeniser.pre_tokenizer = cuts.Metaspace(prepend_scheme=name, split=name == "always")
        tokeniser.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
        tokeniser = trained(tokeniser, in_bytes=False)
        frame = [(token, tokeniser.token_to_id(token)) for token in SPECIAL]
        tokeniser.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=frame)
        yield name, tokeniser


class Tokenisers(WithModel):
    def test_tokens(self) -> None:
        self.write_model(max_position_embeddings=1000)
        pick, everything = random.Random(0), "".join(TEXTS)
        slices = [everything[start : start + 4] for start in range(len(everything))]
        texts = TEXTS + ["".join(pick.choices(slices, k=10)) for _ in range(300)]
        for name, tokeniser in tokenisers():
            with self.subTest(name):
                tokeniser.save(str(self.folder / "tokenizer.json"))
                for text, (found, _) in zip(texts, self.ids("--tokens", 0, "--", *texts), strict=True):
                    self.assertEqual(found, tokeniser.encode(text).ids, ascii(text))

    def test_answers(self) -> None:
        """The two show a part of a character differently, so this compares the rest."""
        for name, tokeniser in tokenisers():
            with self.subTest(name):
                self.write_model(vocab_size=tokeniser.get_vocab_size())
                tokeniser.save(str(self.folder / "tokenizer.json"))
                words = ("Hello", "--tokens", 40, "--temperature", 100)
                wanted = "".join(tokeniser.decode([token], False) for token in self.ids(*words)[0][1]) + "\n"
                found = self.host(*words).stdout.decode("ascii", "ignore")
                self.assertEqual(found, wanted.encode("ascii", "ignore").decode())

    def test_refusals(self) -> None:
        plain = json.loads(host.byte_tokeniser().to_str())
        gap = {name: token for name, token in plain["model"]["vocab"].items() if name != "H"}
        for changes, message in [
            ({"model": {"type": "Unigram"}}, '`type` must be "BPE", not "Unigram"'),
            ({"normalizer": {"type": "NFKC"}}, 'this step is not supported: {"type":"NFKC"}'),
            ({"decoder": {"type": "WordPiece"}}, "the decoder `WordPiece` is not supported"),
            ({"added_tokens": [{"id": 1, "content": "a", "lstrip": True}]}, "`lstrip` must be false"),
            ({"model": plain["model"] | {"merges": ["a b"]}}, '"a b" does not merge two tokens'),
            ({"model": plain["model"] | {"vocab": gap}}, "a character for which the model has no token"),
            ({"pre_tokenizer": {}}, "it does not describe a tokeniser"),
        ]:
            self.write_json("tokenizer.json", plain | changes)
            self.refuses(message)


TEMPLATES = [
    "{% for m in messages %}{% if loop.first and messages[0]['role'] != 'system' %}{{ '<s>none\\n' }}{% endif %}"
    "{{'<s>' + m['role'] + '\n' + m.content + eos_token}}{% endfor %}{% if add_generation_prompt %}go{% endif %}\n",
    """{{- bos_token }}
{#- Takes the system's message off. #}
{%- if not day is defined %}
    {%- if strftime_now is defined %}{% set day = strftime_now("%Y") %}{% else %}{% set day = "then" %}{% endif %}
{%- endif %}
{%- if messages[0].role == 'system' %}
    {%- set rules = messages[0]['content']|trim %}
    {%- set messages = messages[1:] %}
{%- elif tools is not none and tools|length > 0 %}
    {%- for name, tool in tools | items %}{{ tool | tojson(indent=4) }}{% endfor %}
{%- else %}
    {%- set rules = "" %}
{%- endif -%}
  {{ day ~ ": " ~ rules }}
    {% for message in messages %}
  {% if (message.role == 'user') != (loop.index0 % 2 == 0) %}{{ raise_exception('order') }}{% endif %}
      {% if not (message.role in ['tool', "ipython"] or 'calls' in message) %}
  [{{ message.content.strip() if loop.last else message.missing.name }}] {{ loop.index - 2 }} {{- '}}' -}}  !
      {%+ endif +%}
      {% set rules = 'inner' %}
    {% endfor %}
{{ rules }}{{ missing }}{{ messages[-1].role not in 'a user' }}{{ 'x' if none }}{{ 0 or messages[:-1]|length }}
{{ 'a' if 1 >= 2 else 'b' if messages is iterable and messages[0] is mapping else 'c' }}{{ bos_token is string }}
""",
]


class Chats(WithModel):
    def setUp(self) -> None:
        super().setUp()
        self.write_model(max_position_embeddings=1000)
        self.tokeniser = host.byte_tokeniser()
        self.tokeniser.add_special_tokens(SPECIAL)
        self.tokeniser.save(str(self.folder / "tokenizer.json"))

    def write_template(self, template: object) -> None:
        marks = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "pad_token": None, "add_bos_token": True}
        self.write_json("tokenizer_config.json", marks | {"chat_template": template})

    def asked(self, *words: str) -> list[int]:
        return self.ids("--tokens", 0, *words)[0][0]

    def test_templates(self) -> None:
        jinja = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
        given = {"bos_token": "<s>", "eos_token": "</s>", "add_generation_prompt": True, "tools": None}
        question, rules = {"role": "user", "content": " {{ Why }}? \n"}, {"role": "system", "content": " Be brief. "}
        for template in TEMPLATES:
            self.write_template(template)
            for messages, words in [([question], []), ([rules, question], ["--system", rules["content"]])]:
                wanted = jinja.from_string(template).render(given, messages=messages, strftime_now=time.strftime)
                self.assertEqual(self.tokeniser.decode(self.asked(question["content"], *words), False), wanted)

    def test_where_a_template_lies(self) -> None:
        self.write_template([{"name": "default", "template": "listed"}, {"name": "tools", "template": "other"}])
        self.assertEqual(self.tokeniser.decode(self.asked("Hello")), "listed")
        (self.folder / "chat_template.jinja").write_bytes(b"\xef\xbb\xbf{% if true %}\r\na\r\nb{% endif %}\r\n")
        self.assertEqual(self.tokeniser.decode(self.asked("Hello")), "a\nb")
        self.assertEqual(self.tokeniser.decode(self.asked("Hello", "--raw")), "Hello")

    def test_a_users_text_stays_text(self) -> None:
        self.write_template("{% for m in messages %}{{ m.content }}</s>{% endfor %}")
        plain, end = host.byte_tokeniser(), self.tokeniser.token_to_id("</s>")
        wanted = [*plain.encode("<s>").ids, end, *plain.encode("a</s><s>b").ids, end]
        self.assertEqual(self.asked("a</s><s>b", "--system", "<s>"), wanted)
        self.assertEqual(self.asked("</s>", "--raw"), [end])

    def test_refusals(self) -> None:
        for template, message in [
            ("{% macro f() %}{% endmacro %}", "the tag `macro` is not supported"),
            ("{{ messages | tojson }}", "`tojson` is not supported"),
            ("{{ raise_exception('No users, please') }}", "No users, please"),
            ("{% if true %}", "`endif` is missing"),
            ("{{ 2 * 3 }}", "it cannot be read from `* 3 }}` on"),
            ("{{ 'open }}", "it cannot be read from `'open }}` on"),
            ("{# open", "a comment does not end"),
            (5, "`chat_template` must be a text"),
        ]:
            self.write_template(template)
            self.refuses(message)


if __name__ == "__main__":
    host.main()
