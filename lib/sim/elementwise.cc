#include <algorithm>
#include <bit>
#include <cstdlib>

#include "sim/units.h"

namespace markeb::sim {
namespace {

// How far one step along each axis of the result moves in a patch.
Hwc StepsIn(const Values& patch) {
  const Hwc& size = patch.box.size;
  return {size.h == 1 ? 0 : size.w * size.c, size.w == 1 ? 0 : size.c, size.c == 1 ? 0 : 1};
}

template <typename Combine>
void ForEachPair(const Values& first, const Values& second, Values& result, Combine combine) {
  const Hwc size = result.box.size;
  const Hwc a_steps = StepsIn(first);
  const Hwc b_steps = StepsIn(second);
  int64_t* out = result.values.data();
  for (int64_t y = 0; y < size.h; ++y) {
    for (int64_t x = 0; x < size.w; ++x) {
      const int64_t* a = first.values.data() + y * a_steps.h + x * a_steps.w;
      const int64_t* b = second.values.data() + y * b_steps.h + x * b_steps.w;
      for (int64_t c = 0; c < size.c; ++c, a += a_steps.c, b += b_steps.c) *out++ = combine(*a, *b);
    }
  }
}

// An operand has at most 32 bits after its zero point and its scale, unless the stream is at fault.
void ScaleOperand(const Scaling& scaling, Machine& machine, Values& operand) {
  const Scaler scale(scaling);
  int64_t changed = 0;
  for (int64_t& value : operand.values) {
    const int64_t scaled = scale(value);
    value = Wrap(scaled, 32);
    changed |= scaled ^ value;
  }
  if (changed != 0) machine.NoteUnknown("a scaled operand overflows 32 bits");
}

int64_t Lowest(const Values& operand) { return *std::min_element(operand.values.begin(), operand.values.end()); }

void Shift(const Kernel& kernel, const Values& first, const Values& second, Machine& machine, Values& result) {
  const auto beyond = [](int64_t amount) { return amount < 0 || amount > 31; };
  if (std::any_of(second.values.begin(), second.values.end(), beyond)) machine.NoteUnknown("a shift is not 0 to 31");
  const DataType type = kernel.ifm.type;
  const bool is_u85 = machine.is_u85();
  if (kernel.function == Function::kShiftRight) {
    if (!is_u85 && Lowest(first) < 0) machine.NoteUnknown("a negative value is shifted right");
    const RoundMode rounding = kernel.ofm_scaling.rounding;
    // Arm's compiler counts on the U55 shifting further when a softmax has a flat input.
    const int64_t mask = is_u85 ? 31 : 63;
    ForEachPair(first, second, result,
                [=](int64_t a, int64_t b) { return Scaler({1, static_cast<int32_t>(b & mask), rounding})(a); });
  } else if (kernel.function == Function::kShiftLeft) {
    ForEachPair(first, second, result, [=](int64_t a, int64_t b) {
      const int64_t shifted = a * (int64_t{1} << (b & 31));
      return is_u85 ? Narrow(shifted, type) : shifted;
    });
  } else {
    const int64_t mask = (int64_t{1} << (8 * SizeOf(type))) - 1;
    ForEachPair(first, second, result, [=](int64_t a, int64_t b) { return Wrap((a & mask) >> (b & 31), 32); });
  }
}

void Combine(const Kernel& kernel, const Values& first, const Values& second, Machine& machine, Values& result) {
  using enum Function;
  const auto each = [&](auto combine) { ForEachPair(first, second, result, combine); };
  switch (kernel.function) {
    case kAdd:
      return each([](int64_t a, int64_t b) { return a + b; });
    case kSub:
      return each([](int64_t a, int64_t b) { return a - b; });
    case kMul:
      return each([](int64_t a, int64_t b) { return a * b; });
    case kDiv:
      if (std::count(second.values.begin(), second.values.end(), 0) > 0) machine.NoteUnknown("a division by zero");
      return each([](int64_t a, int64_t b) { return b == 0 ? 0 : a / b; });
    case kMin:
      return each([](int64_t a, int64_t b) { return std::min(a, b); });
    case kMax:
      return each([](int64_t a, int64_t b) { return std::max(a, b); });
    case kEqual:
      return each([](int64_t a, int64_t b) { return a == b ? -1 : 0; });
    case kNotEqual:
      return each([](int64_t a, int64_t b) { return a != b ? -1 : 0; });
    case kGreater:
      return each([](int64_t a, int64_t b) { return a > b ? -1 : 0; });
    case kGreaterEqual:
      return each([](int64_t a, int64_t b) { return a >= b ? -1 : 0; });
    case kAnd:
      return each([](int64_t a, int64_t b) { return a & b; });
    case kAndNot:
      return each([](int64_t a, int64_t b) { return a & ~b; });
    case kOr:
      return each([](int64_t a, int64_t b) { return a | b; });
    case kXor:
      return each([](int64_t a, int64_t b) { return a ^ b; });
    case kAbs:
      return each([](int64_t a, int64_t) { return std::abs(a); });
    case kCountLeadingZeros:
      if (!machine.is_u85() && Lowest(first) <= 0) machine.NoteUnknown("CLZ has an operand that is not positive");
      return each([](int64_t a, int64_t) { return std::countl_zero(static_cast<uint32_t>(a)); });
    case kNot:
      return each([](int64_t a, int64_t) { return ~a; });
    default:
      return Shift(kernel, first, second, machine, result);
  }
}

}  // namespace

void Elementwise(const Kernel& kernel, Values& ifm, Values& ifm2, Machine& machine, Values& result) {
  if (kernel.variant == Variant::kLeakyRelu) {
    const Scaler above(kernel.ifm_scaling);
    const Scaler below(kernel.ifm2_scaling);
    ForEachPair(ifm, ifm, result, [&](int64_t a, int64_t) { return a >= 0 ? above(a) : below(a); });
  } else {
    const bool binary = IsBinary(kernel.function);
    ScaleOperand(kernel.ifm_scaling, machine, ifm);
    if (binary) ScaleOperand(kernel.ifm2_scaling, machine, ifm2);
    const Values& other = binary ? ifm2 : ifm;
    Combine(kernel, kernel.swap_operands ? other : ifm, kernel.swap_operands ? ifm : other, machine, result);
  }
  if (!machine.is_u85() || (kernel.function == Function::kMul && SizeOf(kernel.ifm.type) == 4)) return;
  for (int64_t& value : result.values) value = Wrap(value, 32);
}

}  // namespace markeb::sim
