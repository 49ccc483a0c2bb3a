#include <algorithm>
#include <memory>
#include <optional>

#include "support/math.h"
#include "weights/bits.h"
#include "weights/bitstream.h"
#include "weights/slicing.h"

namespace markeb::weights {
namespace {

// The sequence is cut into chunks, each with mappings of its own. No slice or run within one can pass a limit.
constexpr size_t kChunkValues = kMaxSliceIndices / 64 * 64;

// A quotient as cells: a "not 0" bit for each, and an "is 2" bit for each that is not 0.
struct Cells {
  uint16_t not_zero;
  uint16_t is_two;
  uint8_t not_zero_bits;
  uint8_t is_two_bits;
};

constexpr std::array<Cells, kMaxQuotient + 1> kQuotientCells = [] {
  std::array<Cells, kMaxQuotient + 1> table{};
  for (int q = 0; q <= kMaxQuotient; ++q) {
    table[q] = {static_cast<uint16_t>(LowBits((q + 1) / 2)), static_cast<uint16_t>(LowBits(q / 2)),
                static_cast<uint8_t>(q / 2 + 1), static_cast<uint8_t>((q + 1) / 2)};
  }
  return table;
}();
constexpr std::array<Cells, 3> kTruncatedCells = {{{0, 0, 1, 0}, {1, 0, 1, 1}, {1, 1, 1, 1}}};

// One kind of field of a slice's body, written whole and then read back round by round.
class FieldQueue {
 public:
  explicit FieldQueue(size_t bytes) : bytes_(new uint8_t[bytes + 2 * BitWriter::kSlackBytes]) {}

  BitWriter Restart() {
    position_ = 0;
    return BitWriter(bytes_.get());
  }

  // Up to 56 bits. The zeros that follow the last field are the slice's filler.
  uint64_t Take(int count) {
    const uint64_t window = Load<uint64_t>(bytes_.get() + (position_ >> 3)) >> (position_ & 7);
    position_ += count;
    return window & LowBits(count);
  }

  void Move(int count, BitWriter& to) {
    for (; count > 56; count -= 56) to.Put(Take(56), 56);
    to.Put(Take(count), count);
  }

 private:
  std::unique_ptr<uint8_t[]> bytes_;
  size_t position_ = 0;
};

class SliceWriter {
 public:
  explicit SliceWriter(size_t most_values)
      : indices_(most_values + 1),
        runs_(most_values + 2),
        not_zero_(2 * most_values),
        is_two_(2 * most_values),
        index_remainders_(2 * most_values),
        run_quotients_(most_values),
        run_remainders_(most_values) {}

  // An index takes at most 37 bits, and its run 4 more.
  static size_t MostBytes(const Slice& slice) { return 64 + (slice.end - slice.begin) * 6; }

  void Write(Sequence values, const IndexedMapping& indexed, Coding coding, BitWriter& out) {
    Mapping mapping = indexed.mapping;
    int count = coding.HasRuns() ? SplitIntoRuns(values, indexed) : Index(values, indexed);
    if (count == 0) {
      // A slice needs one index, so the first zero becomes one.
      mapping = previous_mapping_ && had_runs_ && HasZeroFirst(*previous_mapping_) ? *previous_mapping_ : Mapping{};
      coding = {.run_bits = coding.run_bits};
      count = 1;
      indices_[0] = 0;
      runs_[1] = runs_[0] - 1;
      runs_[0] = 0;
    }
    const bool new_mapping =
        previous_mapping_ != mapping || had_runs_ != coding.HasRuns() || (coding.HasRuns() && runs_[0] > 0);
    previous_mapping_ = mapping;
    had_runs_ = coding.HasRuns();
    coding.truncated = !coding.IsFixed() && std::all_of(indices_.begin(), indices_.begin() + count,
                                                        [&](int index) { return index < 3 << coding.index_bits; });

    out.Gather(coding.run_bits, 3);
    out.Gather(count - 1, 15);
    out.Gather(coding.index_bits, 3);
    out.Gather(coding.truncated ? 1 : 0, 1);
    out.Put(new_mapping ? 1 : 0, 1);
    if (new_mapping) WriteMapping(mapping, out);

    const Rounds rounds(mapping, coding, count, new_mapping);
    QueueIndices(coding, rounds);
    if (coding.HasRuns()) QueueRuns(std::span(runs_).subspan(new_mapping ? 0 : 1, rounds.runs), coding.run_bits);
    Interleave(coding, rounds, out);
  }

