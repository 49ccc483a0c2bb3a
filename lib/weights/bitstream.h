// The standard weight bitstream of all Ethos-U NPUs: a flat sequence of values from -255 to 255, compressed.
//
// A stream is a series of slices. In each, a mapping turns values into small indices, which are Rice-coded or of fixed
// width; runs of zeros may be taken out and Rice-coded apart.
#pragma once

#include <array>
#include <bit>
#include <functional>
#include <span>
#include <vector>

#include "support/bytes.h"
#include "support/status.h"

namespace markeb::weights {

using Sequence = std::span<const int16_t>;

// Appends a whole stream, a multiple of 16 bytes long. It asks `give_up` every millisecond or so, and if told to,
// leaves the stream unfinished.
void AppendBitstream(Sequence values, Bytes& out, const std::function<bool()>& give_up = {});

// Fails unless `stream` keeps every limit of the format and holds exactly `count` values.
StatusOr<std::vector<int16_t>> ReadBitstream(ByteSpan stream, int64_t count);

// A long run of zeros takes one bit for every eight, and nothing is denser.
inline constexpr int64_t kMaxValuesPerByte = 64;

inline constexpr int kMaxWeight = 255;
inline constexpr int kCodeCount = 512;
inline constexpr int kMaxPaletteSize = 32;
inline constexpr int kMaxDirectOffset = 31;
inline constexpr int kMaxQuotient = 31;
inline constexpr int kMaxRiceBits = 5;
inline constexpr int kMaxRunBits = 3;
inline constexpr int kMaxSliceIndices = 32767;
inline constexpr int kMaxRun = 131071;
inline constexpr int kSliceHeaderBits = 23;

// Values of the header's ZDIV and WDIV fields that are not Rice parameters.
inline constexpr int kNoRuns = 6;
inline constexpr int kEndMarker = 7;
inline constexpr int kFixedWidth = 7;

// Sign and magnitude, with the sign in bit 0. Code 1, minus zero, is never used.
constexpr int CodeOf(int weight) { return weight < 0 ? 1 - 2 * weight : 2 * weight; }
constexpr int16_t WeightOf(int code) { return static_cast<int16_t>((code & 1) != 0 ? -(code >> 1) : code >> 1); }

// The first indices name the palette's entries, and the rest the codes from `direct_offset` upwards.
struct Mapping {
  int direct_offset = 0;
  int palette_size = 0;  // 0, or 2 to 32.
  int entry_bits = 2;    // Without a palette, the width of fixed-width indices.
  std::array<uint16_t, kMaxPaletteSize> palette{};

  int HeaderBits() const { return 13 + palette_size * entry_bits; }
  int FixedWidth() const {
    return palette_size == 0 ? entry_bits : static_cast<int>(std::bit_width(static_cast<unsigned>(palette_size - 1)));
  }
  bool operator==(const Mapping&) const = default;
};

// How a slice writes its indices and runs.
struct Coding {
  int index_bits = 0;      // WDIV: the Rice parameter, or kFixedWidth.
  bool truncated = false;  // Quotients are at most 2, and a 2 takes one bit less.
  int run_bits = kNoRuns;  // ZDIV: the Rice parameter of the runs, or kNoRuns.

  bool HasRuns() const { return run_bits != kNoRuns; }
  bool IsFixed() const { return index_bits == kFixedWidth; }
};

// A slice's body interleaves indices and runs in rounds, so that neither gets far ahead of the other.
struct Rounds {
  static constexpr int kCells = 12;  // Each is worth 0, 1 or 2 of a quotient; 2 continues it, unless truncated.

  Rounds(const Mapping& mapping, const Coding& coding, int index_count, bool new_mapping)
      : indices(index_count),
        runs(coding.HasRuns() ? index_count + (new_mapping ? 1 : 0) : 0),
        remainder_bits(coding.IsFixed() ? mapping.FixedWidth() : coding.index_bits),
        fixed_per_round(remainder_bits > 5 ? 8 : 12),
        unary_bits(coding.run_bits == 3 ? 8 : 12) {}

  bool TakesIndices() const { return closed_indices < indices && (runs == 0 || closed_indices - closed_runs < 8); }
  bool TakesRuns() const { return closed_runs < runs && closed_indices >= closed_runs; }

  int indices;
  int runs;
  int remainder_bits;
  int fixed_per_round;
  int unary_bits;
  // The quotients that have ended, filler included.
  int closed_indices = 0;
  int closed_runs = 0;
};

}  // namespace markeb::weights
