#include "formats/raw/session.h"

#include <algorithm>
#include <utility>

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
    for (const model::Tensor& variable : program_.variables) std::ranges::fill(At(variable), variable.InitialByte());
  }

  const std::vector<model::Tensor>& inputs() const override { return program_.inputs; }
  const std::vector<model::Tensor>& outputs() const override { return program_.outputs; }

  StatusOr<std::vector<Bytes>> Invoke(std::span<const ByteSpan> inputs, const Context& context) override {
    MARKEB_RETURN_IF_ERROR(run::CheckSizes("input", program_.inputs, inputs));
    if (npu_.is_strict()) ScrambleAllButState();
    for (size_t i = 0; i < inputs.size(); ++i) std::ranges::copy(inputs[i], At(program_.inputs[i]).begin());
    MARKEB_ASSIGN_OR_RETURN(const isa::Payload payload, isa::ParsePayload(program_.streams.front().bytes));
    std::vector<model::Hazard> found;
    if (!is_checked_)
      MARKEB_RETURN_IF_ERROR(npu_.Check(payload, Promises(), /*io_regions_coincide=*/false, found, context));
    is_checked_ = true;
    const Status status = npu_.Run(payload, regions_, probe_, /*subgraph=*/0, /*step=*/0, found, context);
    for (model::Hazard& hazard : found) AddHazard(std::move(hazard));
    MARKEB_RETURN_IF_ERROR(status);
    return Read(program_.outputs);
  }

 private:
  std::span<uint8_t> At(const model::Tensor& tensor) const {
    return regions_.writable[tensor.region].subspan(tensor.offset, tensor.ByteSize());
  }

  std::vector<Bytes> Read(const std::vector<model::Tensor>& tensors) const {
    std::vector<Bytes> values;
    values.reserve(tensors.size());
    for (const model::Tensor& tensor : tensors) values.emplace_back(At(tensor).begin(), At(tensor).end());
    return values;
  }

  void ScrambleAllButState() {
    const std::vector<Bytes> state = Read(program_.variables);
    for (Bytes& region : memory_) npu_.FillWithNoise(region);
    for (size_t i = 0; i < state.size(); ++i) std::ranges::copy(state[i], At(program_.variables[i]).begin());
  }

  sim::Environment Promises() const {
    sim::Environment environment = {.region_bytes = {std::ssize(program_.constants)}};
    for (int region = target::kArenaRegion; region < std::ssize(memory_); ++region)
      environment.region_bytes[region] = std::ssize(memory_[region]);
    const auto add = [](const std::vector<model::Tensor>& tensors, std::vector<sim::Span>& spans) {
      for (const model::Tensor& tensor : tensors) spans.push_back({tensor.region, tensor.offset, tensor.ByteSize()});
    };
    add(program_.inputs, environment.inputs);
    add(program_.variables, environment.inputs);
    add(program_.outputs, environment.outputs);
    return environment;
  }

  const model::Program program_;
  run::Npu npu_;
  std::array<Bytes, target::kOutputRegion + 1> memory_;
  sim::Regions regions_;
  bool is_checked_ = false;
};

}  // namespace

StatusOr<std::unique_ptr<model::Session>> OpenSession(model::Program program, bool strict, uint64_t seed) {
  int64_t bytes = 0;
  for (int region = target::kArenaRegion; region <= target::kOutputRegion; ++region)
    bytes += program.region_bytes[region];
  // Each of these is copied, and a damaged archive may lay thousands over one another.
  for (const std::vector<model::Tensor>* tensors : {&program.outputs, &program.variables}) {
    for (const model::Tensor& tensor : *tensors) bytes += tensor.ByteSize();
  }
  MARKEB_RETURN_IF_ERROR(model::CheckRunMemory(bytes));
  return std::make_unique<BareSession>(std::move(program), strict, seed);
}

}  // namespace markeb::raw
