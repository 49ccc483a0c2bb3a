#include "memory/problem.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace markeb::memory {

void Request::Join(const Request& other) {
  if (!pieces.empty() || !other.pieces.empty()) {
    pieces = Pieces();
    for (const Extent& piece : other.Pieces()) {
      // A long run of operations in place would otherwise add a piece for each.
      const bool continues = pieces.back().bytes == piece.bytes && pieces.back().live.Meets(piece.live);
      if (continues) pieces.back().live = pieces.back().live.Joined(piece.live);
      if (!continues) pieces.push_back(piece);
    }
  }
  live = live.Joined(other.live);
}

int64_t LeastHeight(const Problem& problem) {
  std::map<int64_t, int64_t> changes;  // By time.
  const auto add = [&](Range live, int64_t bytes) {
    changes[live.begin] += bytes;
    changes[live.end] -= bytes;
  };
  int64_t least = 0;
  for (const Request& request : problem.requests) {
    least = std::max(least, request.size_bytes);
    // Pieces may share bytes, so they are left out.
    if (request.pieces.empty()) add(request.live, request.size_bytes);
  }
  for (const Overlap& overlap : problem.overlaps) {
    const Request& input = problem.requests[overlap.input];
    const Request& output = problem.requests[overlap.output];
    const int64_t shared = output.size_bytes - std::min(overlap.below_bytes, overlap.above_bytes);
    add({output.live.begin, input.live.end}, -std::min(input.size_bytes, shared));
  }
  int64_t bytes = 0;
  for (const auto& [time, change] : changes) least = std::max(least, bytes += change);
  return least;
}

int64_t Height(const Problem& problem, std::span<const int64_t> offsets) {
  int64_t height = 0;
  for (size_t i = 0; i < offsets.size(); ++i) height = std::max(height, offsets[i] + problem.requests[i].size_bytes);
  return height;
}

Status Validate(const Problem& problem, std::span<const int64_t> offsets, const Context& context) {
  const std::vector<Request>& requests = problem.requests;
  const auto bytes = [&](int i) { return Range{offsets[i], offsets[i] + requests[i].size_bytes}; };
  const auto collide = [&](int a, int b) {
    if (!bytes(a).Meets(bytes(b))) return false;
    const int64_t shift = offsets[b] - offsets[a];
    const std::vector<Extent> theirs = requests[b].Pieces();
    for (const Extent& own : requests[a].Pieces()) {
      for (const auto& [range, live] : theirs) {
        if (own.live.Meets(live) && own.bytes.Meets({range.begin + shift, range.end + shift})) return true;
      }
    }
    return false;
  };
  std::map<std::pair<int, int>, bool> allowed;
  for (const Overlap& overlap : problem.overlaps) {
    const Range input = bytes(overlap.input);
    const Range output = bytes(overlap.output);
    allowed[std::minmax(overlap.input, overlap.output)] =
        output.begin + overlap.below_bytes <= input.begin || output.end >= input.end + overlap.above_bytes;
  }
  std::vector<int> by_start(requests.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  std::stable_sort(by_start.begin(), by_start.end(),
                   [&](int a, int b) { return requests[a].live.begin < requests[b].live.begin; });
  std::vector<int> alive;
  for (const int i : by_start) {
    if (i % 256 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("allocate", 1));
    if (offsets[i] < 0 || offsets[i] % requests[i].alignment != 0) {
      return Internal("buffer %d is misplaced at offset %d", i, offsets[i]);
    }
    std::erase_if(alive, [&](int other) { return requests[other].live.end <= requests[i].live.begin; });
    for (const int other : alive) {
      if (collide(i, other) && !allowed[std::minmax(i, other)]) {
        return Internal("buffers %d and %d share bytes while both are alive", other, i);
      }
    }
    alive.push_back(i);
  }
  return OkStatus();
}

}  // namespace markeb::memory
