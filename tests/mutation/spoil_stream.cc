#include "spoil_stream.h"

#include <string_view>

#include "ir_tools/random.h"
#include "isa/tables.h"
#include "sim/filter_cache.h"
#include "weights/records.h"

namespace markeb::mutation {
namespace {

constexpr int kMostFlips = 2000;
constexpr int64_t kMostChangedWeights = 4;

// The weights of `kernel`, if its streams lie end to end in `bytes`. Empty if they do not decode.
std::vector<int16_t> Decode(const target::Npu& npu, sim::Kernel kernel, ByteSpan bytes) {
  int64_t end = 0;
  for (sim::Span& span : kernel.weights) {
    span = {target::kConstantRegion, end, span.size_bytes};
    end += span.size_bytes;
  }
  const Context context;
  sim::Machine machine(npu, {.constants = bytes}, {}, context);
  sim::FilterCache cache;
  const StatusOr<const sim::DecodedFilter*> filter = cache.Get(kernel, machine);
  return filter.ok() ? (*filter)->values : std::vector<int16_t>();
}

bool IsZeroPoint(const isa::CommandInfo& info) { return std::string_view(info.name).ends_with("ZERO_POINT"); }

bool IsAddress(const isa::CommandInfo& info) {
  const std::string_view name = info.name;
  return name.find("_BASE") != std::string_view::npos || name == "DMA0_SRC" || name == "DMA0_DST";
}

class Spoiler {
 public:
  Spoiler(const Subject& subject, uint64_t seed)
      : subject_(subject), random_(seed), file_(subject.file().begin(), subject.file().end()) {}

  // Flips bits until one leaves a valid stream with few weights changed.
  StatusOr<Mutant> Weight() {
    MARKEB_ASSIGN_OR_RETURN(const KernelFlow* flow, ChooseKernel(&KernelFlow::weights));
    Bytes bytes;
    for (const int64_t origin : flow->weights) bytes.push_back(stream_->view.constants[origin]);
    const std::vector<int16_t> before = Decode(*stream_->payload.npu, flow->kernel, bytes);
    for (int flip = 0; flip < kMostFlips; ++flip) {
      const int64_t bit = Below(8 * bytes.size());
      bytes[bit / 8] ^= 1 << bit % 8;
      const std::vector<int16_t> after = Decode(*stream_->payload.npu, flow->kernel, bytes);
      bytes[bit / 8] ^= 1 << bit % 8;
      int64_t changed = 0;
      std::string changes;
      for (size_t i = 0; i < after.size() && changed <= kMostChangedWeights; ++i) {
        if (before[i] == after[i]) continue;
        changes += safe::StrFormat("%sweight %d from %d to %d", changed++ > 0 ? ", " : "", i, before[i], after[i]);
      }
      if (changed > 0 && changed <= kMostChangedWeights) return Flip(flow->weights, bit, changes);
    }
    return LimitExceeded("no flipped bit changes only a few weights");
  }

  StatusOr<Mutant> ScaleRecord() {
    MARKEB_ASSIGN_OR_RETURN(const KernelFlow* flow, ChooseKernel(&KernelFlow::scales));
    const target::Npu& npu = *stream_->payload.npu;
    const weights::RecordLayout layout = weights::RecordLayoutOf(npu, flow->kernel.wide_accumulator);
    struct Part {
      const char* name;
      int first_byte;
      int bits;
    };
    const Part parts[] = {{"bias", 0, layout.bias},
                          {"multiplier", layout.bias / 8, layout.multiplier},
                          {"shift", weights::ShiftOffset(layout), 6}};
    const int64_t channel = Below(flow->kernel.shape.c);
    const int64_t record =
        channel % npu.cores * flow->kernel.scales[0].size_bytes + channel / npu.cores * target::kScaleRecordBytes;
    const Part& part = parts[Below(std::size(parts))];
    const int64_t bit = Below(part.bits);
    return Flip(flow->scales, 8 * (record + part.first_byte) + bit,
                safe::StrFormat("bit %d of the %s of channel %d", bit, part.name, channel));
  }

