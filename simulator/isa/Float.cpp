//===- Float.cpp - Floating-point arithmetic and comparisons --------------===//
//
// Operands are widened to `double`, and the result is rounded to its format.
// For sums, products, quotients and roots that equals rounding once, since
// `double` has over twice the digits. Approximate functions are exact here, but
// an approximate quotient is a product with the rounded reciprocal, as on a GPU.
//
//===----------------------------------------------------------------------===//
#include "simulator/isa/Decoder.h"
#include "simulator/machine/Machine.h"

#include <cfenv>
#include <cmath>

namespace tilec::sim {
namespace {

using Values = std::array<double, 32>;
using Function = void (*)(Values &result, const std::array<Values, 3> &in, bool single);

Values widen(const Row &row, Type type, int element, bool flush) {
  Values values;
  for (int lane = 0; lane < 32; ++lane) {
    std::uint64_t bits = row[lane] >> element * type.bits;
    bits = flush ? flushSubnormal(bits, type) : bits;
    values[lane] = toDouble(bits, type);
  }
  return values;
}

struct Arithmetic {
  Function function;
  Type type;
  Rounding rounding;
  bool flush, saturate, relu, keepsNaN;
  Register result;
  std::vector<Register> sources;

  std::uint64_t narrow(double value) const {
    if (saturate)
      value = value > 0 ? std::min(value, 1.0) : 0;
    if (relu && value <= 0)
      value = 0;
    std::uint64_t bits = type.bits == 32 && !std::isnan(value)
                             ? std::bit_cast<std::uint32_t>(float(value))
                             : toFloat(value, type, rounding);
    return flush ? flushSubnormal(bits, type) : bits;
  }

  void operator()(Step &step) const {
    static constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    if (rounding != Rounding::NearestEven)
      std::fesetround(modes[int(rounding)]);
    Row packed{};
    for (int element = 0; element < type.count; ++element) {
      std::array<Values, 3> in;
      for (size_t i = 0; i < sources.size(); ++i)
        in[i] = widen(step[sources[i]], type, element, flush);
      Values out;
      function(out, in, type.bits == 32);
      for (int lane = 0; keepsNaN && lane < 32; ++lane)
        out[lane] = std::isunordered(in[0][lane], in[1][lane]) ? NAN : out[lane];
      for (int lane = 0; lane < 32; ++lane)
        packed[lane] |= narrow(out[lane]) << element * type.bits;
    }
    if (rounding != Rounding::NearestEven)
      std::fesetround(FE_TONEAREST);
    step.set(result, [&](int lane) { return packed[lane]; });
  }
};

void divideByReciprocal(Values &result, const std::array<Values, 3> &in, bool) {
  for (int lane = 0; lane < 32; ++lane) {
    int exponent = 0;
    double fraction = std::frexp(in[1][lane], &exponent);
    result[lane] = in[0][lane] * std::ldexp(double(float(1 / fraction)), -exponent);
  }
}

void addRow(Table &table, std::string_view name, int arity, Function function) {
  table[name] = [=, integer = table[name]](Decoder &decoder) -> Action {
    if (!decoder.hasFloatType()) {
      if (!integer)
        decoder.unknown();
      return integer(decoder);
    }
    bool isApproximate = decoder.take("approx") || decoder.take("full");
    Arithmetic action{isApproximate && name == "div" ? divideByReciprocal : function,
                      decoder.type(),
                      decoder.rounding().value_or(Rounding::NearestEven),
                      decoder.take("ftz"),
                      decoder.take("sat"),
                      decoder.take("relu"),
                      decoder.take("NaN")};
    if (action.rounding == Rounding::NearestAway || action.type == tf32 || action.type.bits == 8 ||
        (action.keepsNaN && arity != 2))
      decoder.unknown();
    action.result = decoder.destination();
    for (int i = 0; i < arity; ++i)
      action.sources.push_back(decoder.source(action.type));
    return action;
  };
}

/// These prefer a number to a NaN, and order -0 before +0.
double least(double a, double b) {
  return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b;
}
double most(double a, double b) { return -least(-a, -b); }

/// A comparison is the set of outcomes for which it holds.
enum Outcome { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

struct Comparison {
  int outcomes, combine;
  bool flush;
  Type type;
  Register a = sink, b = sink;
  Condition other{sink};

  void takeModifiers(Decoder &decoder) {
    int index = decoder.takeOne({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ",
                                 "leu", "gtu", "neu", "geu", "lo", "ls", "hi", "hs"});
    static constexpr int unsignedForms[] = {Less, Less | Equal, Greater, Greater | Equal};
    outcomes = index < 14 ? index + 1 : unsignedForms[index - 14];
    combine = decoder.takeAny({"and", "or", "xor"});
    flush = decoder.take("ftz");
  }
  void takeSources(Decoder &decoder) {
    a = decoder.source(type);
    b = decoder.source(type);
    if (combine >= 0)
      other = decoder.condition();
  }

