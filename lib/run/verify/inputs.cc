#include "run/verify/inputs.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace markeb::run {
namespace {

constexpr int64_t kMostParents = 6;
constexpr int64_t kMostParentElements = int64_t{16} << 20;
// Variations need something to start from.
constexpr int kFreshSets = 9;
// New ground gets rarer, so an old gain must not outweigh every later one.
constexpr double kFading = 0.8;

bool IsWideInteger(const model::Tensor& tensor) { return IntegerTypeOf(tensor.type) && BitsOf(tensor.type) >= 32; }

model::ValueRange RangeOfType(const model::Tensor& tensor) {
  if (tensor.type == TensorType::kBool) return {0, 1};
  const std::optional<DataType> type = IntegerTypeOf(tensor.type);
  if (!type) return {-1, 1};
  // Wider integers stay small enough not to overflow in a product.
  if (IsWideInteger(tensor)) return {-1000, 1000};
  return {static_cast<double>(MinOf(*type)), static_cast<double>(MaxOf(*type))};
}

}  // namespace

double InputSearch::Input::width() const { return range.high - range.low + (IntegerTypeOf(tensor.type) ? 1 : 0); }

float InputSearch::Input::zero() const {
  const double zero = static_cast<double>(tensor.quantization.zero_point()) + (IntegerTypeOf(tensor.type) ? 0.5 : 0);
  return static_cast<float>(std::clamp((zero - range.low) / width(), 0.0, 1.0));
}

Bytes InputSearch::Input::Encode(const Pattern& pattern) const {
  if (is_fixed) return fixed;
  Bytes bytes(tensor.ByteSize());
  const std::optional<DataType> type = IntegerTypeOf(tensor.type);
  const double step = type ? 1 : 0;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const auto [low, high] =
        range.of_elements.empty() ? std::pair(range.low, range.high) : range.of_elements[i % range.of_elements.size()];
    const double value = std::min(low + (high - low + step) * pattern[i], high);
    if (type) {
      StoreElement(*type, &bytes[i * SizeOf(*type)], static_cast<int64_t>(std::floor(value)));
    } else {
      Store(&bytes[i * sizeof(float)], static_cast<float>(std::clamp(value, -1e30, 1e30)));
    }
  }
  return bytes;
}

Pattern InputSearch::Input::Decode(ByteSpan bytes) const {
  Pattern pattern(is_fixed ? 0 : tensor.ElementCount());
  const std::optional<DataType> type = IntegerTypeOf(tensor.type);
  for (size_t i = 0; i < pattern.size(); ++i) {
    const double value = type ? static_cast<double>(LoadElement(*type, &bytes[i * SizeOf(*type)])) + 0.5
                              : Load<float>(&bytes[i * sizeof(float)]);
    const double share = (value - range.low) / width();
    pattern[i] = share > 0 ? static_cast<float>(std::min(share, 1.0)) : 0;
  }
  return pattern;
}

InputSearch::InputSearch(const model::Session& session, uint64_t seed) : dice_(seed) {
  std::vector<std::optional<model::ValueRange>> ranges = session.InputRanges();
  int64_t elements = 1;
  for (const model::Tensor& tensor : session.inputs()) {
    std::optional<model::ValueRange>& range = ranges[inputs_.size()];
    Input input = {.tensor = tensor, .has_own_range = range.has_value(), .fixed = Bytes(tensor.ByteSize())};
    input.range = std::move(range).value_or(RangeOfType(tensor));
    const bool is_number = IntegerTypeOf(tensor.type) || tensor.type == TensorType::kFloat32;
    input.is_fixed = !is_number || input.fixed.empty() || !(input.width() > 0);
    elements += tensor.ElementCount();
    inputs_.push_back(std::move(input));
  }
  most_parents_ = std::min(kMostParents, kMostParentElements / elements);
}

bool InputSearch::Tame() {
  bool has_narrowed = false;
  for (Input& input : inputs_) {
    if (input.is_fixed || !IsWideInteger(input.tensor) || std::exchange(input.has_own_range, true)) continue;
    input.range = {0, 1};
    has_narrowed = true;
  }
  if (has_narrowed) return true;
  for (Input& input : inputs_) has_narrowed |= IsWideInteger(input.tensor) && !std::exchange(input.is_fixed, true);
  return has_narrowed;
}

std::vector<Bytes> InputSearch::Next() {
  const bool is_fresh = parents_.empty() || sets_ < kFreshSets || sets_ % 3 == 0;
  ++sets_;
  // The better parents are taken more often.
  const auto pick = [&] { return dice_.Below(1 + dice_.Below(std::ssize(parents_))); };
  last_ = is_fresh ? std::vector<Pattern>(inputs_.size()) : parents_[pick()].patterns;
  std::vector<Bytes> values;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Input& input = inputs_[i];
    // A mask or an index has too few values for any style but noise to vary it.
    const int style = input.width() <= 8 && IntegerTypeOf(input.tensor.type) ? 0 : styles_;
    if (!input.is_fixed && (is_fresh || style != styles_)) {
      last_[i] = MakePattern(input.tensor.shape, input.zero(), style, dice_);
    } else if (!input.is_fixed) {
      Vary(input.tensor.shape, input.zero(), dice_, last_[i]);
    }
    values.push_back(input.Encode(last_[i]));
  }
  styles_ += is_fresh ? 1 : 0;
  return values;
}

void InputSearch::Adopt(const std::vector<Bytes>& inputs) {
  last_.clear();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    last_.push_back(inputs_[i].Decode(inputs[i]));
    inputs_[i].fixed = inputs[i];
  }
  // Real data is worth more as a start than any pattern.
  sets_ = std::max(sets_, kFreshSets);
}

void InputSearch::Reward(const Coverage::Gain& gain) {
  for (Parent& parent : parents_) parent.score *= kFading;
  const double score = gain.range + static_cast<double>(gain.channels + gain.values) / 16;
  const auto place =
      std::find_if(parents_.begin(), parents_.end(), [&](const Parent& other) { return other.score < score; });
  if (score > 0 && most_parents_ > 0) parents_.insert(place, {score, last_});
  parents_.resize(std::min(parents_.size(), most_parents_));
}

}  // namespace markeb::run
