#include "emit/selftest/tables.h"

#include <algorithm>
#include <map>
#include <optional>

#include "absl/strings/str_join.h"
#include "emit/c_text.h"

namespace markeb::emit {
namespace {

// By Knuth, Morris and Pratt: the standard searchers take quadratic time on flat images.
std::optional<int64_t> Find(ByteSpan text, ByteSpan part) {
  if (part.empty() || part.size() > text.size()) return std::nullopt;
  std::vector<size_t> fallback(part.size() + 1);
  const auto extend = [&](size_t matched, uint8_t byte) {
    while (matched > 0 && part[matched] != byte) matched = fallback[matched];
    return matched + (part[matched] == byte ? 1 : 0);
  };
  for (size_t i = 1; i < part.size(); ++i) fallback[i + 1] = extend(fallback[i], part[i]);
  for (size_t i = 0, matched = 0; i < text.size(); ++i) {
    matched = extend(matched, text[i]);
    if (matched == part.size()) return i + 1 - matched;
  }
  return std::nullopt;
}

// C has no empty arrays, so each ends with an entry of zeros.
class Table {
 public:
  Table(const char* type, const char* name, int fields) : type_(type), name_(name), fields_(fields) {}

  int64_t size() const { return size_; }
  template <typename... Fields>
  void Add(const Fields&... fields) {
    absl::StrAppend(&rows_, "  {", absl::StrJoin(std::tuple(fields...), ", "), "},\n");
    ++size_;
  }
  std::string Text() const {
    return absl::StrCat("static const struct ", type_, " ", name_, "[] = {\n", rows_, "  {",
                        absl::StrJoin(std::vector<int>(fields_), ", "), "}\n};\n\n");
  }

 private:
  const char* type_;
  const char* name_;
  int fields_;
  std::string rows_;
  int64_t size_ = 0;
};

class TableWriter {
 public:
  explicit TableWriter(const report::Report& report) : report_(report) {}

  Status AddStream(const selftest::Stream& stream, const StreamPlace& place, std::span<const report::Launch> launches) {
    MARKEB_ASSIGN_OR_RETURN(const Bytes payload, isa::WritePayload(report_.target->npu, stream.conservative));
    conservative_.resize(target::WholeLines(std::ssize(conservative_)));
    streams_.Add(place.offset, place.payload.size(), place.payload.size() - stream.ordinary.size(),
                 absl::StrCat(selftest::Checksum(place.payload), "U"), conservative_.size(), payload.size(),
                 steps_.size(), stream.steps.size());
    conservative_.insert(conservative_.end(), payload.begin(), payload.end());
    for (const selftest::Step& step : stream.steps) {
      const auto launch = std::ranges::lower_bound(launches, step.first_offset, {}, &report::Launch::offset);
      steps_.Add(step.last_offset + 4, patches_.size(), step.results.size(), step.lasts ? 1 : 0,
                 step.first_offset != step.last_offset ? 1 : 0,
                 launch == launches.end() || launch->op < 0 ? -1 : LayerOf(launch->op));
      for (const sim::Lattice& l : step.results)
        patches_.Add(l.region, l.start, l.run_bytes, l.inner.count, l.inner.stride, l.outer.count, l.outer.stride);
    }
    return OkStatus();
  }

  void AddInference(const selftest::Inference& inference) {
    std::vector<std::string> tensors;
    const auto store = [&](const std::vector<Bytes>& values) {
      const int64_t begin = std::ssize(data_);
      for (const Bytes& value : values) tensors.push_back(safe::StrFormat("{%d, %d}", Store(value), value.size()));
      return Range{begin, std::ssize(data_)};
    };
    const Range inputs = store(inference.inputs);
    store(inference.outputs);
    for (const selftest::Job& job : inference.jobs) {
      trials_.Add(known_.size(), job.stream, pieces_.size(), job.pieces.size(), checksum_count_);
      for (const selftest::Piece& piece : job.pieces)
        pieces_.Add(piece.region, piece.offset, Store(piece.data, inputs), piece.data.size());
      for (const uint32_t checksum : job.checksums)
        safe::StrAppendFormat(&checksums_, "%s0x%08xU,", checksum_count_++ % 8 == 0 ? "\n  " : " ", checksum);
    }
    tensor_count_ = tensors.size();
    known_.push_back("  {" + absl::StrJoin(tensors, ", ") + "},\n");
  }

