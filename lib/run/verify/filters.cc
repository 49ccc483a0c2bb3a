#include "run/verify/filters.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace markeb::run {
namespace {

constexpr int64_t kSumsPerWord = 16;
constexpr int64_t kLeastWords = int64_t{1} << 14;
constexpr int64_t kMostWords = int64_t{1} << 23;

uint64_t Stir(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 32;
}

}  // namespace

Filters::Filters(std::span<const model::Layer> layers) : layers_(layers.size()) {
  int64_t sums = 0;
  for (const model::Layer& layer : layers) sums += layer.weights > 0 ? layer.elements : 0;
  bits_.resize(std::bit_ceil<uint64_t>(std::clamp(sums / kSumsPerWord, kLeastWords, kMostWords)));
}

// The hash changes with each run, so that no wrong sum passes by chance in them all. A compiler may move a fixed
// channel's products into the bias.
uint32_t Filters::BitOf(const FilterSum& sum) const {
  const uint64_t hash = Stir(Stir(runs_ << 48, static_cast<uint64_t>(sum.products) + sum.bias), sum.scaled);
  return static_cast<uint32_t>(hash & (64 * bits_.size() - 1));
}

// The set is far larger than a cache. With the hashes out of the way, a short loop has many of its misses in flight.
std::span<uint32_t> Filters::BitsOf(std::span<const FilterSum> sums) {
  scratch_.resize(std::max(scratch_.size(), sums.size()));
  std::ranges::transform(sums, scratch_.begin(), [&](const FilterSum& sum) { return BitOf(sum); });
  return std::span(scratch_).first(sums.size());
}

void Filters::AddCompiled(std::span<const FilterSum> sums) {
  has_bits_ = true;
  for (const uint32_t bit : BitsOf(sums)) bits_[bit / 64] |= uint64_t{1} << bit % 64;
}

void Filters::LookUp(size_t layer, std::span<const FilterSum> sums) {
  const std::span<uint32_t> found = BitsOf(sums);
  for (uint32_t& bit : found) bit = bits_[bit / 64] >> bit % 64 & 1;
  std::vector<Channel>& channels = layers_[layer];
  for (size_t i = 0; i < sums.size(); ++i) {
    const FilterSum& sum = sums[i];
    if (sum.channel >= std::ssize(channels)) channels.resize(sum.channel + 1);
    Channel& channel = channels[sum.channel];
    channel.has_missed |= found[i] == 0;
    channel.digest = 1'000'003 * channel.digest.value_or(0) + static_cast<uint64_t>(sum.products);
  }
}

void Filters::EndRun() {
  ++runs_;
  if (!std::exchange(has_bits_, false)) return;
  std::ranges::fill(bits_, 0);
  for (std::vector<Channel>& channels : layers_) {
    for (Channel& channel : channels) {
      if (!channel.first_digest) channel.first_digest = channel.digest;
      channel.has_varied |= channel.digest && channel.digest != channel.first_digest;
      channel.digest.reset();
    }
  }
}

Filters::Match Filters::MatchOf(size_t layer, bool may_be_left_out, const std::vector<bool>& dead_channels) const {
  int64_t found = 0;
  int64_t missed = 0;
  for (size_t index = 0; index < layers_[layer].size(); ++index) {
    const Channel& channel = layers_[layer][index];
    const bool is_excused = channel.has_missed && index < dead_channels.size() && dead_channels[index];
    (channel.has_missed ? missed : found) += channel.has_varied && !is_excused;
  }
  if (found == 0 || (missed > 0 && may_be_left_out)) return {};
  return {true, missed};
}

}  // namespace markeb::run
