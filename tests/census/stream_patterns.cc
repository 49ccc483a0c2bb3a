// Counts the patterns of ordering and addressing in command streams, for `python -m tests.census`.
//
//   stream_patterns PAYLOAD_FILE...
//
// It prints one line for each file and pattern, with tabs between the NPU, the pattern and its count.
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <iterator>

#include "isa/payload.h"
#include "patterns.h"

namespace markeb::census {
namespace {

Status CountAddressing(const target::Npu& npu, ByteSpan stream, Counts& counts) {
  sim::Decoder decoder(npu, stream);
  while (const sim::Operation* operation = decoder.Next()) {
    if (const auto* kernel = std::get_if<sim::Kernel>(&operation->action)) {
      census::CountAddressing(npu, *kernel, decoder.registers(), counts);
    } else if (const auto* dma = std::get_if<sim::Dma>(&operation->action)) {
      census::CountAddressing(*dma, counts);
    }
  }
  return decoder.status();
}

// Of a stream that decodes. A register or a command that nobody else uses is a pattern too.
void CountCommands(const target::Npu& npu, ByteSpan stream, Counts& counts) {
  const isa::CommandTable table(npu);
  int64_t at = 0;
  while (const auto command = isa::ReadCommand(stream, at)) {
    ++counts[Join("command: ", table.Find(command->code)->name)];
    at += command->size_bytes();
  }
}

Status PrintPatterns(const char* path) {
  std::ifstream file(path, std::ios::binary);
  const Bytes bytes(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>{});
  MARKEB_ASSIGN_OR_RETURN(const isa::Payload payload, isa::ParsePayload(bytes));
  const target::Npu& npu = *payload.npu;
  Counts counts;
  MARKEB_RETURN_IF_ERROR(CountAddressing(npu, payload.stream, counts));
  MARKEB_RETURN_IF_ERROR(CountOrdering(npu, payload.stream, counts));
  CountCommands(npu, payload.stream, counts);
  for (const auto& [pattern, count] : counts) std::printf("%s\t%s\t%" PRId64 "\n", npu.name, pattern.c_str(), count);
  return OkStatus();
}

}  // namespace
}  // namespace markeb::census

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    if (const markeb::Status status = markeb::census::PrintPatterns(argv[i]); !status.ok()) {
      std::fprintf(stderr, "%s: %s\n", argv[i], markeb::MessageOf(status).c_str());
      return 1;
    }
  }
  return 0;
}
