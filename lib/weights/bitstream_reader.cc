#include <algorithm>

#include "weights/bits.h"
#include "weights/bitstream.h"

namespace markeb::weights {
namespace {

class StreamReader {
 public:
  StreamReader(ByteSpan stream, int64_t count) : bits_(stream), values_(static_cast<size_t>(count)) {}

  StatusOr<std::vector<int16_t>> Read() && {
    while (true) {
      const int run_bits = bits_.GetInt(3);
      if (bits_.Overran()) return InvalidModel("the weight stream has no end marker");
      if (run_bits != kEndMarker) {
        MARKEB_RETURN_IF_ERROR(ReadSlice(run_bits));
        continue;
      }
      bits_.SkipToByte();
      if (bits_.AtEnd()) break;
      has_mapping_ = false;
    }
    if (filled_ != values_.size()) {
      return InvalidModel("the weight stream holds %d values; the operation reads %d", filled_, values_.size());
    }
    return std::move(values_);
  }

 private:
  Status ReadSlice(int run_bits) {
    const bool had_runs = coding_.HasRuns();
    const int count = bits_.GetInt(15) + 1;
    coding_.run_bits = run_bits;
    coding_.index_bits = bits_.GetInt(3);
    coding_.truncated = bits_.Get(1) != 0;
    const bool new_mapping = bits_.Get(1) != 0;
    if (coding_.HasRuns() && run_bits > kMaxRunBits) return InvalidModel("a weight slice has ZDIV %d", run_bits);
    if (!coding_.IsFixed() && coding_.index_bits > kMaxRiceBits) {
      return InvalidModel("a weight slice has WDIV %d", coding_.index_bits);
    }
    if (new_mapping) {
      ReadMapping();
    } else if (!has_mapping_ || had_runs != coding_.HasRuns()) {
      return InvalidModel("a weight slice that starts a stream or turns zero runs on or off has no new palette");
    }
    if (static_cast<size_t>(count) > values_.size() - filled_) return TooMany();

    Rounds rounds(mapping_, coding_, count, new_mapping);
    MARKEB_RETURN_IF_ERROR(ReadBody(rounds));
    return Expand(rounds);
  }

  void ReadMapping() {
    mapping_.direct_offset = bits_.GetInt(5);
    const int size_field = bits_.GetInt(5);
    mapping_.palette_size = size_field == 0 ? 0 : size_field + 1;
    mapping_.entry_bits = bits_.GetInt(3) + 2;
    for (int i = 0; i < mapping_.palette_size; ++i) {
      mapping_.palette[i] = static_cast<uint16_t>(bits_.Get(mapping_.entry_bits));
    }
    has_mapping_ = true;
  }

  // Leaves the slice's indices in indices_ and its runs in runs_.
  Status ReadBody(Rounds& rounds) {
    indices_.assign(rounds.indices + Rounds::kCells, 0);
    runs_.assign(rounds.runs + Rounds::kCells, 0);
    int complete_indices = 0;
    int complete_runs = 0;
    open_quotient_ = 0;
    for (bool more = true; more;) {
      const bool take_indices = rounds.TakesIndices();
      const bool take_runs = rounds.TakesRuns();
      const int due_indices = std::min(rounds.closed_indices, rounds.indices);
      const int due_runs = std::min(rounds.closed_runs, rounds.runs);
      const bool take_cells = take_indices && !coding_.IsFixed();

      const uint64_t not_zero = take_cells ? bits_.Get(Rounds::kCells) : 0;
      if (take_runs) AddRunQuotients(bits_.Get(rounds.unary_bits), rounds);
      if (take_cells) {
        AddCells(not_zero, bits_.Get(CountOnes(not_zero)), rounds);
      } else if (take_indices) {
        rounds.closed_indices += rounds.fixed_per_round;
      }
      AddRemainders(indices_.data() + complete_indices, due_indices - complete_indices, rounds.remainder_bits);
      AddRemainders(runs_.data() + complete_runs, due_runs - complete_runs, coding_.run_bits);
      complete_indices = due_indices;
      complete_runs = due_runs;

      if (bits_.Overran()) return InvalidModel("the weight stream ends inside a slice");
      if (open_quotient_ > kMaxQuotient) return InvalidModel("a weight's quotient is above %d", kMaxQuotient);
      if (rounds.closed_runs < rounds.runs && runs_[rounds.closed_runs] > kMaxRun) return RunTooLong();
      more = take_indices || take_runs;
    }
    return OkStatus();
  }

