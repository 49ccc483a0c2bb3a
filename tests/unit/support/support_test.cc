#include <atomic>
#include <new>

#include "catch.h"
#include "support/arithmetic.h"
#include "support/context.h"

namespace markeb {
namespace {

TEST_CASE("each rounding settles ties its own way") {
  const auto [rounding, up, down] = GENERATE(table<Rounding, int64_t, int64_t>({{Rounding::kNatural, 2, -1},
                                                                                {Rounding::kSymmetric, 2, -2},
                                                                                {Rounding::kFloor, 1, -2},
                                                                                {Rounding::kDouble, 2, -2}}));
  CHECK(Rescale(6, ScaleOf(0.25), rounding) == up);
  CHECK(Rescale(-6, ScaleOf(0.25), rounding) == down);
}

TEST_CASE("double rounding goes up twice where a single one would not") {
  CHECK(Rescale(5, ScaleOf(0.25), Rounding::kDouble) == 2);
  CHECK(Rescale(5, ScaleOf(0.25), Rounding::kNatural) == 1);
}

TEST_CASE("scales are normalised as TFLite does") {
  CHECK(ScaleOf(1.0) == Scale{1U << 30, 30});
  CHECK(ScaleOf(1 - 1e-12) == Scale{1U << 30, 30});
  CHECK(ScaleOf(1e-12).multiplier == 0);
  CHECK(ReducedScale({0x7FFFFFFF, 40}) == Scale{32767, 24});
}

TEST_CASE("parallel work runs each job once, stops when cancelled and hands on exceptions") {
  std::atomic<int64_t> sum = 0;
  CHECK(ParallelFor({.threads = 3}, "", 100, [&](int64_t i) { sum += i; }).ok());
  CHECK(sum == 4950);
  const Context cancelling{.progress = [](const char*, double) { return false; }};
  CHECK(ParallelFor(cancelling, "", 100, [](int64_t) {}).code() == error::kCancelled);
  CHECK_THROWS_AS(ParallelFor({.threads = 3}, "", 100, [](int64_t) { throw std::bad_alloc(); }), std::bad_alloc);
}

}  // namespace
}  // namespace markeb