  StatusOr<Mutant> TableEntry() {
    MARKEB_ASSIGN_OR_RETURN(const KernelFlow* flow, ChooseKernel(&KernelFlow::table));
    const int64_t entries = SizeOf(flow->kernel.activation.index_type) == 1 ? 256 : 512;
    const int64_t entry_bits = 8 * std::ssize(flow->table) / entries;
    const int64_t bit = Below(entries * entry_bits);
    return Flip(flow->table, bit,
                safe::StrFormat("bit %d of %d-bit table entry %d", bit % entry_bits, entry_bits, bit / entry_bits));
  }

  // Moves the value of one command up or down by `step`.
  StatusOr<Mutant> Register(bool (*is_wanted)(const isa::CommandInfo&), int step) {
    struct Write {
      const tflite::Stream* stream;
      int64_t offset;
      const isa::CommandInfo* info;
    };
    std::vector<Write> writes;
    for (const tflite::Stream& stream : subject_.streams) {
      const isa::CommandTable table(*stream.payload.npu);
      int64_t offset = 0;
      while (const auto command = isa::ReadCommand(stream.payload.stream, offset)) {
        const isa::CommandInfo* info = table.Find(command->code);
        if (info != nullptr && is_wanted(*info)) writes.push_back({&stream, offset, info});
        offset += command->size_bytes();
      }
    }
    if (writes.empty()) return Unsupported("no command has one");
    const Write& write = writes[Below(writes.size())];
    stream_ = write.stream;
    offset_ = write.offset;
    const int change = Below(2) == 0 ? step : -step;
    uint8_t* command = InFile(stream_->payload.stream) + offset_;
    if (isa::HasPayload(write.info->code)) {
      Store<uint32_t>(command + 4, Load<uint32_t>(command + 4) + change);
    } else {
      Store(command + 2, static_cast<uint16_t>(Load<uint16_t>(command + 2) + change));
    }
    return Finish(safe::StrFormat("%s %+d", write.info->name, change));
  }

 private:
  int64_t Below(uint64_t count) { return static_cast<int64_t>(random_.Next() % count); }

  uint8_t* InFile(ByteSpan part) { return file_.data() + (part.data() - subject_.file().data()); }

  StatusOr<const KernelFlow*> ChooseKernel(Origins KernelFlow::* part) {
    std::vector<std::pair<size_t, int64_t>> commands;
    for (size_t i = 0; i < subject_.flows.size(); ++i) {
      for (const auto& [offset, flow] : subject_.flows[i]) {
        if (!(flow.*part).empty()) commands.emplace_back(i, offset);
      }
    }
    if (commands.empty()) return Unsupported("no command has one");
    const auto [index, offset] = commands[Below(commands.size())];
    stream_ = &subject_.streams[index];
    offset_ = offset;
    return &subject_.flows[index].at(offset);
  }

  Mutant Flip(const Origins& origins, int64_t bit, const std::string& what) {
    InFile(stream_->view.constants)[origins[bit / 8]] ^= 1 << bit % 8;
    return Finish(what);
  }

  Mutant Finish(const std::string& what) {
    return {file_,
            safe::StrFormat("command 0x%x of operator %d:%d: %s", offset_, stream_->subgraph, stream_->op, what)};
  }

  const Subject& subject_;
  ir::Random random_;
  Bytes file_;
  const tflite::Stream* stream_ = nullptr;  // That of the chosen command.
  int64_t offset_ = 0;
};

}  // namespace

StatusOr<Mutant> SpoilStream(const Subject& subject, const std::string& kind, uint64_t seed) {
  Spoiler spoiler(subject, seed);
  if (kind == "weight") return spoiler.Weight();
  if (kind == "scale") return spoiler.ScaleRecord();
  if (kind == "table") return spoiler.TableEntry();
  if (kind == "zero-point") return spoiler.Register(IsZeroPoint, 1);
  // A smaller step would mostly break the alignment, which shows without any value.
  if (kind == "address") return spoiler.Register(IsAddress, target::kAlignment);
  return InvalidArgument("there is no kind of mutant called '%s'", kind);
}

}  // namespace markeb::mutation