  std::string Text(const selftest::Forms& forms, bool has_interpreter, const std::string& section) {
    std::vector<int64_t> region_sizes;
    for (const int64_t bytes : forms.region_bytes) region_sizes.push_back(target::WholeLines(bytes));
    constexpr char kTemplate[] = R"(static const uint32_t all_checksums[] = {%s 0
};

static const uint32_t known[%d][%d][2] = {
%s};

static const struct tables self_test = {
  %s, "%s", %d, %dU, %d, %d,
  {%s}, %d, %dU, %d, %d,
  conservative_streams, known_data, all_patches, all_steps, all_streams, all_pieces, all_trials, all_checksums, all_layers
};

)";
    data_.push_back(0);
    return absl::StrCat(ByteArray("static const uint8_t conservative_streams[]", conservative_, section),
                        ByteArray("static const uint8_t known_data[]", data_, section), patches_.Text(), steps_.Text(),
                        streams_.Text(), pieces_.Text(), trials_.Text(), layers_.Text(),
                        safe::StrFormat(kTemplate, checksums_, known_.size(), tensor_count_, absl::StrJoin(known_, ""),
                                        Quoted("self-test of " + report_.name), report_.target->npu.name, known_.size(),
                                        report_.Cycles(), has_interpreter, report_.CpuCycles() > 0,
                                        absl::StrJoin(region_sizes, ", "), report_.constants.size(),
                                        selftest::Checksum(report_.constants), streams_.size(), trials_.size()));
  }

 private:
  int64_t LayerOf(int index) {
    const auto [found, is_new] = layer_numbers_.emplace(index, layers_.size());
    const report::Operator& op = report_.operators[index];
    if (is_new) layers_.Add(op.index, Quoted(op.kind + " '" + op.name + "'"));
    return found->second;
  }

  // Most pieces are an input again, so they are looked for in `inputs`, which is a part of the data.
  int64_t Store(const Bytes& bytes, Range inputs = {}) {
    if (const std::optional<int64_t> at = Find(ByteSpan(data_).subspan(inputs.begin, inputs.size()), bytes))
      return inputs.begin + *at;
    data_.insert(data_.end(), bytes.begin(), bytes.end());
    return std::ssize(data_) - std::ssize(bytes);
  }

  const report::Report& report_;
  Bytes conservative_;
  Bytes data_;
  Table patches_{"patch", "all_patches", 7};
  Table steps_{"step", "all_steps", 6};
  Table streams_{"stream", "all_streams", 8};
  Table pieces_{"piece", "all_pieces", 4};
  Table trials_{"trial", "all_trials", 5};
  Table layers_{"layer", "all_layers", 2};
  std::map<int, int64_t> layer_numbers_;
  std::string checksums_;
  int64_t checksum_count_ = 0;
  std::vector<std::string> known_;
  size_t tensor_count_ = 0;
};

}  // namespace

StatusOr<std::string> SelfTestTables(const report::Report& report, const selftest::Script& script,
                                     const std::vector<StreamPlace>& places, bool has_interpreter,
                                     const std::string& section) {
  TableWriter writer(report);
  for (size_t i = 0; i < places.size(); ++i) {
    // The loader of resident weights belongs to no layer.
    const std::span<const report::Launch> launches =
        i < report.segments.size() ? report.segments[i].launches : std::span<const report::Launch>();
    MARKEB_RETURN_IF_ERROR(writer.AddStream(script.forms.streams[i], places[i], launches));
  }
  for (const selftest::Inference& inference : script.inferences) writer.AddInference(inference);
  return writer.Text(script.forms, has_interpreter, section);
}

}  // namespace markeb::emit