 private:
  static bool HasZeroFirst(const Mapping& mapping) {
    return (mapping.palette_size > 0 ? mapping.palette[0] : mapping.direct_offset) == 0;
  }

  int Index(Sequence values, const IndexedMapping& mapping) {
    uint16_t* index = indices_.data();
    for (const int value : values) *index++ = mapping.indices[value];
    return static_cast<int>(values.size());
  }

  // runs_[i] is the number of zeros before index i, and after the last.
  int SplitIntoRuns(Sequence values, const IndexedMapping& mapping) {
    int count = 0;
    unsigned run = 0;
    for (const int value : values) {
      indices_[count] = mapping.indices[value];
      runs_[count] = static_cast<uint16_t>(run);
      const unsigned zero = value == 0 ? 1 : 0;
      count += static_cast<int>(zero ^ 1);
      run = (run + 1) & (0 - zero);
    }
    runs_[count] = static_cast<uint16_t>(run);
    return count;
  }

  static void WriteMapping(const Mapping& mapping, BitWriter& out) {
    out.Gather(mapping.direct_offset, 5);
    out.Gather(std::max(mapping.palette_size - 1, 0), 5);
    out.Put(mapping.entry_bits - 2, 3);
    for (int i = 0; i < mapping.palette_size; ++i) out.Put(mapping.palette[i], mapping.entry_bits);
  }

  void QueueIndices(const Coding& coding, const Rounds& rounds) {
    BitWriter not_zero = not_zero_.Restart();
    BitWriter is_two = is_two_.Restart();
    BitWriter remainders = index_remainders_.Restart();
    const Cells* table = coding.truncated ? kTruncatedCells.data() : kQuotientCells.data();
    const int bits = rounds.remainder_bits;
    const auto gather = [&, mask = LowBits(bits)](unsigned index) {
      const Cells& cells = table[index >> bits];
      not_zero.Gather(cells.not_zero, cells.not_zero_bits);
      is_two.Gather(cells.is_two, cells.is_two_bits);
      remainders.Gather(index & mask, bits);
    };
    const uint16_t* index = indices_.data();
    const uint16_t* const end = index + rounds.indices;
    for (; end - index >= 3; index += 3) {
      gather(index[0]);
      gather(index[1]);
      gather(index[2]);
      not_zero.Flush();
      is_two.Flush();
      remainders.Flush();
    }
    while (index < end) gather(*index++);
    not_zero.Finish();
    is_two.Finish();
    remainders.Finish();
  }

  void QueueRuns(std::span<const uint16_t> runs, int bits) {
    BitWriter quotients = run_quotients_.Restart();
    BitWriter remainders = run_remainders_.Restart();
    for (const int run : runs) {
      int quotient = run >> bits;
      for (; quotient >= 48; quotient -= 48) quotients.Put(LowBits(48), 48);
      quotients.Put(LowBits(quotient), quotient + 1);
      remainders.Put(run & LowBits(bits), bits);
    }
    quotients.Finish();
    remainders.Finish();
  }

