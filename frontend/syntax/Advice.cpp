//===- Advice.cpp - What the writer of a mistake may have meant -----------===//
#include "frontend/syntax/Advice.h"

#include "frontend/syntax/Diagnostic.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

namespace tilec::frontend {
namespace {

/// No longer name gets advice, which would take long to find.
constexpr size_t longestName = 64;

struct Habit {
  std::string_view pattern, advice;
};

/// Each pattern must match a whole name.
constexpr Habit names[] = {
    {"load|make_block_ptr|advance|make_tensor_descriptor",
     "read a tensor by subscripts, as in `x[i]`, which needs no pointer and no mask at its edge"},
    {"store", "write a tensor by subscripts, as in `y[i] = value`, which needs no pointer and no "
              "mask at its edge"},
    {"stride|data_ptr", "subscripts apply a tensor's strides by themselves, as in `x[i, j]`"},
    {"constexpr",
     "a compile-time parameter stands in square brackets: `kernel k[BLOCK = 128](...)`"},
    {"static_range", "write `unroll`"},
    {"static_assert|device_assert", "write `assert condition, \"message\"`"},
    {"static_print|device_print|printf", "write `print`"},
    {"associative_scan", "write `scan(x, combine, axis=)`"},
    {"trans|transpose", "write `x.T` or `permute(x, axes)`"},
    {"expand_dims|unsqueeze", "add an axis with `None`, as in `x[:, None]`"},
    {"view|ravel|flatten|squeeze", "write `reshape(x, shape)`"},
    {"cast|astype|half", "write a cast as `f32(x)` or `x.to(f32)`"},
    {"cat|concatenate", "write `concat([x, y], axis=)`"},
    {"join", "write `stack([x, y], axis=-1)`"},
    {"gather|take_along_axis", "write `take_along(x, indices, axis=)`"},
    {"conv[123]d", "write `conv`"},
    {"conv_transpose[123]d", "write `conv_transpose`"},
    {"(max|avg)_pool[123]d", "write `max_pool` or `avg_pool`"},
    {"chunk", "write `split(x, parts, axis=)`"},
    {"repeat_interleave", "write `repeat(x, n, axis=)`"},
    {"arctan2?", "write `atan` or `atan2`"},
    {"finfo|iinfo", "write `T.max`, `T.min` or `T.eps`"},
    {"matmul", "write `a @ b`"},
    {"size|numel", "extents are in `x.shape`"},
    {"next_power_of_2", "write `next_pow2`"},
    {"umulhi", "write `mulhi`"},
    {"clip", "write `clamp`"},
    {"multiple_of|max_contiguous|assume",
     "leave it out, as the compiler finds alignment by itself"},
    {"debug_barrier|__syncthreads", "leave it out, as a program's accesses keep their order"},
    {"float", "write `f32(x)` for a cast, and `inf` for infinity"},
    {"float32", "write `f32`"},
    {"float16", "write `f16`"},
    {"bfloat16", "write `bf16`"},
    {"float64|double", "write `f64`"},
    {"float8.*", "write `f8e4m3` or `f8e5m2`"},
    {"u?int(1|8|16|32|64)", "the integer types are `bool`, `i8` to `i64`, and `u8` to `u64`"},
    {"jit", "write `@grid(...)` above a `kernel`, and nothing above a `def`"},
    {"autotune", "write `@tune(BLOCK = [64, 128])`"},
};

constexpr Habit keywords[] = {
    {"dim|dims", "write `axis=`"},
    {"correction|unbiased", "write `ddof=`"},
    {"ignore_index", "write `ignore=`"},
    {"kernel_size", "write `size=`"},
    {"keep_dims|keepdim", "write `keepdims=`"},
    {"input_precision|allow_tf32", "write `precision=`"},
    {"num_warps", "write `warps=`"},
    {"num_stages", "write `stages=`"},
    {"sem", "write `order=`"},
    {"dtype|out_dtype",
     "give a type with no keyword, as in `zeros(shape, f32)`, or cast the result"},
};

/// The first pattern that matches a part of the line is taken.
constexpr Habit lines[] = {
    {"^@ *(triton\\.)?(autotune|heuristics)", "list candidates with `@tune(BLOCK = [64, 128])`"},
    {"^@ *(triton\\.|jit)",
     "instead of `@triton.jit`, write `@grid(...)` above `kernel name(...):`, and nothing above a "
     "helper's `def`"},
    {"constexpr", "instead of `tl.constexpr`, put a compile-time parameter in square brackets: "
                  "`kernel name[BLOCK = 128](...)`"},
    {"^(import +[a-zA-Z]|from +[a-zA-Z.]+ +import)",
     "built-ins need no import, and another file is named as in `import \"file.tile\"`"},
    {"^(func|kernel) [a-zA-Z0-9_]+ *\\[([^]]*, *)?[a-zA-Z0-9_]+ *[],]",
     "a parameter needs a default, as in `[T = f32]` or `[BLOCK = 128]`"},
    {"^def .*(: *(out|inout) |->)", "a helper declares no modes and no result"},
    {"^def [a-zA-Z0-9_]+ *[[(]",
     "an entry is written `kernel name[BLOCK = 128](x: f32[N]):`, and a "
     "helper `def name(a, b):`"},
    {"^kernel ",
     "a kernel is declared as in `kernel name[BLOCK = 128](x: f32[N], y: out f32[N]):`"},
    {"^[a-zA-Z_][a-zA-Z0-9_]* *=", "outside a kernel, write `const NAME = value`"},
    {"lambda |^[ \t]+def ", "define a helper with `def` at the top of the file, and use its name"},
    {"[(, ]f[\"']", "strings take no fields, so write `print(\"x is\", x)`"},
    {"&&|\\|\\||![^=]", "write `and`, `or` and `not` for scalars, and `&`, `|` and `~` for tiles"},
    {"else +if ", "write `elif`"},
    {"^[ \t]*(if|elif|else|for|while)( [^:]*)?$", "a line that starts a block ends in `:`"},
};

std::string adviceIn(llvm::ArrayRef<Habit> habits, std::string_view name) {
  for (auto [pattern, advice] : habits)
    if (name.size() <= longestName && llvm::Regex("^(" + std::string(pattern) + ")$").match(name))
      return "; " + std::string(advice);
  return "";
}

} // namespace

std::string didYouMean(std::string_view name, const std::vector<std::string> &candidates) {
  const std::string *best = nullptr;
  // A name of one or two letters is near too many others, unless only its case differs.
  unsigned most = name.size() < 3 ? 0 : name.size() < 5 ? 1 : 2, least = most + 1;
  for (const std::string &candidate : candidates) {
    if (name.size() > longestName || candidate.size() > longestName || candidate == name)
      continue;
    unsigned distance = llvm::StringRef(name).edit_distance_insensitive(candidate, true, least);
    if (distance == 2 && std::ranges::is_permutation(name, candidate))
      distance = 1;
    if (distance < least) {
      least = distance;
      best = &candidate;
    }
  }
  return best ? "; did you mean " + quote(*best) + "?" : "";
}

bool isPythonModule(std::string_view name) {
  return llvm::is_contained({"tl", "triton", "libdevice", "np", "numpy", "jnp", "torch", "math"},
                            name);
}

std::string adviceForName(std::string_view name) { return adviceIn(names, name); }

std::string adviceForKeyword(std::string_view name) { return adviceIn(keywords, name); }

std::string adviceForLine(std::string_view line) {
  constexpr size_t longest = 1000;
  for (auto [pattern, advice] : lines)
    if (llvm::Regex(pattern).match(llvm::StringRef(line).take_front(longest).split('#').first))
      return "; " + std::string(advice);
  return "";
}

} // namespace tilec::frontend
