// Runs a model on the host: a compiled one in the simulator, a source one with the reference kernels.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/layer.h"
#include "model/tensor.h"
#include "support/context.h"
#include "support/filter_sum.h"
#include "support/status.h"

namespace markeb::sim {
struct Computed;
struct Regions;
}  // namespace markeb::sim

namespace markeb::model {

// A CPU operator that markeb has no kernel for.
struct HostCall {
  std::string name;                         // "TOPK_V2", or a custom operator's code.
  int64_t instance = 0;                     // The same for each call of one operator of one model, and for no other.
                                            // An operator whose shapes have changed counts as another.
  ByteSpan model;                           // A .tflite file of this operator alone, with its constants and options.
  std::vector<ByteSpan> inputs;             // One for each input of that model.
  std::vector<std::span<uint8_t>> outputs;  // To be filled. They start as zeros.
  std::string arguments;  // For an operator of ExecuTorch, in place of the model: JSON, as markeb.h describes it.
};

// Returns Unsupported to decline an operator.
using HostCallback = std::function<Status(const HostCall&)>;

// What some drivers and run-times in the field do differently from today's.
struct Habits {
  // Before October 2024, Arm's driver has the whole cache invalidated, unwritten lines too, for a tensor of no bytes.
  bool null_bases = false;
  // Region 2 is then wherever the plan puts its tensor.
  bool no_fast_memory = false;
  // Before February 2023, TFLite Micro places variables itself, and reads every subgraph's offsets from the plan's
  // start.
  bool ignored_offsets = false;
  // NXP's delegate copies an operator's inputs, variables too, into an arena of its own, and only its outputs back.
  bool copied_inputs = false;
};

struct RunOptions {
  HostCallback host_callback;
  bool litert_rounding = false;  // Round FULLY_CONNECTED as LiteRT does, not as TFLite Micro does.
  Habits habits;                 // For a compiled file that an interpreter runs.
  uint64_t noise_seed = 1;
};

// A value that has passed the 32 bits of a CPU operator's kernel.
struct Overflow {
  std::string op;       // As messages name it.
  std::string key;      // The same for that operator in a model and in its compiled form.
  bool in_sum = false;  // Otherwise in a function of single elements.
};

// What verification asks of a session.
struct Probe {
  // Called with each inner tensor that an operator has finished, and with each variable after an invocation. The key
  // is the same in a model and in its compiled form. A tensor without a unique name is not reported.
  std::function<void(const std::string& key, const Tensor&, ByteSpan)> on_tensor;
  // Called for a CPU operator that nothing can run. Its results are then made up from its inputs.
  std::function<void(const std::string& name)> on_skipped;
  int64_t first_instance = 0;
  // Called before the operator's results are reported. Without it the session logs a warning.
  std::function<void(const Overflow&)> on_overflow;
  // Called with the first result of each CPU operator, which is operator `step` of its subgraph. It may have none.
  std::function<void(int subgraph, int step, int element_bytes, ByteSpan)> on_result;
  // Called with the sums of each filter, on the CPU or in a stream, while they are wanted. They may come in parts.
  std::function<bool()> wants_sums;
  std::function<void(int subgraph, int step, std::span<const FilterSum>)> on_sums;
  // Called before each stream runs, with the memory that it finds.
  std::function<void(ByteSpan commands, const sim::Regions&)> on_job;
  // Called with all that a stream's commands compute.
  std::function<void(int subgraph, int step, const sim::Computed&)> on_computed;
};

// A function of one number, which a compiler may store as a table: the result for every argument, from the lowest.
using Curve = std::vector<int32_t>;
// `layer` is an index into Session::layers.
using CurveVisitor = std::function<void(int layer, const Curve&)>;

// The values that make sense for an input.
struct ValueRange {
  double low = 0;
  double high = 0;
  // Narrower lows and highs for the elements in order, repeated until the tensor ends. There may be none.
  std::vector<std::pair<double, double>> of_elements;
};

// A broken rule, with which the hardware may compute something else.
struct Hazard {
  std::string text;
  bool from_data = false;   // It took these inputs to break it, as with an index out of range.
  bool is_unknown = false;  // In another compiler's stream: it may be right, but nobody has confirmed what it does.
};

// What an application gets through a signature's names.
struct SignatureUse {
  int subgraph = 0;
  // For each name, the place among the subgraph's inputs or outputs.
  std::map<std::string, int64_t> inputs;
  std::map<std::string, int64_t> outputs;

  bool operator==(const SignatureUse&) const = default;
};

// Whether Session::Invoke may have failed only for the values of its inputs: an index out of range, a result that TOSA
// leaves undefined, or a loop without end.
inline bool RefusesInputs(const Status& status) {
  const absl::StatusCode code = status.code();
  return code == error::kInvalidArgument || code == error::kUnsupported || code == error::kLimitExceeded;
}

// One loaded model. State, such as an LSTM's, lasts from one invocation to the next.
class Session {
 public:
  virtual ~Session() = default;

  // The subgraphs that an application can invoke: the first, and those that signatures name.
  virtual std::vector<int> entries() const { return {0}; }
  virtual std::map<std::string, SignatureUse> signatures() const { return {}; }
  // Makes a subgraph the one that the calls below are about, if it can run by itself. At first that is subgraph 0.
  virtual bool Select(int subgraph) { return subgraph == 0; }

  // Name, type, shape and quantisation. An output has the shape that the last invocation gave it.
  virtual const std::vector<Tensor>& inputs() const = 0;
  virtual const std::vector<Tensor>& outputs() const = 0;

  // Takes and returns dense tensors. Unsupported names a CPU operator that has neither a kernel nor a callback, and
  // InvalidModel a stream that cannot run.
  virtual StatusOr<std::vector<Bytes>> Invoke(std::span<const ByteSpan> inputs, const Context& context) = 0;

  // Of the invocations so far, in the order in which they were found.
  const std::vector<Hazard>& hazards() const { return hazards_; }
  // The present bytes of the source's variable of this name, if a compiled model keeps it inside a larger tensor.
  virtual std::optional<ByteSpan> FindState(const std::string& /*name*/, size_t /*size*/) { return std::nullopt; }

  // Whether an invocation leaves anything for the next.
  virtual bool has_state() const { return false; }
  // In the order of Probe::on_result's subgraphs and steps.
  virtual std::vector<Layer> layers() const { return {}; }
  // For each layer, its channels that provably never change or that nothing depends on; empty for none. `first_pixels`
  // has the start of each layer's result in some run, one element for each channel.
  virtual StatusOr<std::vector<std::vector<bool>>> DeadChannels(std::span<const Bytes> first_pixels,
                                                                const Context&) const {
    return std::vector<std::vector<bool>>(first_pixels.size());
  }
  virtual Status VisitCurves(bool /*wide*/, const CurveVisitor&, const Context&) const { return OkStatus(); }
  virtual void Attach(Probe probe) { probe_ = std::move(probe); }
  // For each input; empty where any value of the type will do.
  virtual std::vector<std::optional<ValueRange>> InputRanges() const {
    return std::vector<std::optional<ValueRange>>(inputs().size());
  }

 protected:
  // Keeps each once, up to a limit.
  void AddHazard(Hazard hazard);
  // For a file that promises to keep its inputs.
  void CheckKept(const Tensor& input, ByteSpan given, ByteSpan now);

  Probe probe_;

 private:
  std::vector<Hazard> hazards_;
};

// For the tensors of one session.
Status CheckRunMemory(int64_t bytes);

}  // namespace markeb::model
