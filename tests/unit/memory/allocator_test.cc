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
  const std::vector<int64_t> offsets = *Allocate(problem, bound, Effort{}, {});
  CHECK(Validate(problem, offsets).ok());
  CHECK(Height(problem, offsets) <= bound + bound / 32);
}

TEST_CASE("a chain of overlaps swings to and fro instead of drifting") {
  Problem problem;
  for (int i = 0; i < 40; ++i) {
    problem.requests.push_back({1024, {i, i + 2}});
    if (i > 0) problem.overlaps.push_back({i - 1, i, 64, 64});
  }
  const std::vector<int64_t> offsets = *Allocate(problem, 1088, Effort{}, {});
  CHECK(Validate(problem, offsets).ok());
  CHECK(Height(problem, offsets) == 1088);
}

TEST_CASE("a buffer that grows takes the place of one that shrinks") {
  Problem problem;
  problem.requests.push_back(
      {.size_bytes = 2048, .live = {0, 3}, .pieces = {{{0, 1024}, {0, 1}}, {{1024, 2048}, {0, 3}}}});
  problem.requests.push_back(
      {.size_bytes = 2048, .live = {1, 4}, .pieces = {{{0, 1024}, {1, 4}}, {{1024, 2048}, {3, 4}}}});
  const std::vector<int64_t> offsets = *Allocate(problem, 2048, Effort{}, {});
  CHECK(Validate(problem, offsets).ok());
  CHECK(Height(problem, offsets) == 2048);
  CHECK_FALSE(Validate(problem, std::vector<int64_t>{0, 16}).ok());
}

TEST_CASE("restarts restack long-lived buffers that single moves cannot") {
  int64_t with_restarts = 0;
  int64_t without = 0;
  for (const int seed : {1, 2, 3, 4}) {
    std::mt19937 random(seed);
    Problem problem;
    std::vector<int64_t> live_bytes(300);
    for (int64_t time = 0; time < 150; ++time) {
      const int64_t size_bytes = 16 * static_cast<int64_t>(50 + random() % 100);
      const int64_t end = time + 2 + static_cast<int64_t>(random() % (time % 10 == 0 ? 140 : 3));
      for (int64_t t = time; t < end; ++t) live_bytes[t] += size_bytes;
      problem.requests.push_back({size_bytes, {time, end}});
    }
    const int64_t bound = *std::max_element(live_bytes.begin(), live_bytes.end());
    const std::vector<int64_t> offsets = *Allocate(problem, bound, {.thorough = false}, {});
    CHECK(Validate(problem, offsets).ok());
    with_restarts += Height(problem, offsets) - bound;
    without += Height(problem, *Allocate(problem, bound, {.thorough = false, .restarts = false}, {})) - bound;
  }
  CHECK(with_restarts < without);
}

TEST_CASE("one pass over many buffers that are alive together can be cancelled") {
  const Problem problem{std::vector<Request>(1500, {16, {0, 1}})};
  int calls = 0;
  const Context context{.progress = [&](const char*, double) { return ++calls < 20; }};
  CHECK(Allocate(problem, 1500 * 16, Effort{}, context).status().code() == error::kCancelled);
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
