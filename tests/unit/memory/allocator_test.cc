#include "memory/allocator.h"

#include <algorithm>
#include <random>

#include "catch.h"

namespace markeb::memory {
namespace {

TEST_CASE("random live ranges come within a few percent of the lower bound") {
  std::mt19937 random(GENERATE(1, 2, 3, 4));
  Problem problem;
  std::vector<int64_t> live_bytes(64);
  for (int64_t time = 0; time < 60; ++time) {
    const Request request{16 * static_cast<int64_t>(1 + random() % 100),
                          {time, time + 2 + static_cast<int64_t>(random() % 3)}};
    for (int64_t t = request.live.begin; t < request.live.end; ++t) live_bytes[t] += request.size_bytes;
    problem.requests.push_back(request);
  }
  const int64_t bound = *std::max_element(live_bytes.begin(), live_bytes.end());
  const std::vector<int64_t> offsets = *Allocate(problem, bound, Effort::kThorough, {});
  CHECK(Validate(problem, offsets).ok());
  CHECK(Height(problem, offsets) <= bound + bound / 32);
}

TEST_CASE("a chain of overlaps swings to and fro instead of drifting") {
  Problem problem;
  for (int i = 0; i < 40; ++i) {
    problem.requests.push_back({1024, {i, i + 2}});
    if (i > 0) problem.overlaps.push_back({i - 1, i, 64, 64});
  }
  const std::vector<int64_t> offsets = *Allocate(problem, 1088, Effort::kThorough, {});
  CHECK(Validate(problem, offsets).ok());
  CHECK(Height(problem, offsets) == 1088);
}

TEST_CASE("the validator refuses shared bytes, a short lead and a bad alignment") {
  Problem problem{{{64, {0, 2}}, {64, {1, 3}}, {64, {2, 3}, 32}}};
  const auto valid = [&](const std::vector<int64_t>& offsets) { return Validate(problem, offsets).ok(); };
  CHECK(valid({0, 64, 0}));
  CHECK_FALSE(valid({0, 48, 128}));
  CHECK_FALSE(valid({0, 64, 144}));
  problem.overlaps.push_back({0, 1, 32, 48});
  CHECK(valid({32, 0, 128}));
  CHECK(valid({0, 48, 128}));
  CHECK_FALSE(valid({16, 0, 128}));
  CHECK_FALSE(valid({0, 32, 128}));
}

}  // namespace
}  // namespace markeb::memory
