#include "memory/problem.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace markeb::memory {

int64_t Height(const Problem& problem, std::span<const int64_t> offsets) {
  int64_t height = 0;
  for (size_t i = 0; i < offsets.size(); ++i) height = std::max(height, offsets[i] + problem.requests[i].size_bytes);
  return height;
}

Status Validate(const Problem& problem, std::span<const int64_t> offsets, const Context& context) {
  const std::vector<Request>& requests = problem.requests;
  const auto bytes = [&](int i) { return Range{offsets[i], offsets[i] + requests[i].size_bytes}; };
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
      if (bytes(i).Meets(bytes(other)) && !allowed[std::minmax(i, other)]) {
        return Internal("buffers %d and %d share bytes while both are alive", other, i);
      }
    }
    alive.push_back(i);
  }
  return OkStatus();
}

}  // namespace markeb::memory
