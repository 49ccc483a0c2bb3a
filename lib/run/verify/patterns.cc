#include "run/verify/patterns.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/geometry.h"
#include "support/math.h"

namespace markeb::run {
namespace {

enum class Style : uint8_t {
  kNoise,
  kWaves,
  kSmall,
  kClouds,
  kEdges,
  kCloudsAgain,
  kSpikes,
  kLevel,
  kExtremes,
  kCount
};

// Calls visit(element, index) for each element in order.
template <typename Visit>
void ForEachIndex(const Shape& shape, Pattern& pattern, Visit visit) {
  Shape index(shape.size());
  for (float& element : pattern) {
    visit(element, index);
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

// A triangle wave whose phase each axis advances at its own slow rate.
void AddWaves(const Shape& shape, Dice& dice, Pattern& pattern) {
  Shape rates(shape.size());
  for (int64_t& rate : rates) rate = 4 + dice.Below(64);
  const int64_t start = dice.Below(1024);
  ForEachIndex(shape, pattern, [&](float& element, const Shape& index) {
    const int64_t phase = std::inner_product(index.begin(), index.end(), rates.begin(), start);
    element = 0.85f * static_cast<float>(std::abs(phase % 1024 - 512)) / 512 + 0.15f * dice.Share();
  });
}

// Random cells of every size, the large ones strongest, as in pictures and spectra. The result is about 0.
void AddClouds(const Shape& shape, Dice& dice, Pattern& pattern) {
  const int64_t longest = shape.empty() ? 1 : *std::max_element(shape.begin(), shape.end());
  const float fading = 0.6f + 0.4f * dice.Share();
  float strength = 1;
  float total = 0;
  std::fill(pattern.begin(), pattern.end(), 0.0f);
  for (int64_t cells = 2; cells < 2 * longest || total == 0; cells *= 2) {
    Shape sizes;
    Shape shifts;
    for (const int64_t length : shape) {
      // A short axis, such as colours, is as often whole as it is split.
      sizes.push_back(length <= 4 && dice.Below(2) == 0 ? 2 * length : CeilDiv(length, cells));
      shifts.push_back(dice.Below(std::min(sizes.back(), length)));
    }
    const uint64_t seed = dice.Next();
    ForEachIndex(shape, pattern, [&](float& element, const Shape& index) {
      uint64_t cell = seed;
      for (size_t axis = 0; axis < shape.size(); ++axis)
        cell =
            cell * 1'000'003 + static_cast<uint32_t>(index[axis] + shifts[axis]) / static_cast<uint32_t>(sizes[axis]);
      element += strength * (Dice(cell).Share() - 0.5f);
    });
    total += strength * strength;
    strength *= fading;
  }
  for (float& element : pattern) element /= std::sqrt(total);
}

void ReplacePart(const Shape& shape, const Pattern& other, Dice& dice, Pattern& pattern) {
  std::vector<Range> box;
  for (const int64_t length : shape) {
    const int64_t size = length <= 4 ? length : 1 + dice.Below(length);
    const int64_t begin = dice.Below(length - size + 1);
    box.push_back({begin, begin + size});
  }
  ForEachIndex(shape, pattern, [&](float& element, const Shape& index) {
    const auto holds = [](const Range& range, int64_t at) { return range.begin <= at && at < range.end; };
    if (std::equal(box.begin(), box.end(), index.begin(), holds)) element = other[&element - pattern.data()];
  });
}

}  // namespace

// SplitMix64.
uint64_t Dice::Next() {
  uint64_t word = state_ += 0x9E3779B97F4A7C15;
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
  word = (word ^ word >> 27) * 0x94D049BB133111EB;
  return word ^ word >> 31;
}

Pattern MakePattern(const Shape& shape, float zero, int style, Dice& dice) {
  Pattern pattern(Product(shape));
  const auto set = [&](auto value) {
    for (float& element : pattern) element = std::clamp<float>(value(element), 0, 1);
  };
  const auto centred = [&] { return 2 * dice.Share() - 1; };
  const float level = dice.Share();
  const float contrast = 0.3f + 1.2f * dice.Share();
  switch (static_cast<Style>(style % static_cast<int>(Style::kCount))) {
    case Style::kWaves:
      AddWaves(shape, dice, pattern);
      break;
    case Style::kSmall:
      set([&](float) {
        const float x = centred();
        return zero + x * x * x / 4;
      });
      break;
    case Style::kClouds:
      AddClouds(shape, dice, pattern);
      set([&](float cloud) { return 0.3f + 0.4f * level + contrast * cloud; });
      break;
    case Style::kCloudsAgain:
      AddClouds(shape, dice, pattern);
      set([&](float cloud) { return zero + contrast * level * cloud; });
      break;
    case Style::kEdges:
      AddClouds(shape, dice, pattern);
      set([&](float cloud) { return 0.5f + 8 * cloud; });
      break;
    case Style::kSpikes:
      set([&](float) { return dice.Share() < level * level / 2 ? dice.Share() : zero; });
      break;
    case Style::kLevel:
      set([&](float) { return level + contrast / 16 * centred(); });
      break;
    case Style::kExtremes:
      set([&](float) { return dice.Share() < 0.2f + 0.6f * level ? 1.0f : 0.0f; });
      break;
    default:
      set([&](float) { return dice.Share(); });
  }
  return pattern;
}

void Vary(const Shape& shape, float zero, Dice& dice, Pattern& pattern) {
  if (pattern.empty()) return;
  const Pattern other = MakePattern(shape, zero, static_cast<int>(dice.Below(1024)), dice);
  const float amount = dice.Share();
  const int64_t way = dice.Below(6);
  if (way == 0) {
    std::rotate(pattern.begin(), pattern.begin() + dice.Below(std::ssize(pattern)), pattern.end());
  } else if (way <= 2) {
    ReplacePart(shape, other, dice, pattern);
  }
  const float mean = std::accumulate(pattern.begin(), pattern.end(), 0.0f) / static_cast<float>(pattern.size());
  for (size_t i = 0; way > 2 && i < pattern.size(); ++i) {
    const float changes[] = {(pattern[i] - mean) * (1.5f * amount - 0.5f), (amount - 0.5f) / 2,
                             (other[i] - 0.5f) * amount};
    pattern[i] = std::clamp(pattern[i] + changes[way - 3], 0.0f, 1.0f);
  }
}

}  // namespace markeb::run
