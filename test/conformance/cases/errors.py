"""Mistakes that users make, and ways of saving a source file that are not mistakes.

A message is asked only for what any good one holds: the user's own name, the offending numbers, or the words that the
language's definition promises.
"""

import textwrap

import numpy as np
from case import Case

CASES = []
MARK = "  # <-"


def mistake(name, source, words, entry=None, **args):
    """Adds a case that must fail. Where a line ends in MARK, the message must point at it."""
    lines = textwrap.dedent(source).lstrip("\n").split("\n")
    line = next((number for number, text in enumerate(lines, 1) if text.endswith(MARK)), None)
    CASES.append(Case(name, source.replace(MARK, ""), args, entry=entry, error=words, error_line=line))


def ramp(*shape, dtype=np.float32):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


# Habits from Python and Triton

mistake(
    "triton_prefix",
    """
    @grid(1)
    kernel k(x: f32[8], y: out f32[8]):
        i = arange(8)
        v = tl.load(x[i])  # <-
        y[i] = v
    """,
    ["tl"],
    x=ramp(8),
)
mistake(
    "max_of_a_tile_and_zero",
    """
    @grid(1)
    kernel k(x: f32[8], y: out f32[8]):
        v = x[:]
        y[:] = max(v, 0)  # <-
    """,
    ["maximum", "axis="],
    x=ramp(8),
)
mistake(
    "assignment_to_a_tile_element",
    """
    @grid(1)
    kernel k(x: f32[8], y: out f32[8]):
        v = x[:]
        v[3] = 0.0  # <-
        y[:] = v
    """,
    ["where"],
    x=ramp(8),
)
mistake(
    "if_on_a_tile",
    """
    @grid(1)
    kernel k(x: f32[8], y: out f32[8]):
        v = x[:]
        if v > 0:  # <-
            y[:] = v
    """,
    [],
    x=ramp(8),
)
mistake(
    "and_between_tiles",
    """
    @grid(1)
    kernel k(x: f32[8], y: out f32[8]):
        v = x[:]
        inside = v > 1 and v < 5  # <-
        y[:] = where(inside, v, 0.0)
    """,
    [],
    x=ramp(8),
)
mistake(
    "tile_sized_by_a_dimension",
    """
    @grid(1)
    kernel k(x: f32[LENGTH], y: out f32[LENGTH]):
        i = arange(LENGTH)  # <-
        y[i] = x[i]
    """,
    ["LENGTH"],
    x=ramp(8),
)
mistake(
    "recursive_helper",
    """
    def countdown(n):
        if n <= 0:
            return n
        return countdown(n - 1)

    @grid(1)
    kernel k(n: int, y: out int[]):
        y[] = countdown(n)
    """,
    ["countdown"],
    n=3,
)

# Types

mistake(
    "product_of_f32_and_bf16",
    """
    @grid(1)
    kernel k(a: bf16[16, 16], b: bf16[16, 16], c: out f32[16, 16]):
        scaled = a[:, :] * 0.5
        c[:, :] = scaled @ b[:, :]  # <-
    """,
    ["f32", "bf16"],
    a=ramp(16, 16),
    b=ramp(16, 16),
)
mistake(
    "signed_plus_unsigned",
    """
    @grid(1)
    kernel k(a: i32[8], b: u32[8], y: out i64[8]):
        y[:] = a[:] + b[:]  # <-
    """,
    ["i32", "u32"],
    a=ramp(8, dtype=np.int32),
    b=ramp(8, dtype=np.uint32),
)
mistake(
    "float_stored_to_an_integer_tensor",
    """
    @grid(1)
    kernel k(x: i32[8], y: out i32[8]):
        half = x[:] / 2
        y[:] = half  # <-
    """,
    [],
    x=ramp(8, dtype=np.int32),
)
mistake(
    "literal_too_large_for_its_operand",
    """
    @grid(1)
    kernel k(x: i32[8], y: out i64[8]):
        y[:] = x[:] + 5000000000  # <-
    """,
    ["5000000000"],
    x=ramp(8, dtype=np.int32),
)
mistake(
    "infinite_fill_for_a_type_without_infinity",
    """
    @grid(1)
    kernel k(x: f8e4m3[N], y: out f32[N]):
        i = arange(16)
        v = where(i < N, x[i], -inf)  # <-
        y[i] = softmax(v)
    """,
    ["inf"],
    x=ramp(10),
)
mistake(
    "variable_changes_type_in_a_loop",
    """
    @grid(1)
    kernel k(x: f16[N, 8], y: out f16[8]):
        running = zeros([8], f16)
        for i in range(N):
            running = running + x[i, :]
        y[:] = running
    """,
    ["running", "f16", "f32"],
    x=ramp(3, 8, dtype=np.float16),
)
mistake(
    "integer_literal_accumulates_floats",
    """
    @grid(1)
    kernel k(x: f32[N], y: out f32[]):
        running = 0
        for i in range(N):
            running += x[i]
        y[] = running
    """,
    ["running"],
    x=ramp(8),
)

