#include "formats/raw/session.h"

#include <algorithm>
#include <utility>

#include "run/jobs.h"
#include "run/npu.h"
#include "run/tensor_files.h"
#include "support/math.h"

namespace markeb::raw {
namespace {

class BareSession final : public model::Session {
 public:
  BareSession(model::Program program, bool strict, uint64_t seed) : program_(std::move(program)), npu_(strict, seed) {
    regions_.constants = program_.constants;
    for (int region = target::kArenaRegion; region < std::ssize(memory_); ++region) {
      const int64_t bytes = program_.region_bytes[region];
      memory_[region].resize(region < target::kInputRegion ? bytes : RoundUp(bytes, target::kAlignment));
      npu_.FillWithNoise(regions_.writable[region] = memory_[region]);
    }
    // A variable may be listed twice, as it is read and as it is written, of which only one brings its start.
    for (const bool has_start : {false, true}) {
      for (const model::Tensor& variable : program_.variables) {
        if ((variable.initial != nullptr) == has_start)
          std::ranges::copy(variable.InitialBytes(), At(variable).begin());
      }
    }
  }

  const std::vector<model::Tensor>& inputs() const override { return program_.inputs; }
  const std::vector<model::Tensor>& outputs() const override { return program_.outputs; }
  bool has_state() const override { return !program_.variables.empty(); }

  StatusOr<std::vector<Bytes>> Invoke(std::span<const ByteSpan> inputs, const Context& context) override {
    MARKEB_RETURN_IF_ERROR(run::CheckSizes("input", program_.inputs, inputs));
    if (!is_checked_ && program_.resident)
      MARKEB_RETURN_IF_ERROR(RunJob(program_.loader, run::ForLoader(Promises(), *program_.resident), {}, context));
    if (npu_.is_strict()) ScrambleAllButState();
    for (size_t i = 0; i < inputs.size(); ++i) Write(i, inputs[i]);
    for (int64_t job = 0; job < std::ssize(program_.streams); ++job) {
      if (job > 0)
        Write(program_.bands->input, inputs[program_.bands->input].subspan(job * program_.bands->size_bytes));
      const sim::Environment promises = run::ForBand(Promises(), job, std::ssize(program_.streams));
      MARKEB_RETURN_IF_ERROR(RunJob(program_.streams[job], promises, probe_, context));
    }
    is_checked_ = true;
    for (size_t i = 0; program_.notes.keeps_inputs && i < inputs.size(); ++i)
      if (program_.InputBytes(i) == std::ssize(inputs[i])) CheckKept(program_.inputs[i], inputs[i], At(InputSpan(i)));
    for (const model::Tensor& variable : program_.variables)
      if (probe_.on_tensor) probe_.on_tensor(variable.name, variable, At(variable));
    return Read(program_.outputs);
  }

 private:
  std::span<uint8_t> At(const sim::Span& span) const {
    return regions_.writable[span.region].subspan(span.offset, span.size_bytes);
  }
  std::span<uint8_t> At(const model::Tensor& tensor) const { return At(SpanOf(tensor)); }
  static sim::Span SpanOf(const model::Tensor& tensor) { return {tensor.region, tensor.offset, tensor.ByteSize()}; }
  sim::Span InputSpan(size_t index) const {
    return {program_.inputs[index].region, program_.inputs[index].offset, program_.InputBytes(index)};
  }

  // As much of `data` as the input holds at once. After a short band there is noise.
  void Write(size_t input, ByteSpan data) {
    const std::span<uint8_t> place = At(InputSpan(input));
    const size_t size = std::min(place.size(), data.size());
    std::ranges::copy(data.first(size), place.begin());
    if (size < place.size()) npu_.FillWithNoise(place.subspan(size));
  }

  Status RunJob(const model::Stream& stream, const sim::Environment& promises, const model::Probe& probe,
                const Context& context) {
    MARKEB_ASSIGN_OR_RETURN(const isa::Payload payload, isa::ParsePayload(stream.bytes));
    std::vector<model::Hazard> found;
    if (!is_checked_)
      MARKEB_RETURN_IF_ERROR(npu_.Check(payload, promises, /*io_regions_coincide=*/false, found, context));
    const int step = &stream == &program_.loader ? 0 : static_cast<int>(&stream - program_.streams.data());
    const Status status = npu_.Run(payload, regions_, probe, /*subgraph=*/0, step, found, context);
    for (model::Hazard& hazard : found) AddHazard(std::move(hazard));
    return status;
  }

  std::vector<Bytes> Read(const std::vector<model::Tensor>& tensors) const {
    std::vector<Bytes> values;
    values.reserve(tensors.size());
    for (const model::Tensor& tensor : tensors) values.emplace_back(At(tensor).begin(), At(tensor).end());
    return values;
  }

  void ScrambleAllButState() {
    std::vector<std::pair<sim::Span, Bytes>> state;
    const auto save = [&](const sim::Span& span) { state.emplace_back(span, Bytes(At(span).begin(), At(span).end())); };
    for (const model::Tensor& variable : program_.variables) save(SpanOf(variable));
    if (const std::optional<model::Resident>& weights = program_.resident)
      save({weights->region, weights->offset, weights->size_bytes});
    for (Bytes& region : memory_) npu_.FillWithNoise(region);
    for (const auto& [span, bytes] : state) std::ranges::copy(bytes, At(span).begin());
  }

  sim::Environment Promises() const {
    sim::Environment environment = {.region_bytes = {std::ssize(program_.constants)}};
    for (int region = target::kArenaRegion; region < std::ssize(memory_); ++region)
      environment.region_bytes[region] = std::ssize(memory_[region]);
    for (size_t i = 0; i < program_.inputs.size(); ++i) environment.inputs.push_back(InputSpan(i));
    for (const model::Tensor& variable : program_.variables) environment.inputs.push_back(SpanOf(variable));
    for (const model::Tensor& output : program_.outputs) environment.outputs.push_back(SpanOf(output));
    if (program_.resident) run::KeepResident(*program_.resident, environment);
    return environment;
  }

  const model::Program program_;
  run::Npu npu_;
  std::array<Bytes, target::kPersistentRegion + 1> memory_;
  sim::Regions regions_;
  bool is_checked_ = false;
};

}  // namespace

StatusOr<std::unique_ptr<model::Session>> OpenSession(model::Program program, bool strict, uint64_t seed) {
  int64_t bytes = 0;
  for (int region = target::kArenaRegion; region <= target::kPersistentRegion; ++region)
    bytes += program.region_bytes[region];
  // Each of these is copied, and a damaged archive may lay thousands over one another.
  for (const std::vector<model::Tensor>* tensors : {&program.outputs, &program.variables}) {
    for (const model::Tensor& tensor : *tensors) bytes += tensor.ByteSize();
  }
  MARKEB_RETURN_IF_ERROR(model::CheckRunMemory(bytes));
  return std::make_unique<BareSession>(std::move(program), strict, seed);
}

}  // namespace markeb::raw
