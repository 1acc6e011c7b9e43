//===- Integer.cpp - Integer, bit and predicate arithmetic ----------------===//
#include "simulator/isa/Decoder.h"
#include "simulator/machine/Machine.h"

#include <algorithm>
#include <utility>

namespace tilec::sim {
namespace {

using U = std::uint64_t;
using S = std::int64_t;
using Wide = __int128_t;

/// One lane's operands, extended to 64 bits as their types say.
struct In {
  U a, b, c, d;
  int bits;
  bool isSigned;

  Wide wide(U value) const { return isSigned ? Wide(S(value)) : Wide(value); }
  bool less() const { return isSigned ? S(a) < S(b) : a < b; }
  U ones() const { return ~0ULL >> (64 - bits); }
  U high() const { return U(__uint128_t(wide(a)) * __uint128_t(wide(b)) >> bits); }
};

/// Each letter of `operands` is a source: `t` of the instruction's type, `f` the same but maybe a
/// float, `w` twice as wide, `u` a `u32`, `p` a predicate.
template <typename Function>
Decode row(std::string_view operands, Function function) {
  return [=](Decoder &decoder) -> Action {
    Type type = decoder.type();
    bool paired = std::exchange(type.count, 1) == 2;
    if (type.isFloat() && (paired || operands[0] != 'f'))
      decoder.unknown();
    Register result = decoder.destination();
    std::array<Register, 4> rows{};
    std::array<Type, 4> types{u64, u64, u64, u64};
    for (size_t i = 0; i < operands.size(); ++i) {
      char kind = operands[i];
      types[i] = kind == 't' || kind == 'f' ? type : kind == 'w' ? u64 : kind == 'u' ? u32 : pred;
      rows[i] = decoder.source(types[i]);
    }
    return [=](Step &step) {
      const Row &a = step[rows[0]], &b = step[rows[1]], &c = step[rows[2]], &d = step[rows[3]];
      auto compute = [&](int lane, int shift) -> U {
        return function(In{types[0].extend(a[lane] >> shift), types[1].extend(b[lane] >> shift),
                           types[2].extend(c[lane]), types[3].extend(d[lane]), type.bits,
                           type.isSigned()});
      };
      step.set(result, [&](int lane) {
        return paired ? compute(lane, 16) << 16 | (compute(lane, 0) & 0xffff) : compute(lane, 0);
      });
    };
  };
}

U lowBits(U count) { return count >= 64 ? ~0ULL : (1ULL << count) - 1; }

U extractField(In x) {
  U start = x.b & 0xff, length = x.c & 0xff, top = x.bits - 1;
  if (length == 0)
    return 0;
  U kept = start > top ? 0 : lowBits(std::min(length, x.bits - start));
  bool negative = x.isSigned && x.a >> std::min(start + length - 1, top) & 1;
  return (x.a >> std::min(start, top) & kept) | (negative ? ~kept : 0);
}

U insertField(In x) {
  U start = x.c & 0xff, field = lowBits(x.d & 0xff);
  return start >= U(x.bits) ? x.b : (x.b & ~(field << start)) | (x.a & field) << start;
}

U permuteBytes(In x) {
  U result = 0;
  for (int i = 0; i < 4; ++i) {
    U selector = x.c >> 4 * i, byte = (x.b << 32 | x.a) >> 8 * (selector & 7) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

U lookUpLogic(In x) {
  U result = 0;
  for (int i = 0; i < 8; ++i)
    if (x.d >> i & 1)
      result |= (i & 4 ? x.a : ~x.a) & (i & 2 ? x.b : ~x.b) & (i & 1 ? x.c : ~x.c);
  return result;
}

int significantBits(In x) { return std::bit_width(x.isSigned && S(x.a) < 0 ? ~x.a : x.a); }

enum class Sum { Add, Subtract, LowProduct, HighProduct };

/// The sums of several words, which pass a carry from one instruction to the next.
Decode carrying(Sum sum, bool carryIn, bool carryOut) {
  return [=](Decoder &decoder) -> Action {
    bool multiplies = sum >= Sum::LowProduct, high = sum == Sum::HighProduct;
    bool keepsCarry = carryOut || decoder.take("cc");
    Type type = decoder.type();
    Register result = decoder.destination(), a = decoder.source(type), b = decoder.source(type);
    Register c = multiplies ? decoder.source(type) : b;
    return [=](Step &step) {
      step.set(result, [&](int lane) {
        In x{type.extend(step[a][lane]),
             type.extend(step[b][lane]),
             step[c][lane],
             0,
             type.bits,
             type.isSigned()};
        Wide left = (!multiplies ? x.a : high ? x.high() : x.a * x.b) & x.ones();
        Wide right = Wide(x.c & x.ones()) + (carryIn && step.warp.carry & bit(lane));
        Wide total = sum == Sum::Subtract ? left - right : left + right;
        if (keepsCarry)
          step.warp.carry = (step.warp.carry & ~bit(lane)) | Mask(total >> x.bits != 0) << lane;
        return U(total);
      });
    };
  };
}

} // namespace

void addIntegerArithmetic(Table &table) {
#define ROW(name, operands, value) table[name] = row(operands, [](In x) -> U { return value; })
  ROW("add", "tt", x.a + x.b);
  ROW("sub", "tt", x.a - x.b);
  ROW("mul.lo", "tt", x.a * x.b);
  ROW("mul.wide", "tt", x.a * x.b);
  ROW("mul.hi", "tt", x.high());
  ROW("mad.lo", "ttt", x.a * x.b + x.c);
  ROW("mad.wide", "ttw", x.a * x.b + x.c);
  ROW("mad.hi", "ttt", x.high() + x.c);
  ROW("div", "tt", x.b ? U(x.wide(x.a) / x.wide(x.b)) : ~0ULL);
  ROW("rem", "tt", x.b ? U(x.wide(x.a) % x.wide(x.b)) : ~0ULL);
  ROW("neg", "t", -x.a);
  ROW("abs", "t", S(x.a) < 0 ? -x.a : x.a);
  ROW("min", "tt", x.less() ? x.a : x.b);
  ROW("max", "tt", x.less() ? x.b : x.a);
  ROW("min.relu", "tt", std::max(std::min(S(x.a), S(x.b)), S(0)));
  ROW("max.relu", "tt", std::max(std::max(S(x.a), S(x.b)), S(0)));
  ROW("sad", "ttt", x.c + (x.less() ? x.b - x.a : x.a - x.b));
  ROW("and", "tt", x.a & x.b);
  ROW("or", "tt", x.a | x.b);
  ROW("xor", "tt", x.a ^ x.b);
  ROW("not", "t", ~x.a);
  ROW("cnot", "t", x.a == 0);
  ROW("lop3", "tttu", lookUpLogic(x));
  ROW("shl", "tu", x.b < 64 ? x.a << x.b : 0);
  ROW("shr", "tu", U(x.wide(x.a) >> std::min<U>(x.b, 64)));
  ROW("shf.l.wrap", "ttu", (x.b << 32 | x.a) << x.c % 32 >> 32);
  ROW("shf.l.clamp", "ttu", (x.b << 32 | x.a) << std::min<U>(x.c, 32) >> 32);
  ROW("shf.r.wrap", "ttu", (x.b << 32 | x.a) >> x.c % 32);
  ROW("shf.r.clamp", "ttu", (x.b << 32 | x.a) >> std::min<U>(x.c, 32));
  ROW("popc", "t", std::popcount(x.a));
  ROW("clz", "t", x.bits - std::bit_width(x.a));
  ROW("brev", "t", __builtin_bitreverse64(x.a) >> (64 - x.bits));
  ROW("bfind", "t", significantBits(x) - 1);
  ROW("bfind.shiftamt", "t", significantBits(x) ? x.bits - significantBits(x) : -1);
  ROW("bfe", "tuu", extractField(x));
  ROW("bfi", "ttuu", insertField(x));
  ROW("bmsk.clamp", "uu", x.a < 32 ? lowBits(x.b) << x.a : 0);
  ROW("szext.clamp", "tu", extractField({x.a, 0, std::min<U>(x.b, 32), 0, 32, x.isSigned}));
  ROW("prmt", "ttt", permuteBytes(x));
  ROW("selp", "ffp", x.c ? x.a : x.b);
  ROW("copysign", "ff", (x.a & ~(x.ones() / 2)) | (x.b & x.ones() / 2));
#undef ROW
  table["add.cc"] = carrying(Sum::Add, false, true);
  table["addc"] = carrying(Sum::Add, true, false);
  table["sub.cc"] = carrying(Sum::Subtract, false, true);
  table["subc"] = carrying(Sum::Subtract, true, false);
  table["mad.lo.cc"] = carrying(Sum::LowProduct, false, true);
  table["madc.lo"] = carrying(Sum::LowProduct, true, false);
  table["mad.hi.cc"] = carrying(Sum::HighProduct, false, true);
  table["madc.hi"] = carrying(Sum::HighProduct, true, false);
}

} // namespace tilec::sim