  // Without branches, since the cells are as good as random.
  void AddCells(uint64_t not_zero, uint64_t is_two, Rounds& rounds) {
    const uint32_t may_continue = coding_.truncated ? 0 : 1;
    uint32_t quotient = open_quotient_;
    int closed = rounds.closed_indices;
    for (int cell = 0; cell < Rounds::kCells; ++cell, not_zero >>= 1) {
      const auto one = static_cast<uint32_t>(not_zero & 1);
      const auto two = static_cast<uint32_t>(is_two & one);
      is_two >>= one;
      quotient += one + two;
      indices_[closed] = quotient;
      const uint32_t open = two & may_continue;
      closed += static_cast<int>(open ^ 1);
      quotient &= 0 - open;
    }
    open_quotient_ = quotient;
    rounds.closed_indices = closed;
  }

  void AddRunQuotients(uint64_t unary, Rounds& rounds) {
    for (int i = 0; i < rounds.unary_bits; ++i, unary >>= 1) {
      runs_[rounds.closed_runs] += static_cast<uint32_t>(unary & 1);
      rounds.closed_runs += static_cast<int>(~unary & 1);
    }
  }

  void AddRemainders(uint32_t* quotients, int count, int bits) {
    constexpr int kAtOnce = 6;  // Of up to 9 bits each.
    for (int begin = 0; begin < count; begin += kAtOnce) {
      const int end = std::min(begin + kAtOnce, count);
      uint64_t field = bits_.Get((end - begin) * bits);
      for (int i = begin; i < end; ++i, field >>= bits) {
        quotients[i] = quotients[i] << bits | static_cast<uint32_t>(field & LowBits(bits));
      }
    }
  }

  Status Expand(const Rounds& rounds) {
    const uint32_t largest = *std::max_element(indices_.begin(), indices_.begin() + rounds.indices);
    const auto palette_size = static_cast<uint32_t>(mapping_.palette_size);
    if (largest >> rounds.remainder_bits > kMaxQuotient) {
      return InvalidModel("a weight's quotient is above %d", kMaxQuotient);
    }
    if (largest >= kCodeCount || largest + mapping_.direct_offset >= kCodeCount + palette_size) {
      return InvalidModel("weight index %d does not fit the decoder's 9 bits", largest);
    }
    const uint32_t* run = runs_.data();
    if (rounds.runs > rounds.indices) MARKEB_RETURN_IF_ERROR(SkipZeros(*run++));
    for (int i = 0; i < rounds.indices; ++i) {
      if (filled_ == values_.size()) return TooMany();
      const uint32_t index = indices_[i];
      const uint32_t entry = mapping_.palette[index % kMaxPaletteSize];
      const uint32_t direct = index - palette_size + mapping_.direct_offset;
      values_[filled_++] = WeightOf(static_cast<int>(index < palette_size ? entry : direct));
      if (rounds.runs > 0 && run[i] > 0) MARKEB_RETURN_IF_ERROR(SkipZeros(run[i]));
    }
    return OkStatus();
  }

  Status SkipZeros(uint32_t run) {
    if (run > kMaxRun) return RunTooLong();
    if (run > values_.size() - filled_) return TooMany();
    filled_ += run;
    return OkStatus();
  }

  static Status RunTooLong() { return InvalidModel("a run of zero weights is longer than %d", kMaxRun); }
  Status TooMany() const {
    return InvalidModel("the weight stream holds more than the %d values that the operation reads", values_.size());
  }

  BitReader bits_;
  std::vector<int16_t> values_;
  size_t filled_ = 0;
  Mapping mapping_;
  bool has_mapping_ = false;
  Coding coding_;
  std::vector<uint32_t> indices_;
  std::vector<uint32_t> runs_;
  uint32_t open_quotient_ = 0;
};

}  // namespace

StatusOr<std::vector<int16_t>> ReadBitstream(ByteSpan stream, int64_t count) {
  if (count < 0 || count / kMaxValuesPerByte > static_cast<int64_t>(stream.size())) {
    return InvalidModel("a weight stream of %d bytes cannot hold %d values", stream.size(), count);
  }
  return StreamReader(stream, count).Read();
}

}  // namespace markeb::weights
