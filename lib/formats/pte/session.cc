#include "formats/pte/session.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "formats/pte/host.h"
#include "formats/pte/kernels.h"
#include "formats/pte/outline.h"
#include "formats/raw/session.h"
#include "run/tensor_files.h"

namespace markeb::pte {
namespace {

// In one invocation, so that a loop cannot run without end.
constexpr int64_t kMostInstructions = 300'000;

// An export with share_mutable_buffers gives every method one more memory, of one size. Otherwise 0.
int64_t SharedBytes(const Model& model) {
  const auto size_of = [](const Method& method) {
    return std::ssize(method.memory_bytes) == kSharedMemory + 1 ? method.memory_bytes.back() : 0;
  };
  int64_t bytes = 0;
  for (const Method& method : model.methods) {
    // One that only gives a constant plans nothing.
    if (method.instructions.empty() && size_of(method) == 0 && std::ssize(method.memory_bytes) <= kSharedMemory)
      continue;
    if (size_of(method) == 0 || (bytes != 0 && size_of(method) != bytes)) return 0;
    bytes = size_of(method);
  }
  return bytes;
}

struct RunningMethod {
  RunningMethod(const Method& method, std::span<uint8_t> shared)
      : frame(method, shared), interface(InterfaceOf(OutlineOf(method))), delegates(method.delegates.size()) {}

  Frame frame;
  model::Interface interface;
  std::vector<std::unique_ptr<model::Session>> delegates;  // Each is opened at its first call.
};

class ProgramSession final : public model::Session {
 public:
  ProgramSession(std::shared_ptr<const Model> model, model::RunOptions options)
      : model_(std::move(model)), options_(std::move(options)), shared_(SharedBytes(*model_)) {
    for (const Method& method : model_->methods) methods_.emplace_back(method, shared_);
  }

  bool Select(int subgraph) override {
    if (subgraph < std::ssize(methods_)) chosen_ = subgraph;
    return subgraph == chosen_;
  }
  const std::vector<model::Tensor>& inputs() const override { return methods_[chosen_].interface.inputs; }
  const std::vector<model::Tensor>& outputs() const override { return methods_[chosen_].interface.outputs; }
  bool has_state() const override { return std::ranges::any_of(model_->methods, HasState); }

  StatusOr<std::vector<Bytes>> Invoke(std::span<const ByteSpan> given, const Context& context) override {
    const Method& method = model_->methods[chosen_];
    MARKEB_RETURN_IF_ERROR(run::CheckSizes("input", inputs(), given));
    for (size_t i = 0; i < given.size(); ++i) {
      MARKEB_RETURN_IF_ERROR(CheckSize(method.inputs[i]));
      frame().Write(method.inputs[i], given[i]);
    }
    for (int64_t at = 0, steps = 0; at < std::ssize(method.instructions);) {
      if (++steps > kMostInstructions)
        return LimitExceeded("the program has not finished after %d instructions; a loop may have no end", steps - 1);
      MARKEB_RETURN_IF_ERROR(
          context.Progress("run", static_cast<double>(at) / static_cast<double>(method.instructions.size())));
      const StatusOr<int64_t> next = Step(at, context);
      if (!next.ok()) return Prefixed(next.status(), Describe(at));
      at = *next;
    }
    std::vector<Bytes> results;
    for (const int output : method.outputs) {
      MARKEB_RETURN_IF_ERROR(CheckSize(output));
      results.push_back(frame().Read(output));
    }
    return results;
  }

 private:
  Frame& frame() { return methods_[chosen_].frame; }

  std::string Describe(int64_t at) const {
    const Method& method = model_->methods[chosen_];
    const Instruction& call = method.instructions[at];
    if (call.kind == Instruction::Kind::kKernel)
      return safe::StrFormat("operator %d (%s)", at, method.kernels[call.target]);
    if (call.kind != Instruction::Kind::kDelegate) return safe::StrFormat("instruction %d", at);
    return safe::StrFormat("operator %d (%s)", at, method.delegates[call.target].backend);
  }

  // A move may have put anything in a tensor's place.
  Status CheckSize(int value) {
    const Tensor& declared = *frame().method().TensorAt(value);
    if (frame().tensor(value) != nullptr && frame().tensor(value)->ByteSize() == declared.ByteSize()) return OkStatus();
    return Unsupported("the size of tensor '%s' changes at run time; export the model with fixed shapes",
                       declared.name);
  }

