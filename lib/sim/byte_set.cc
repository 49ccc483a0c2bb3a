#include "sim/byte_set.h"

#include <algorithm>
#include <bit>

#include "support/math.h"

namespace markeb::sim {
namespace {

constexpr int64_t kPageBytes = 1 << 15;
constexpr uint64_t kAllBits = ~uint64_t{0};

// Whether the runs of a row fall on the same bits of every word, as those of a partly filled brick do.
bool RepeatsInEachWord(const Lattice& lattice) {
  return lattice.inner.stride > lattice.run_bytes && 64 % lattice.inner.stride == 0;
}

// Calls visit(range, pattern) for the bytes of `lattice`, until that returns false.
template <typename Visit>
void ForEachPiece(const Lattice& lattice, Visit visit) {
  if (lattice.run_bytes == 0) return;
  uint64_t pattern = 0;
  for (int64_t bit = 0; bit < 64 && RepeatsInEachWord(lattice); bit += lattice.inner.stride) {
    pattern |= ((uint64_t{1} << lattice.run_bytes) - 1) << bit;
  }
  for (int64_t row = 0; row < lattice.outer.count; ++row) {
    int64_t start = lattice.start + row * lattice.outer.stride;
    if (pattern != 0) {
      if (!visit(Range{start, start + lattice.row_bytes()}, std::rotl(pattern, static_cast<int>(start % 64)))) return;
      continue;
    }
    for (int64_t run = 0; run < lattice.inner.count; ++run, start += lattice.inner.stride) {
      if (!visit(Range{start, start + lattice.run_bytes}, kAllBits)) return;
    }
  }
}

// Of a range within a page: the bits that it covers in its first word, and in its last.
uint64_t HeadMask(int64_t begin) { return kAllBits << (begin & 63); }
uint64_t TailMask(int64_t end) { return kAllBits >> (-end & 63); }

}  // namespace

ByteSet::ByteSet(int64_t size_bytes) : pages_(CeilDiv(size_bytes, kPageBytes)) {}

int64_t ByteSet::Cost(const Lattice& lattice) {
  if (RepeatsInEachWord(lattice)) return lattice.outer.count * (2 + lattice.row_bytes() / 128);
  return std::min(lattice.runs(), int64_t{1} << 36) * (2 + lattice.run_bytes / 512);
}

void ByteSet::Assign(const Lattice& lattice, bool member) {
  ForEachPiece(lattice, [&](Range range, uint64_t pattern) {
    AssignMasked(range, pattern, member);
    return true;
  });
}

void ByteSet::Assign(Range range, bool member) { AssignMasked(range, kAllBits, member); }

std::optional<int64_t> ByteSet::Find(const Lattice& lattice, bool member) const {
  std::optional<int64_t> found;
  ForEachPiece(lattice, [&](Range range, uint64_t pattern) {
    found = FindMasked(range, pattern, member);
    return !found;
  });
  return found;
}

std::optional<int64_t> ByteSet::Find(Range range, bool member) const { return FindMasked(range, kAllBits, member); }

void ByteSet::AssignMasked(Range range, uint64_t pattern, bool member) {
  const uint64_t value = member ? kAllBits : 0;
  while (!range.empty()) {
    Page& page = pages_[range.begin / kPageBytes];
    const int64_t begin = range.begin % kPageBytes;
    const int64_t end = std::min(begin + range.size(), kPageBytes);
    range.begin += end - begin;
    if (page.words.empty() && page.member == member) continue;
    if (end - begin == kPageBytes && pattern == kAllBits) {
      page.words.clear();
      page.member = member;
      continue;
    }
    if (page.words.empty()) page.words.assign(kPageBytes / 64, ~value);
    uint64_t* word = page.words.data() + begin / 64;
    uint64_t* const last = page.words.data() + (end - 1) / 64;
    uint64_t mask = pattern & HeadMask(begin);
    for (; word != last; ++word, mask = pattern) *word ^= (*word ^ value) & mask;
    *word ^= (*word ^ value) & mask & TailMask(end);
  }
}

std::optional<int64_t> ByteSet::FindMasked(Range range, uint64_t pattern, bool member) const {
  const uint64_t flip = member ? 0 : kAllBits;
  while (!range.empty()) {
    const Page& page = pages_[range.begin / kPageBytes];
    const int64_t begin = range.begin % kPageBytes;
    const int64_t end = std::min(begin + range.size(), kPageBytes);
    const int64_t page_start = range.begin - begin;
    range.begin += end - begin;
    if (page.words.empty() && page.member != member) continue;
    const int64_t last = (end - 1) / 64;
    uint64_t mask = pattern & HeadMask(begin);
    for (int64_t index = begin / 64; index <= last; ++index, mask = pattern) {
      if (index == last) mask &= TailMask(end);
      const uint64_t hits = page.words.empty() ? mask : (page.words[index] ^ flip) & mask;
      if (hits != 0) return page_start + index * 64 + std::countr_zero(hits);
    }
  }
  return std::nullopt;
}

}  // namespace markeb::sim
