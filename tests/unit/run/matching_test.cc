#include "run/verify/matching.h"

#include "catch.h"

namespace markeb::run {
namespace {

constexpr int kRuns = 6;

// Elements with the same seed have the same history.
Histories HistoriesOf(const std::vector<int>& seeds) {
  Histories histories;
  for (int run = 0; run < kRuns; ++run) {
    std::vector<int64_t> values;
    values.reserve(seeds.size());
    for (const int seed : seeds) values.push_back(seed + 3 * run);
    histories.Add(0, values, 1);
    histories.EndRun();
  }
  return histories;
}

// A row of a smooth tensor: 64 elements, with only 8 different histories.
std::vector<int> SmoothRow() {
  std::vector<int> row(64);
  for (int i = 0; i < 64; ++i) row[i] = i / 8;
  return row;
}

LayerMatch MatchTwoRows(const std::vector<std::vector<int>>& commands) {
  std::vector<int> rows = SmoothRow();
  for (const int seed : SmoothRow()) rows.push_back(seed);
  std::vector<Written> written;
  written.reserve(commands.size());
  for (const std::vector<int>& command : commands) written.push_back({HistoriesOf(command)});
  const model::Layer layer = {.elements = 128, .element_bytes = 1};
  const Histories results = HistoriesOf(rows);
  const std::vector<bool> dead_channels;
  const StatusOr<std::vector<LayerMatch>> matches =
      MatchLayers({&layer, 1}, {&results, 1}, {&dead_channels, 1}, written, {});
  REQUIRE(matches.ok());
  return matches->front();
}

TEST_CASE("a layer is found in its stripes, even if one is computed twice or nothing needs another") {
  const int stripes = GENERATE(1, 2, 3);
  const LayerMatch match = MatchTwoRows(std::vector(stripes, SmoothRow()));
  CHECK(match.presence == Presence::kFound);
  CHECK(match.missing_elements == (stripes == 1 ? 64 : 0));
}

TEST_CASE("a wrong value in a smooth tensor is not lost among its equals") {
  std::vector<int> spoilt = SmoothRow();
  spoilt[20] = 99;
  const LayerMatch match = MatchTwoRows({SmoothRow(), spoilt});
  CHECK(match.presence == Presence::kCorrupted);
  CHECK(match.missing_elements == 1);
}

}  // namespace
}  // namespace markeb::run
