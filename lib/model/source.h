// A model that has been imported for one target, and that its format will package once it is compiled.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/assign.h"
#include "model/executable.h"
#include "model/program.h"

namespace markeb::model {

// The user's options that a format reads.
struct SourceOptions {
  std::vector<std::string> ignored_operators;
  bool force_symmetric_int_weights = false;
  bool litert_fully_connected = false;

  bool cop2 = false;
  bool separate_io_regions = false;
  bool assume_fast_memory = false;
  bool state_in_arena = false;
  bool no_interpreter = false;
  bool shares_arena = false;  // With other models.

  bool integer_io = false;
  bool uint8_inputs = false;
  bool keep_inputs = false;
  std::vector<std::string> kept_tensors;
  std::optional<int64_t> input_rows;
  bool resident_weights = false;
  bool separate_persistent_region = false;

  bool KeepsTensors() const { return keep_inputs || !kept_tensors.empty(); }
  // The first that is set of those with which no interpreter could run the result, or null.
  const char* OptionForBareAlone() const {
    if (input_rows) return "input-rows";
    if (resident_weights) return "resident-weights";
    return separate_persistent_region ? "separate-persistent-region" : nullptr;
  }
};

struct ImportRequest {
  SourceOptions options;
  target::Target target;
  bool is_bare = false;  // For firmware that has no interpreter, one arena, and resets the state itself.
  bool keeps_loops = false;
};

struct Package {
  Program program;
  StatusOr<Bytes> file;    // For an interpreter, or why there is none.
  Status starts_on_micro;  // Whether TFLite Micro can run that file.
  std::vector<std::string> warnings;
};

class Source {
 public:
  explicit Source(ImportRequest given) : request(std::move(given)) {}
  virtual ~Source() = default;

  // Only the sizes of memory and of the file, for which any commands and constants of the right length will do.
  virtual StatusOr<Program> Measure(const Compilation& compilation) const = 0;
  virtual StatusOr<Package> MakePackage(Compilation compilation, const Context& context) const = 0;

  const ImportRequest request;
  std::vector<ImportedSubgraph> subgraphs;
  // Otherwise nothing has been tried on the NPU, and each subgraph stands or falls as a whole. A neighbour can then
  // make an operator possible, as when it narrows a wide sum.
  bool can_use_cpu = true;
  bool has_bare_form = false;  // ImportRequest::is_bare would change the import.

  // For the subgraphs whose loops were unrolled, how often an inference runs each in the file. Not empty, if
  // ImportRequest::keeps_loops would change the import.
  std::map<int, int64_t> loop_runs;
  std::string float_advice;  // For a model that has no quantised activations.

  bool has_new_edges = false;  // This and the next are as in Notes.
  std::vector<std::string> added_outputs;
  int64_t lasting_bytes = 0;  // Of the arena, for all the models that share it. See lasting.h.

  Notes MakeNotes() const;
  // Adds the driver's header. Without commands, the stream only stops.
  StatusOr<Bytes> Wrap(ByteSpan commands, int64_t fast_bytes) const;
};

}  // namespace markeb::model