  Mask compare(const Step &step, int element) const {
    Mask holds = 0;
    auto test = [&](int lane, auto x, auto y) {
      int outcome = x < y ? Less : x == y ? Equal : x > y ? Greater : Unordered;
      holds |= Mask((outcomes & outcome) != 0) << lane;
    };
    if (type.isFloat()) {
      Values x = widen(step[a], type, element, flush), y = widen(step[b], type, element, flush);
      for (int lane = 0; lane < 32; ++lane)
        test(lane, x[lane], y[lane]);
    } else {
      std::uint64_t bias = std::uint64_t(type.isSigned()) << 63;
      for (int lane = 0; lane < 32; ++lane)
        test(lane, type.extend(step[a][lane]) ^ bias, type.extend(step[b][lane]) ^ bias);
    }
    return holds;
  }
  Mask combined(const Step &step, Mask holds) const {
    if (combine < 0)
      return holds;
    Mask with = step.where(other);
    return combine == 0 ? holds & with : combine == 1 ? holds | with : holds ^ with;
  }
};

Action setPredicate(Decoder &decoder) {
  Comparison test{.type = decoder.type()};
  test.takeModifiers(decoder);
  auto [p, q] = decoder.destinationPair();
  test.takeSources(decoder);
  return [=](Step &step) {
    Mask holds = test.compare(step, 0), first = test.combined(step, holds);
    if (q != sink) {
      Mask second = test.combined(step, test.type.count == 2 ? test.compare(step, 1) : ~holds);
      step.set(q, [&](int lane) { return second >> lane & 1; });
    }
    step.set(p, [&](int lane) { return first >> lane & 1; });
  };
}

Action setValue(Decoder &decoder) {
  Type type = decoder.type();
  Comparison test{.type = decoder.type()};
  test.takeModifiers(decoder);
  Register result = decoder.destination();
  test.takeSources(decoder);
  int width = test.type.count == 2 ? 16 : type.bits;
  std::uint64_t truth = type.isFloat() ? toFloat(1, type) : ~0ULL >> (64 - width);
  return [=](Step &step) {
    Mask low = test.combined(step, test.compare(step, 0));
    Mask high = test.type.count == 2 ? test.combined(step, test.compare(step, 1)) : 0;
    step.set(result,
             [&](int lane) { return truth * ((low >> lane & 1) | (high >> lane & 1) << 16); });
  };
}

Action testClass(Decoder &decoder) {
  int kind = decoder.takeOne({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  Type type = decoder.type();
  Register result = decoder.destination(), a = decoder.source(type);
  return [=](Step &step) {
    step.set(result, [&](int lane) {
      double x = toDouble(step[a][lane], type);
      bool subnormal = x != 0 && toDouble(flushSubnormal(step[a][lane], type), type) == 0;
      return std::array{std::isfinite(x),
                        std::isinf(x),
                        !std::isnan(x),
                        std::isnan(x),
                        std::isfinite(x) && !subnormal,
                        subnormal}[kind];
    });
  };
}

} // namespace

void addFloatArithmetic(Table &table) {
#define ROW(name, arity, value)                                                                    \
  addRow(table, name, arity, [](Values &out, const std::array<Values, 3> &in, bool single) {       \
    for (int lane = 0; lane < 32; ++lane) {                                                        \
      [[maybe_unused]] const double &a = in[0][lane], &b = in[1][lane], &c = in[2][lane];          \
      out[lane] = (value);                                                                         \
    }                                                                                              \
  })
  ROW("add", 2, a + b);
  ROW("sub", 2, a - b);
  ROW("mul", 2, a * b);
  ROW("fma", 3, single ? std::fmaf(a, b, c) : std::fma(a, b, c));
  ROW("div", 2, a / b);
  ROW("neg", 1, std::isnan(a) ? a : -a);
  ROW("abs", 1, std::fabs(a));
  ROW("min", 2, least(a, b));
  ROW("max", 2, most(a, b));
  ROW("rcp", 1, 1 / a);
  ROW("sqrt", 1, std::sqrt(a));
  ROW("rsqrt", 1, 1 / std::sqrt(a));
  ROW("ex2", 1, std::exp2(a));
  ROW("lg2", 1, std::log2(a));
  ROW("sin", 1, std::sin(a));
  ROW("cos", 1, std::cos(a));
  ROW("tanh", 1, std::tanh(a));
#undef ROW
  table["mad"] = table["fma"];
  table["setp"] = setPredicate;
  table["set"] = setValue;
  table["testp"] = testClass;
}

} // namespace tilec::sim
