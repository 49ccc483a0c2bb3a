// Memory allocation as a problem of its own, which knows nothing about networks.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/context.h"
#include "support/geometry.h"
#include "support/status.h"

namespace markeb::memory {

struct Extent {
  Range bytes;
  Range live;
};

struct Request {
  int64_t size_bytes = 0;
  Range live;
  int64_t alignment = 16;
  // If it grows or shrinks, all that it occupies. Their bytes count from its start.
  std::vector<Extent> pieces;
  bool is_gap = false;  // It only keeps room open, which is best left in one piece with the rest.

  std::vector<Extent> Pieces() const { return pieces.empty() ? std::vector<Extent>{{{0, size_bytes}, live}} : pieces; }
  // Makes room for another buffer of the same size, at the same address.
  void Join(const Request& other);
};

// Lets a buffer that is being written share bytes with one that is being used up. `output` either starts at least
// `below_bytes` under the start of `input`, or ends at least `above_bytes` over its end.
struct Overlap {
  int input = 0;
  int output = 0;
  int64_t below_bytes = 0;
  int64_t above_bytes = 0;
};

struct Problem {
  std::vector<Request> requests;
  std::vector<Overlap> overlaps;
};

// The first byte above every buffer.
int64_t Height(const Problem& problem, std::span<const int64_t> offsets);

// No solution is lower than this.
int64_t LeastHeight(const Problem& problem);

// Checks a solution, sharing no code with the allocator.
Status Validate(const Problem& problem, std::span<const int64_t> offsets, const Context& context = {});

}  // namespace markeb::memory