  // Returns the next instruction's number.
  StatusOr<int64_t> Step(int64_t at, const Context& context) {
    const Instruction& call = frame().method().instructions[at];
    if (call.kind == Instruction::Kind::kJumpUnless) {
      MARKEB_ASSIGN_OR_RETURN(const bool holds, IsTrue(call.arguments[0]));
      return holds ? at + 1 : call.target;
    }
    if (call.kind == Instruction::Kind::kMove) frame().Move(call.arguments[0], call.arguments[1]);
    if (call.kind == Instruction::Kind::kDelegate) MARKEB_RETURN_IF_ERROR(RunDelegate(call, at, context));
    if (call.kind != Instruction::Kind::kKernel) return at + 1;
    if (!RunKernel(call, frame())) {
      const int64_t instance = probe_.first_instance + (int64_t{chosen_} << 28) + at;
      MARKEB_RETURN_IF_ERROR(RunOnHost(call, instance, options_.host_callback, frame()));
    }
    for (const int result : TensorsIn(frame().method(), call.arguments.back())) Report(result);
    return at + 1;
  }

  StatusOr<bool> IsTrue(int value) {
    if (const auto* truth = std::get_if<bool>(&frame().value(value))) return *truth;
    const Tensor* tensor = frame().tensor(value);
    if (tensor == nullptr || tensor->type != TensorType::kBool) return InvalidModel("its condition is no bool");
    return std::ranges::count(frame().Memory(value), 0) == 0;
  }

  void Report(int value) {
    const Tensor* tensor = frame().tensor(value);
    if (probe_.on_tensor && tensor != nullptr) probe_.on_tensor(tensor->name, *tensor, frame().Read(value));
  }

  Status RunDelegate(const Instruction& call, int64_t at, const Context& context) {
    const Delegate& delegate = frame().method().delegates[call.target];
    if (!delegate.program) return Unsupported("markeb runs only the delegates of an Ethos-U");
    std::unique_ptr<model::Session>& session = methods_[chosen_].delegates[call.target];
    if (!session) {
      MARKEB_ASSIGN_OR_RETURN(session, raw::OpenSession(*delegate.program, /*strict=*/false, options_.noise_seed));
    }
    for (const int argument : call.arguments) MARKEB_RETURN_IF_ERROR(CheckSize(argument));
    const size_t inputs = delegate.program->inputs.size();
    std::vector<ByteSpan> given;
    for (const int argument : std::span(call.arguments).first(inputs)) given.emplace_back(frame().Memory(argument));
    const StatusOr<std::vector<Bytes>> results = session->Invoke(given, context);
    for (model::Hazard hazard : session->hazards()) {
      hazard.text = Describe(at) + ": " + hazard.text;
      AddHazard(std::move(hazard));
    }
    MARKEB_RETURN_IF_ERROR(results.status());
    for (size_t i = 0; i < results->size(); ++i) {
      std::ranges::copy((*results)[i], frame().Memory(call.arguments[inputs + i]).begin());
      Report(call.arguments[inputs + i]);
    }
    return OkStatus();
  }

  const std::shared_ptr<const Model> model_;
  const model::RunOptions options_;
  Bytes shared_;
  std::deque<RunningMethod> methods_;
  int chosen_ = 0;
};

}  // namespace

StatusOr<std::unique_ptr<model::Session>> OpenSession(std::shared_ptr<const Model> model,
                                                      const model::RunOptions& options) {
  const auto is_external = [](const Value& value) {
    return std::holds_alternative<Tensor>(value) && std::get<Tensor>(value).is_external;
  };
  int64_t bytes = SharedBytes(*model);
  for (const Method& method : model->methods) {
    if (std::ranges::any_of(method.values, is_external) ||
        std::ranges::any_of(method.delegates, &Delegate::is_external))
      return Unsupported("the program keeps weights in a .ptd file; export it with all of its data inside");
    bytes += Frame::BytesFor(method);
    // Outputs are copied, and a damaged file may lay thousands over one another.
    for (const int output : method.outputs) bytes += method.TensorAt(output)->ByteSize();
    for (const Delegate& delegate : method.delegates) {
      if (!delegate.program) continue;
      const model::RegionBytes& regions = delegate.program->region_bytes;
      bytes += std::accumulate(regions.begin() + target::kArenaRegion, regions.end(), int64_t{0});
    }
  }
  MARKEB_RETURN_IF_ERROR(model::CheckRunMemory(bytes));
  return std::make_unique<ProgramSession>(std::move(model), options);
}

}  // namespace markeb::pte
