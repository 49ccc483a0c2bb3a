#include "formats/raw/load.h"

#include <algorithm>

#include "formats/raw/archive.h"
#include "formats/raw/session.h"
#include "model/source.h"

namespace markeb::raw {
namespace {

constexpr int64_t kMaxFileMiB = 512;

class LoadedModel final : public model::Model {
 public:
  explicit LoadedModel(model::Program program) : program_(std::move(program)) {
    file = program_.storage.front();
    is_compiled = true;
    notes = program_.notes;
    has_state = !program_.variables.empty();
    knows_signs = notes.has_new_edges;
  }

  std::vector<model::Subgraph> Outline() const override {
    const model::Operator job = {.kind = "ethos-u", .outputs = {0}, .is_stream = true};
    std::vector<model::Tensor> tensors = program_.variables;
    tensors.insert(tensors.begin(), program_.outputs.front());
    return {{.tensors = std::move(tensors), .operators = std::vector(program_.streams.size(), job)}};
  }

  model::Interface InterfaceOf(int) const override { return {program_.inputs, program_.outputs}; }

  StatusOr<model::Program> ReadProgram() const override {
    model::Program program = program_;
    for (model::Stream& stream : program.streams) {
      MARKEB_ASSIGN_OR_RETURN(stream.payload, isa::ParsePayload(stream.bytes));
    }
    int64_t& fast_bytes = program.region_bytes[target::kFastRegion];
    const bool uses_fast = program.resident || std::ranges::any_of(program.streams, model::WritesFastRegion);
    if (fast_bytes == program.region_bytes[target::kArenaRegion] && !uses_fast) fast_bytes = 0;
    program.needs = DriverNeeds(program);
    return program;
  }

  StatusOr<std::unique_ptr<model::Session>> Open(const model::RunOptions& options, const Context&) const override {
    return OpenSession(program_, /*strict=*/IsMarkebsArchive(*file), options.noise_seed);
  }

  StatusOr<std::unique_ptr<model::Source>> Import(const model::ImportRequest&, const model::GraphTrial&,
                                                  const Context&) const override {
    return InvalidModel("a raw archive is compiled already");
  }

 private:
  const model::Program program_;
};

}  // namespace

StatusOr<std::unique_ptr<model::Model>> LoadModel(ByteSpan file) {
  if (std::ssize(file) > kMaxFileMiB << 20) return LimitExceeded("the limit for a file is %d MiB", kMaxFileMiB);
  auto copy = std::make_shared<const Bytes>(file.begin(), file.end());
  MARKEB_ASSIGN_OR_RETURN(model::Program program, ReadArchive(*copy));
  program.storage = {std::move(copy)};
  return std::make_unique<LoadedModel>(std::move(program));
}

}  // namespace markeb::raw
