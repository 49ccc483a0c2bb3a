#include "catch.h"
#include "formats/raw/archive.h"
#include "formats/raw/load.h"
#include "isa/registers.h"
#include "support/text.h"

namespace markeb::raw {
namespace {

// Its stream only stops.
model::Program ProgramWith(const model::Tensor& tensor) {
  Bytes stop;
  isa::AppendCommand(stop, isa::ShortCommand(isa::kOpStop, isa::kStopMask));
  model::Program program = {{{tensor}, {tensor}}, {tensor}};
  program.storage = {std::make_shared<const Bytes>(*isa::WritePayload(*target::FindNpu("ethos-u55-128"), stop))};
  program.streams = {{.bytes = *program.storage[0]}};
  program.region_bytes = {0, 32, 64};
  return program;
}

std::string ArchiveOf(const model::Program& program) {
  const StatusOr<std::string> file = WriteArchive(program);
  REQUIRE(file.ok());
  return *file;
}

model::Tensor InArena(int64_t offset) {
  return {.type = TensorType::kInt16, .shape = {2, 3}, .quantization = {{0.5f}, {-5}}, .region = 1, .offset = offset};
}

TEST_CASE("a raw archive comes back as it was written, and a damaged one never as something else") {
  const std::string file = ArchiveOf(ProgramWith(InArena(16)));
  REQUIRE(IsArchive(SpanOf(file)));
  const StatusOr<model::Program> program = ReadArchive(SpanOf(file));
  REQUIRE(program.ok());
  CHECK(program->streams.at(0).bytes.size() == ProgramWith(InArena(16)).streams[0].bytes.size());
  CHECK(program->region_bytes[target::kFastRegion] == 64);
  CHECK(program->inputs[0].type == TensorType::kInt16);
  CHECK(program->inputs[0].shape == Shape{2, 3});
  CHECK(program->variables[0].quantization.zero_point() == -5);

  int misread = 0;
  for (size_t at = 0; at < file.size(); at += 3) {
    std::string damaged = file;
    damaged[at] = static_cast<char>(damaged[at] ^ 0x91);
    const StatusOr<model::Program> result = ReadArchive(SpanOf(damaged));
    misread += result.ok() && (result->region_bytes != program->region_bytes || result->outputs[0].offset != 16);
    misread += ReadArchive(SpanOf(file).first(at)).ok();
  }
  CHECK(misread == 0);
}

TEST_CASE("a tensor outside the arena is refused") {
  CHECK(MessageOf(ReadArchive(SpanOf(ArchiveOf(ProgramWith(InArena(21))))).status()) ==
        "the archive: input 0: it lies outside its region");
}

TEST_CASE("an archive runs in its own memory, and an output that nothing writes is a hazard") {
  model::Program program = ProgramWith(InArena(16));
  program.variables.clear();
  const bool is_written = GENERATE(true, false);
  if (!is_written) program.outputs = {InArena(0)};
  const auto loaded = LoadModel(SpanOf(ArchiveOf(program)));
  REQUIRE(loaded.ok());
  const auto session = (*loaded)->Open({}, {});
  REQUIRE(session.ok());

  const Bytes input = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  const StatusOr<std::vector<Bytes>> outputs = (*session)->Invoke(std::vector<ByteSpan>{input}, {});
  REQUIRE(outputs.ok());
  CHECK((outputs->at(0) == input) == is_written);
  CHECK((*session)->hazards().empty() == is_written);
}

}  // namespace
}  // namespace markeb::raw