# Shapes and subscripts

mistake(
    "shapes_do_not_broadcast",
    """
    @grid(1)
    kernel k(x: f32[N], y: out f32[]):
        a = x[arange(24)]
        b = x[arange(40)]
        y[] = sum(a + b)  # <-
    """,
    ["24", "40"],
    x=ramp(64),
)
mistake(
    "product_with_a_forgotten_transpose",
    """
    @grid(1)
    kernel k(q: f16[16, 48], keys: f16[32, 48], s: out f32[16, 32]):
        s[:, :] = q[:, :] @ keys[:, :]  # <-
    """,
    ["48", "32"],
    q=ramp(16, 48, dtype=np.float16),
    keys=ramp(32, 48, dtype=np.float16),
)
mistake(
    "too_many_subscripts",
    """
    @grid(1)
    kernel k(matrix: f32[4, 8], y: out f32[8]):
        y[:] = matrix[2, :, 0]  # <-
    """,
    ["matrix"],
    matrix=ramp(4, 8),
)
mistake(
    "negated_name_as_a_subscript",
    """
    @grid(1)
    kernel k(x: f32[N], back: int, y: out f32[]):
        y[] = x[-back]  # <-
    """,
    ["N - back"],
    x=ramp(8),
    back=2,
)
mistake(
    "negated_name_as_a_bound",
    """
    @grid(1)
    kernel k[TAIL = 3](x: f32[N], y: out f32[TAIL]):
        y[:] = x[-TAIL:]  # <-
    """,
    ["N - TAIL"],
    x=ramp(8),
)
mistake(
    "slice_of_run_time_length_in_a_kernel",
    """
    @grid(1)
    kernel k(x: f32[N], lo: int, hi: int, y: out f32[]):
        y[] = sum(x[lo:hi])  # <-
    """,
    [],
    x=ramp(8),
    lo=2,
    hi=6,
)

# Modes and names

mistake(
    "write_to_a_read_only_argument",
    """
    @grid(1)
    kernel k(x: f32[8], target: f32[8]):
        target[:] = x[:]  # <-
    """,
    ["target"],
    x=ramp(8),
    target=ramp(8),
)
mistake(
    "atomic_on_an_out_argument",
    """
    @grid(2)
    kernel k(x: f32[8], total: out f32[]):
        atomic_add(total[], sum(x[:]))  # <-
    """,
    ["total"],
    x=ramp(8),
)
mistake(
    "read_of_an_out_argument",
    """
    @grid(1)
    kernel k(x: f32[8], doubled: out f32[8], total: out f32[]):
        doubled[:] = 2 * x[:]
        total[] = sum(doubled[:])  # <-
    """,
    ["doubled"],
    x=ramp(8),
)
mistake(
    "plus_equals_on_an_out_argument",
    """
    @grid(1)
    kernel k(x: f32[8], total: out f32[8]):
        total[:] = 0.0
        total[:] += x[:]  # <-
    """,
    ["total"],
    x=ramp(8),
)
mistake(
    "read_of_a_tensor_that_is_none",
    """
    @grid(1)
    kernel k(x: f32[8], y: out f32[8], bias: f32[8] = None):
        y[:] = x[:] + bias[:]  # <-
    """,
    ["bias"],
    x=ramp(8),
)
mistake(
    "written_tensor_defaults_to_none",
    """
    @grid(1)
    kernel k(x: f32[8], y: out f32[8], total: inout f32[8] = None):  # <-
        y[:] = x[:]
    """,
    ["total"],
    x=ramp(8),
)
mistake(
    "misspelt_name",
    """
    @grid(1)
    kernel k(x: f32[8], y: out f32[8]):
        offsets = arange(8)

        # Blank lines and comments count as lines.
        y[offsets] = x[ofsets]  # <-
    """,
    ["ofsets"],
    x=ramp(8),
)
mistake(
    "variable_set_on_one_path",
    """
    @grid(1)
    kernel k(x: f32[8], flag: bool, y: out f32[8]):
        if flag:
            doubled = 2 * x[:]
        y[:] = doubled  # <-
    """,
    ["doubled"],
    x=ramp(8),
    flag=True,
)

# Whole-tensor functions

