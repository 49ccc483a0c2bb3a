#include "stream_bench.h"

#include <algorithm>

#include "cost/cost.h"
#include "ir/scalar.h"
#include "isa/u85/registers.h"
#include "lowering/stream/setup.h"
#include "sim/hazards.h"
#include "sim/simulator.h"
#include "support/math.h"
#include "weights/encoder.h"

namespace markeb::lowering {
namespace {

Hwc StoredPosition(const Hwc& at, const Hwc& shape, StoreOrder order) {
  const auto [h, w, c] = at;
  const Hwc positions[] = {{h, w, c},
                           {w, h, c},
                           {h, c, w},
                           {w, c, h},
                           {c, h, w},
                           {c, w, h},
                           {shape.h - 1 - h, w, c},
                           {h, shape.w - 1 - w, c},
                           {h, w, shape.c - 1 - c}};
  return positions[static_cast<int>(order)];
}

std::vector<isa::Command> CommandsOf(const Bytes& stream) {
  std::vector<isa::Command> commands;
  for (int64_t offset = 0; offset < std::ssize(stream); offset += commands.back().size_bytes()) {
    commands.push_back(isa::ReadCommand(stream, offset).value());
  }
  return commands;
}

}  // namespace

FeatureMap DenseMap(DataType type, const Hwc& shape, int64_t base, Layout layout) {
  const int64_t depth = layout == Layout::kBricks ? RoundUp(shape.c, kBrickDepth) : shape.c;
  const int64_t element = SizeOf(type);
  return {type,
          layout,
          shape,
          target::kArenaRegion,
          base,
          shape.w * depth * element,
          depth * element,
          shape.w * kBrickDepth * element};
}

int64_t AddressOf(const FeatureMap& map, const Hwc& at) {
  const bool wrapped = map.wrap_row > 0 && at.h >= map.wrap_row;
  const int64_t row = wrapped ? map.wrap_base + (at.h - map.wrap_row) * map.stride_y : map.base + at.h * map.stride_y;
  if (map.layout == Layout::kNhwc) return row + at.w * map.stride_x + at.c * SizeOf(map.type);
  return row + at.c / kBrickDepth * map.stride_c + (at.w * kBrickDepth + at.c % kBrickDepth) * SizeOf(map.type);
}

StreamBench::StreamBench(const char* npu, int max_block_dependency)
    : npu_(*target::FindNpu(npu)),
      writer_(CommandWriter::Create(npu_, {max_block_dependency})),
      arena_(kArenaBytes),
      chained_(isa::u85::kChainBuffers * kChainBytes) {
  sim::FillWithNoise(arena_, 5);
  expected_ = arena_;
}

Span StreamBench::AddConstant(const Bytes& bytes) {
  auto found = constants_.begin();
  while (constants_.end() - found >= std::ssize(bytes) && !std::equal(bytes.begin(), bytes.end(), found)) {
    found += target::kAlignment;
  }
  int64_t offset = found - constants_.begin();
  if (constants_.end() - found < std::ssize(bytes)) {
    offset = std::ssize(constants_);
    constants_.insert(constants_.end(), bytes.begin(), bytes.end());
    constants_.resize(RoundUp(std::ssize(constants_), target::kAlignment));
  }
  return {target::kConstantRegion, offset, std::ssize(bytes)};
}

void StreamBench::AddWeights(KernelOperation& op, const Filter& filter) {
  const weights::Traversal traversal = {.depthwise = op.function == Function::kDepthwise,
                                        .part_kernel_first = op.blocking.part_kernel_first,
                                        .input_bytes = SizeOf(op.ifm.map.type),
                                        .wide_accumulator = GeometryOf(npu_, op).wide_accumulator,
                                        .block_depth = op.blocking.block.c,
                                        .micro_block_depth = op.blocking.micro_block.c,
                                        .dilation_y = op.window.y.dilation,
                                        .dilation_x = op.window.x.dilation,
                                        .stride_y = op.window.y.stride,
                                        .stride_x = op.window.x.stride};
  const weights::Encoded encoded = weights::Encode(npu_, filter, {0, filter.output_depth}, traversal);
  const Span all = AddConstant(encoded.bytes);
  for (const Range& part : encoded.weights) op.weights.push_back({all.region, all.offset + part.begin, part.size()});
  for (const Range& part : encoded.scales) op.scales.push_back({all.region, all.offset + part.begin, part.size()});
}

Status StreamBench::Add(KernelOperation op, const OutputStage& stage, const Filter* filter) {
  op.stage = &stage;
  op.table = AddConstant(TableImage(npu_, stage));
  if (op.blocking.block.h == 0) {
    const target::Blocking smallest = {npu_.micro_block, npu_.micro_block};
    op.blocking = cost::ChooseBlocking({.npu = npu_}, GeometryOf(npu_, op)).value_or(smallest);
  }
  last_blocking_ = op.blocking;
  if (filter != nullptr) AddWeights(op, *filter);
  MARKEB_RETURN_IF_ERROR(writer_->Add(op));
  Execute(op, filter);
  return OkStatus();
}

Status StreamBench::Add(const CopyOperation& copy) {
  MARKEB_RETURN_IF_ERROR(writer_->Add(copy));
  std::copy_n(At(copy.source.region, copy.source.offset), copy.source.size_bytes,
              At(copy.destination.region, copy.destination.offset));
  return OkStatus();
}

Status StreamBench::Add(const IndexedCopyOperation& copy) {
  MARKEB_RETURN_IF_ERROR(writer_->Add(copy));
  for (int64_t i = 0; i < copy.count; ++i) {
    const uint8_t* index = At(copy.indices.region, copy.indices.offset + i * SizeOf(copy.index_type));
    const int64_t row = LoadElement(copy.index_type, index);
    std::copy_n(At(copy.source.region, copy.source.offset + (copy.scatter ? i : row) * copy.row_bytes), copy.row_bytes,
                At(copy.destination.region, copy.destination.offset + (copy.scatter ? row : i) * copy.row_bytes));
  }
  return OkStatus();
}

uint8_t* StreamBench::At(int region, int64_t offset) {
  return &(region == target::kConstantRegion ? constants_ : expected_).at(offset);
}

uint8_t* StreamBench::At(const FeatureMap& map, const Hwc& at) {
  if (!map.chain_buffer) return At(map.region, AddressOf(map, at));
  return &chained_.at(AddressOf(DenseMap(map.type, map.shape, *map.chain_buffer * kChainBytes), at));
}

int64_t StreamBench::Read(const Operand& operand, Hwc at) {
  if (operand.scalar) return *operand.scalar;
  const Hwc& shape = operand.map.shape;
  at = {std::min(at.h, shape.h - 1), std::min(at.w, shape.w - 1), std::min(at.c, shape.c - 1)};
  return LoadElement(operand.map.type, At(operand.map, at));
}

int64_t StreamBench::Resample(const KernelOperation& op, const Hwc& at) {
  const auto [ny, dy, oy] = op.resize_y;
  const auto [nx, dx, ox] = op.resize_x;
  const int64_t y = FloorDiv(at.h * dy + oy, ny);
  const int64_t x = FloorDiv(at.w * dx + ox, nx);
  const int64_t fy = at.h * dy + oy - y * ny;
  const int64_t fx = at.w * dx + ox - x * nx;
  const auto sample = [&](int64_t j, int64_t k) {
    return Read(op.ifm, {std::max<int64_t>(y + j, 0), std::max<int64_t>(x + k, 0), at.c});
  };
  if (op.function == Function::kResizeNearest) return sample(2 * fy >= ny, 2 * fx >= nx);
  return (sample(0, 0) * (nx - fx) + sample(0, 1) * fx) * (ny - fy) +
         (sample(1, 0) * (nx - fx) + sample(1, 1) * fx) * fy;
}

int64_t StreamBench::Accumulate(const KernelOperation& op, const Filter* filter, const Hwc& at) {
  const Hwc& input = op.ifm.map.shape;
  const bool mixes = MixesChannels(op.function);
  const Hwc taps = {op.window.y.taps, op.window.x.taps, mixes ? input.c : 1};
  std::vector<int64_t> terms;
  ForEach(taps, [&](const Hwc& tap) {
    const int64_t y = at.h * op.window.y.stride + tap.h * op.window.y.dilation - op.window.y.pad_before;
    const int64_t x = at.w * op.window.x.stride + tap.w * op.window.x.dilation - op.window.x.pad_before;
    if (y < 0 || y >= input.h || x < 0 || x >= input.w) return;
    int64_t term = Read(op.ifm, {y, x, mixes ? tap.c : at.c}) - op.ifm.stage.zero_point;
    if (filter != nullptr) term *= filter->values[((at.c * taps.h + tap.h) * taps.w + tap.w) * taps.c + tap.c];
    if (op.ifm2) term *= Read(*op.ifm2, {0, at.c, tap.c}) - op.ifm2->stage.zero_point;
    terms.push_back(term);
  });
  const auto largest = std::max_element(terms.begin(), terms.end());
  if (op.function == Function::kMaxPool) return *largest;
  if (op.function == Function::kArgMaxPool) return largest - terms.begin();
  if (op.function == Function::kMinPool) return *std::min_element(terms.begin(), terms.end());
  int64_t sum = 0;
  for (int64_t term : terms) sum += term;
  const int64_t count = op.function == Function::kAveragePool ? std::ssize(terms) : 1;
  return (2 * sum + (sum < 0 ? -count : count)) / (2 * count);
}

void StreamBench::Execute(const KernelOperation& op, const Filter* filter) {
  const OutputStage& stage = *op.stage;
  const Operand& lhs = op.reversed_operands ? *op.ifm2 : op.ifm;
  const Operand& rhs = op.reversed_operands || !op.ifm2 ? op.ifm : *op.ifm2;
  const ir::Elementwise elementwise = {op.function, lhs.stage, rhs.stage, stage};
  ForEach(op.shape, [&](const Hwc& at) {
    int64_t sum = 0;
    if (IsElementwise(op.function)) {
      sum = ir::Combine(elementwise, Read(lhs, at), Read(rhs, at), lhs.map.type);
    } else {
      sum = IsResize(op.function) ? Resample(op, at) : Accumulate(op, filter, at);
    }
    const int64_t scaled = filter == nullptr
                               ? Rescale(sum, stage.scale, stage.rounding)
                               : Rescale(sum + filter->biases[at.c], filter->scales[at.c], stage.rounding);
    StoreElement(op.ofm.type, At(op.ofm, StoredPosition(at, op.shape, op.order)),
                 ir::FinishStage(stage, scaled, op.ofm.type));
  });
}

std::string StreamBench::Faults() {
  stream_ = writer_->Finish();
  const sim::Environment environment = {.region_bytes = {std::ssize(constants_), kArenaBytes},
                                        .inputs = {{target::kArenaRegion, 0, kArenaBytes}}};
  const StatusOr<sim::Findings> checked = sim::CheckHazards(npu_, stream_, environment);
  const StatusOr<sim::Findings> ran = sim::Simulator().Run(npu_, stream_, {constants_, {{{}, arena_}}});
  for (const StatusOr<sim::Findings>* findings : {&checked, &ran}) {
    if (!findings->ok()) return MessageOf(findings->status());
    if (!(*findings)->hazards.empty()) return (*findings)->hazards.front().ToString();
    if (!(*findings)->cautions.empty()) return (*findings)->cautions.front().ToString();
  }
  const auto wrong = std::mismatch(arena_.begin(), arena_.end(), expected_.begin()).first;
  return wrong == arena_.end() ? "" : absl::StrFormat("byte %d is wrong", wrong - arena_.begin());
}

std::vector<int> StreamBench::Parameters(isa::Code code) const {
  std::vector<int> parameters;
  for (const isa::Command& command : CommandsOf(stream_)) {
    if (command.code == code) parameters.push_back(command.parameter);
  }
  return parameters;
}

std::vector<int> StreamBench::AtEachKernel(isa::Code code) const {
  std::vector<int> values;
  int held = -1;
  for (const isa::Command& command : CommandsOf(stream_)) {
    if (command.code == code) held = command.parameter;
    if (command.code >= isa::kOpConv && command.code <= isa::u85::kOpResize) values.push_back(held);
  }
  return values;
}

}  // namespace markeb::lowering
