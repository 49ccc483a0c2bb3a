#include "run/verify/coverage.h"

#include <algorithm>
#include <array>
#include <utility>

namespace markeb::run {

template <typename T>
void Coverage::Add(const model::Layer& layer, ByteSpan result, Reached& reached) {
  // Each element of a state counts, so that the gain lasts until it is full.
  const int64_t depth = layer.is_state ? layer.elements : layer.depth;
  std::vector<int32_t> low = reached.low.empty() ? std::vector<int32_t>(depth, INT32_MAX) : reached.low;
  std::vector<int32_t> high = reached.high.empty() ? std::vector<int32_t>(depth, INT32_MIN) : reached.high;
  const int64_t pixel_bytes = depth * layer.element_bytes;
  for (int64_t at = 0; at + pixel_bytes <= std::ssize(result); at += pixel_bytes) {
    for (int64_t c = 0; c < depth; ++c) {
      const int32_t value = Load<T>(&result[at + c * (sizeof(T) < 4 ? sizeof(T) : layer.element_bytes)]);
      low[c] = std::min(low[c], value);
      high[c] = std::max(high[c], value);
    }
  }
  int64_t widened = 0;
  for (int64_t c = 0; c < depth; ++c) {
    const bool was_flat = reached.low.empty() || reached.low[c] == reached.high[c];
    gain_.channels += was_flat && low[c] < high[c];
    widened += reached.low.empty() || low[c] < reached.low[c] || high[c] > reached.high[c];
  }
  gain_.range += static_cast<double>(widened) / static_cast<double>(depth);
  reached.low = std::move(low);
  reached.high = std::move(high);

  if (sizeof(T) > 2 || reached.top_bytes.all()) return;
  std::array<bool, 256> seen = {};
  for (size_t at = sizeof(T) - 1; at < result.size(); at += sizeof(T)) seen[result[at]] = true;
  for (size_t byte = 0; byte < seen.size(); ++byte) {
    gain_.values += seen[byte] && !reached.top_bytes[byte];
    if (seen[byte]) reached.top_bytes.set(byte);
  }
}

void Coverage::Add(int index, ByteSpan result) {
  const model::Layer& layer = layers_[index];
  if (layer.element_bytes == 1) return Add<int8_t>(layer, result, reached_[index]);
  if (layer.element_bytes == 2) return Add<int16_t>(layer, result, reached_[index]);
  Add<int32_t>(layer, result, reached_[index]);
}

Coverage::Gain Coverage::TakeGain() { return std::exchange(gain_, {}); }

}  // namespace markeb::run
