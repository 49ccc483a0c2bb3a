// Checks a compiled model against its source by running both.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/model.h"

namespace markeb::run {

struct VerifyOptions {
  model::RunOptions run;
  int runs = 3;  // At least.
  int most_runs = 100000;
  uint64_t seed = 1;  // Of made-up inputs.
};

// Numbered as the command line's exit codes.
enum class Verdict : uint8_t { kAgree = 0, kDiffer = 1, kUnchecked = 2 };

struct Difference {
  std::string tensor;
  int run = 0;
  std::vector<int64_t> index;  // Of the first element that differs.
  double expected = 0;
  double actual = 0;
  int64_t differing_elements = 0;
  int64_t elements = 0;
  double largest_error = 0;
};

enum class LayerState : uint8_t {
  kCompared,   // Its values are among those that the compiled model writes.
  kExercised,  // It is fused away, and a compared tensor that depends on it has varied.
  kConstant,   // No input changed it.
  kUnseen,     // Neither compared nor exercised.
  kNotRun,
  kWrong,
};

struct LayerCheck {
  model::Layer layer;
  LayerState state = LayerState::kNotRun;
  int64_t varied_channels = 0;
  int64_t differing_elements = 0;       // Of a wrong layer that was found in part.
  bool sums_compared = false;           // Of a filter.
  int64_t differing_channels = 0;       // In those sums.
  int64_t differing_table_entries = 0;  // Of a table that is otherwise its function.
  int64_t unchecked_rows = 0;           // Of an embedding.
};

struct Verification {
  Verdict verdict = Verdict::kUnchecked;  // A hazard, or a stream that cannot run, is kDiffer.
  std::string message;                    // One sentence for the user.
  std::optional<Difference> difference;   // The first.
  std::vector<LayerCheck> layers;         // Of those that compute something; none if they could not be compared.
  std::optional<int> first_wrong_layer;   // Into those.
  std::vector<std::string> hazards;
  // CPU operators that nothing could run. Both models were given the same made-up results for them, so each NPU
  // segment was still checked.
  std::vector<std::string> skipped_operators;
  std::vector<std::string> needs;  // Of the driver and the run-time, as in the report.
  int runs = 0;
  int64_t tensors_compared = 0;  // Over all runs.
};

// `inputs` has any number of sets, each of one for each of the source's. Made-up ones follow. Fails only for a model
// that cannot be opened, wrong inputs, a failed callback or cancellation.
StatusOr<Verification> Verify(const model::Entry& source, const model::Model& compiled,
                              std::span<const ByteSpan> inputs, const VerifyOptions& options, const Context& context);

}  // namespace markeb::run
