// Runs a command stream bit for bit, one operation after another. Faults of ordering do not show in such a run, so a
// stream is right only if it also passes CheckHazards.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "sim/findings.h"
#include "support/bytes.h"
#include "support/context.h"
#include "support/filter_sum.h"
#include "target/npu.h"

namespace markeb::sim {

struct Regions {
  ByteSpan constants;                                             // Region 0.
  std::array<std::span<uint8_t>, target::kRegionCount> writable;  // By region number; entry 0 is not used.
};

struct Activation;
struct Kernel;

// A part of one operation's result, as it is stored or passed along a chain.
struct Computed {
  int64_t command_offset = 0;
  const Kernel& kernel;
  int64_t first = 0;  // The place of `values` in the whole result, which is dense and not yet reordered.
  std::span<const int64_t> values;
  // An operation with a table first reports what it looks up.
  enum class Stage : uint8_t { kArguments, kResults } stage = Stage::kResults;
  ByteSpan table;  // Of its activation, as loaded.
};

// The U85's tanh and sigmoid are flat beyond this.
inline constexpr int32_t kCurveRadius = 1 << 17;

// Whether its clamped values select entries of a table. Tanh and sigmoid come before the clamp instead.
bool HasTableEntries(const Kernel& kernel);

// What a loaded table gives for each argument, from the lowest.
std::vector<int32_t> Tabulate(const Activation& activation, ByteSpan table);

struct RunOptions {
  uint64_t seed = 1;  // Of the rubbish that fills the table memory and the spare channels of bricks.
  // Bounds the time that a stream can take, loops included. A unit is about one element moved or eight products,
  // which is a few nanoseconds.
  int64_t max_work = int64_t{1} << 34;
  std::function<void(const Computed&)> on_computed;
  std::function<void(std::span<const FilterSum>)> on_sums;  // Of each operation with weights, a patch at a time.
  std::function<void(int64_t command_offset)> on_finished;  // After each operation.
};

// For memory whose content a stream must not depend on. The same seed gives the same bytes on every host.
void FillWithNoise(std::span<uint8_t> bytes, uint64_t seed);

class FilterCache;

// Keeps only decoded weights from one run to the next, so use one simulator for all the runs of a model.
class Simulator {
 public:
  Simulator();
  ~Simulator();

  // Any bytes may be passed. Fails with InvalidModel, naming the command, if the stream cannot be run: it does not
  // decode, reaches outside a region or has damaged weights. Fails with LimitExceeded past `max_work`.
  // The findings are cautions about values that reached behaviour which nobody has confirmed, such as an overflow.
  StatusOr<Findings> Run(const target::Npu& npu, ByteSpan stream, const Regions& regions,
                         const RunOptions& options = {}, const Context& context = {});

 private:
  std::unique_ptr<FilterCache> filters_;
};

}  // namespace markeb::sim