  void Interleave(const Coding& coding, Rounds rounds, BitWriter& destination) {
    BitWriter out = destination;  // A local copy can stay in registers.
    int complete_indices = 0;
    int complete_runs = 0;
    for (bool more = true; more;) {
      const bool take_indices = rounds.TakesIndices();
      const bool take_runs = rounds.TakesRuns();
      const bool take_cells = take_indices && !coding.IsFixed();
      const int due_indices = std::min(rounds.closed_indices, rounds.indices);
      const int due_runs = std::min(rounds.closed_runs, rounds.runs);

      uint64_t not_zero = 0;
      if (take_cells) {
        not_zero = not_zero_.Take(Rounds::kCells);
        out.Gather(not_zero, Rounds::kCells);
      }
      if (take_runs) {
        const uint64_t unary = run_quotients_.Take(rounds.unary_bits);
        out.Gather(unary, rounds.unary_bits);
        rounds.closed_runs += rounds.unary_bits - CountOnes(unary);
      }
      if (take_cells) {
        const int count = CountOnes(not_zero);
        const uint64_t is_two = is_two_.Take(count);
        out.Gather(is_two, count);
        rounds.closed_indices += Rounds::kCells - (coding.truncated ? 0 : CountOnes(is_two));
      } else if (take_indices) {
        rounds.closed_indices += rounds.fixed_per_round;
      }
      out.Flush();
      index_remainders_.Move((due_indices - complete_indices) * rounds.remainder_bits, out);
      if (rounds.runs > 0) run_remainders_.Move((due_runs - complete_runs) * coding.run_bits, out);
      complete_indices = due_indices;
      complete_runs = due_runs;
      more = take_indices || take_runs;
    }
    destination = out;
  }

  std::vector<uint16_t> indices_;
  std::vector<uint16_t> runs_;
  FieldQueue not_zero_;
  FieldQueue is_two_;
  FieldQueue index_remainders_;
  FieldQueue run_quotients_;
  FieldQueue run_remainders_;
  std::optional<Mapping> previous_mapping_;
  bool had_runs_ = false;
};

}  // namespace

void AppendBitstream(Sequence values, Bytes& out, const std::function<bool()>& give_up) {
  const auto total = static_cast<int64_t>(values.size());
  const int64_t chunks = std::max<int64_t>(1, CeilDiv(total, kChunkValues));
  const auto chunk_size = static_cast<size_t>(RoundUp(CeilDiv(total, chunks), 64));
  const size_t start = out.size();
  SliceWriter writer(chunk_size);
  uint64_t odd_bits = 0;  // Those that did not fill a byte of `out`.
  int odd_count = 0;
  for (size_t begin = 0; begin < values.size(); begin += chunk_size) {
    if (begin > 0 && give_up && give_up()) return;
    const Sequence chunk = values.subspan(begin, std::min(chunk_size, values.size() - begin));
    const Slicing slicing = ChooseSlices(chunk);
    size_t most_bytes = BitWriter::kSlackBytes;
    for (const Slice& slice : slicing.slices) most_bytes += SliceWriter::MostBytes(slice);
    const std::unique_ptr<uint8_t[]> bytes(new uint8_t[most_bytes]);

    BitWriter bits(bytes.get());
    bits.Put(odd_bits, odd_count);
    for (const Slice& slice : slicing.slices) {
      writer.Write(chunk.subspan(slice.begin, slice.end - slice.begin), slicing.mappings[slice.mapping], slice.coding,
                   bits);
    }
    bits.Finish();
    const int64_t count = bits.BitsFrom(bytes.get());
    out.insert(out.end(), bytes.get(), bytes.get() + count / 8);
    odd_bits = bytes[static_cast<size_t>(count / 8)];
    odd_count = static_cast<int>(count % 8);
  }
  // The end marker is three ones, and so is the padding.
  out.push_back(static_cast<uint8_t>(odd_bits | 0xFF << odd_count));
  if (odd_count > 5) out.push_back(0xFF);
  out.resize(start + static_cast<size_t>(RoundUp(static_cast<int64_t>(out.size() - start), 16)), 0xFF);
}

}  // namespace markeb::weights
