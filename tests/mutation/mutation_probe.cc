// Spoils a compiled model, and says whether a mutant of any model changes a value that is read. For probe.py.
//
//   mutation_probe MODEL INPUTS MUTANT
//
// INPUTS holds the raw inputs of several inferences, which run as one sequence. Each line of the standard input gets
// one line in reply, which starts with one of these words:
//
//   spoil KIND SEED   writes MUTANT: "made", "absent" if the model has nothing of that kind, or "failed"
//   judge             runs MUTANT: "changed", "same", or "failed" if it cannot run
#include <fstream>
#include <iostream>
#include <iterator>

#include "formats/tflite/file/reader.h"
#include "reads.h"
#include "spoil_stream.h"

namespace markeb::mutation {
namespace {

Bytes ReadFile(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return Bytes(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
}

StatusOr<Subject> LoadSubject(const char* path) {
  Subject subject;
  MARKEB_ASSIGN_OR_RETURN(subject.model, tflite::ReadModel(ReadFile(path)));
  MARKEB_ASSIGN_OR_RETURN(subject.streams, tflite::FindStreams(subject.model));
  for (const tflite::Stream& stream : subject.streams) {
    MARKEB_ASSIGN_OR_RETURN(subject.flows.emplace_back(), FollowData(stream));
  }
  return subject;
}

StatusOr<std::string> Spoil(const Subject& subject, const std::string& kind, uint64_t seed, const char* path) {
  const StatusOr<Mutant> mutant = SpoilStream(subject, kind, seed);
  if (mutant.status().code() == error::kUnsupported) return "absent";
  if (!mutant.ok()) return mutant.status();
  std::ofstream(path, std::ios::binary) << std::string(mutant->file.begin(), mutant->file.end());
  return "made " + mutant->description;
}

StatusOr<std::string> Judge(const Subject& subject, const std::vector<Reads>& unspoilt, ByteSpan inputs,
                            ByteSpan mutant) {
  MARKEB_ASSIGN_OR_RETURN(const auto recorder, ReadRecorder::Open(subject, mutant));
  for (size_t run = 0; run < unspoilt.size(); ++run) {
    MARKEB_ASSIGN_OR_RETURN(const Reads reads, recorder->RunNext(inputs));
    const std::vector<Digest>& expected = unspoilt[run].inner;
    std::vector<std::string> places;
    for (size_t i = 0; i < std::min(expected.size(), reads.inner.size()); ++i) {
      if (expected[i] != reads.inner[i] && (places.empty() || places.back() != expected[i].place))
        places.push_back(expected[i].place);
    }
    if (reads.outputs != unspoilt[run].outputs) places.emplace_back("the outputs");
    if (places.empty()) continue;
    const std::string spread = places.size() > 1 ? "from there to " + places.back() : "nothing after it";
    return safe::StrFormat("changed inference %d changes %s, and %s", run, places.front(), spread);
  }
  return "same";
}

Status Serve(int argc, char** argv) {
  if (argc != 4) return InvalidArgument("usage: mutation_probe MODEL INPUTS MUTANT");
  MARKEB_ASSIGN_OR_RETURN(const Subject subject, LoadSubject(argv[1]));
  const Bytes inputs = ReadFile(argv[2]);
  MARKEB_ASSIGN_OR_RETURN(const auto recorder, ReadRecorder::Open(subject, subject.file()));
  std::vector<Reads> unspoilt;
  for (ByteSpan rest = inputs; !rest.empty();) {
    MARKEB_ASSIGN_OR_RETURN(unspoilt.emplace_back(), recorder->RunNext(rest));
  }
  for (std::string request; std::cin >> request;) {
    std::string kind;
    uint64_t seed = 0;
    if (request != "judge" && !(request == "spoil" && std::cin >> kind >> seed))
      return InvalidArgument("'%s' is neither 'spoil KIND SEED' nor 'judge'", request);
    const StatusOr<std::string> reply =
        request == "judge" ? Judge(subject, unspoilt, inputs, ReadFile(argv[3])) : Spoil(subject, kind, seed, argv[3]);
    // A mutant may refuse inputs that its original takes.
    if (request != "judge" && reply.status().code() == error::kInvalidArgument) return reply.status();
    std::cout << (reply.ok() ? *reply : "failed") << '\n' << std::flush;
  }
  return OkStatus();
}

}  // namespace
}  // namespace markeb::mutation

int main(int argc, char** argv) {
  const markeb::Status status = markeb::mutation::Serve(argc, argv);
  if (!status.ok()) std::cerr << markeb::MessageOf(status) << '\n';
  return status.ok() ? 0 : 1;
}
