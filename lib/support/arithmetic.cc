#include "support/arithmetic.h"

#include <algorithm>
#include <cmath>

namespace markeb {

Scale ScaleOf(double real) {
  int exponent = 0;
  int64_t multiplier = std::llround(std::ldexp(std::frexp(real, &exponent), 31));
  if (multiplier == int64_t{1} << 31) {
    multiplier /= 2;
    ++exponent;
  }
  if (exponent < -31 || multiplier == 0) return {0, 31};
  return {static_cast<uint32_t>(multiplier), 31 - exponent};
}

Scale ReducedScale(Scale scale) {
  return {std::min<uint32_t>((scale.multiplier + (1U << 15)) >> 16, 32767), scale.shift - 16};
}

int64_t Rescale(int64_t value, Scale scale, Rounding rounding) {
  __extension__ using Wide = __int128;
  Wide product = Wide{value} * scale.multiplier;
  if (scale.shift > 0 && rounding != Rounding::kFloor) {
    Wide offset = Wide{1} << (scale.shift - 1);
    if (rounding == Rounding::kDouble && scale.shift > 31) offset += product >= 0 ? 1 << 30 : -(1 << 30);
    if (rounding == Rounding::kSymmetric && product < 0) --offset;
    product += offset;
  }
  return static_cast<int64_t>(std::clamp<Wide>(product >> scale.shift, std::numeric_limits<int64_t>::min(),
                                               std::numeric_limits<int64_t>::max()));
}

}  // namespace markeb
