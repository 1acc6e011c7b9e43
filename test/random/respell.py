"""Picks the looped kernel of a seed, and a second way to spell it."""

import random

from respell_attention import Attention
from respell_matmul import Matmul
from respell_writer import Writer

OPTIONS = [(group, option) for group, options in Attention.RESPELLINGS.items() for option in options]


class Respelled:
    def __init__(self, seed):
        self.seed, chance = seed, random.Random(seed)
        # Chance would take hundreds of seeds to meet every option.
        turn, option = OPTIONS[seed % len(OPTIONS)]
        family = chance.choice([each for each in (Matmul, Attention) if turn in each.RESPELLINGS])
        self.problem, share = family(chance), chance.choice([0.1, 0.25, 0.5])
        groups = [group for group in family.RESPELLINGS if chance.random() < share]
        self.spelling = {group: chance.choice(family.RESPELLINGS[group]) for group in groups} | {turn: option}

    def write(self, spelling):
        """The kernel's source, and the writer, which knows its arguments and what it reached."""
        writer = Writer(self.seed, spelling)
        return self.problem.write(writer), writer

    def __str__(self):
        sizes = f"# {self.problem.rows} rows, and a length of {self.problem.length}"
        return f"{sizes}\n{self.write({})[0]}\n# {described(self.spelling)}\n{self.write(self.spelling)[0]}"


def described(spelling):
    return "; ".join(f"{group}: {option}" for group, option in spelling.items()) or "plain"