mistake(
    "func_reads_an_out_argument",
    """
    func f(x: f32[N], doubled: out f32[N]) -> f32[]:
        doubled[...] = 2 * x
        return sum(doubled)  # <-
    """,
    ["doubled"],
    x=ramp(8),
)
mistake(
    "func_stores_into_a_computed_value",
    """
    func f(x: f32[N]) -> f32[N]:
        doubled = 2 * x
        doubled[0] = 1.0  # <-
        return doubled
    """,
    [],
    x=ramp(8),
)
mistake(
    "func_broadcasts_across_an_opaque_operation",
    """
    func f(x: f32[N]) -> f32[N]:
        return x + x[:N // 2 * 2]  # <-
    """,
    [],
    x=ramp(8),
)
mistake(
    "func_reshape_fails_at_launch",
    """
    func f(x: f32[N], rows: int) -> f32[rows, N // rows]:
        return reshape(x, [rows, N // rows])
    """,
    [],
    x=ramp(14),
    rows=4,
)
mistake(
    "func_passes_a_tensor_of_another_type",
    """
    func total(x: f32[N]) -> f32[]:
        return sum(x)

    func f(halves: f16[N]) -> f32[]:
        return total(halves)
    """,
    ["f16", "f32"],
    entry="f",
    halves=ramp(8, dtype=np.float16),
)

BUMP = """
    func bump(target: inout f32[N]):
        target[...] = target + 1

    func f(x: f32[2, N], y: inout f32[2, N], fresh: out f32[N]):
        bump({})  # <-
"""
for name, passed in {
    "func_passes_a_read_only_view_to_be_written": "x[0, :]",
    "func_passes_a_gather_to_be_written": "y[0, arange(N) // 2]",
    "func_passes_an_out_argument_as_inout": "fresh",
}.items():
    mistake(name, BUMP.format(passed), [], entry="f", x=ramp(2, 8), y=ramp(2, 8))

# Syntax

mistake(
    "missing_colon",
    """
    @grid(1)
    kernel k(x: f32[8], y: out f32[8]):
        for i in range(8)  # <-
            y[i] = x[i]
    """,
    [],
    x=ramp(8),
)
mistake(
    "indentation_matches_no_block",
    """
    @grid(1)
    kernel k(x: f32[8], y: out f32[8]):
        for i in range(8):
            v = x[i]
          y[i] = v  # <-
    """,
    [],
    x=ramp(8),
)

# Launches

ADD = """
    @grid(cdiv(LENGTH, 16))
    kernel add(first: i32[LENGTH], second: i32[LENGTH], y: out i32[LENGTH]):
        assert LENGTH % 4 == 0, "the length must be a multiple of four"
        i = program_id(0) * 16 + arange(16)
        y[i] = first[i] + second[i]
"""
mistake(
    "dimension_differs_between_arguments", ADD, ["36", "44"], first=ramp(36, dtype="i4"), second=ramp(44, dtype="i4")
)
mistake("missing_argument", ADD, ["second"], first=ramp(36, dtype="i4"))
mistake("float_file_for_an_integer_argument", ADD, ["second"], first=ramp(36, dtype="i4"), second=ramp(36))
mistake("failed_launch_assert", ADD, ["a multiple of four"], first=ramp(37, dtype="i4"), second=ramp(37, dtype="i4"))
mistake(
    "offset_dimension_differs_between_arguments",
    """
    @grid(B)
    kernel k(starts: i32[B + 1], lengths: inout i32[B]):
        lengths[program_id(0)] = starts[program_id(0) + 1] - starts[program_id(0)]
    """,
    ["starts"],
    starts=ramp(8, dtype="i4"),
    lengths=ramp(8, dtype="i4"),
)

# Source files that must be accepted

PLAIN = """\
@grid(1)
kernel k(x: i32[8], y: out i32[8]):
    v = x[:]
    for i in range(3):
        v = 2 * v
    y[:] = v + 1
"""
CONTINUED = """\
@grid(
    1,
)
kernel k(
    x: i32[8],  # A comment inside brackets.

  y: out i32[8],
):
    v = (x[:]
* 8)
    y[:] = v + \\
        1
"""
COMMENTED = '''\
# Größe × 8 → 結果 🙂
@grid(1)
kernel k(x: i32[8], y: out i32[8]):
    """Multiplies by eight (× 8).

A docstring may hold # and ( and 'quotes'.
    """
# A comment at the margin does not end the block.
    y[:] = 8 * x[:] + 1  # naïve "quote
            # Nor does a deeper one start another: \\
'''
VARIANTS = {
    "byte_order_mark": "\ufeff" + PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "tabs": PLAIN.replace("    ", "\t"),
    "no_final_newline": PLAIN.rstrip("\n"),
    "blank_lines_holding_spaces": "  \n"
    + PLAIN.replace(":\n", ":  \n \n").replace("v\n", "v\n\t\n             \n")
    + "   ",
    "non_ascii_comments_and_docstring": COMMENTED,
    "continuation_lines": CONTINUED,
    "continuation_lines_with_crlf": CONTINUED.replace("\n", "\r\n"),
}
for variant, text in VARIANTS.items():
    values = ramp(8, dtype=np.int32)
    CASES.append(Case(f"source_{variant}", text.encode(), dict(x=values), dict(y=8 * values + 1)))
