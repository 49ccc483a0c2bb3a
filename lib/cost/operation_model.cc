#include "cost/operation_model.h"

#include <bit>

namespace markeb::cost {
namespace {

double Larger(double a, double b) { return a > b ? a : b; }
double Smaller(double a, double b) { return a < b ? a : b; }

// A partly filled brick moves whole.
double MovedDepth(const Access& access, int64_t depth) {
  return access.layout == Layout::kBricks ? AlignUp(depth, kBrickDepth) : depth;
}

double MapBytes(const Access& access, const Hwc& shape) {
  return static_cast<double>(shape.h) * shape.w * MovedDepth(access, shape.c) * SizeOf(access.type);
}

double Overlapped(const Breakdown& parts, const Timing& timing) {
  const double bus = Larger(parts.port[0], parts.port[1]);
  if (timing.nominal) return Larger(parts.compute, bus);
  return Larger(parts.compute, bus) + timing.overlap_loss * Smaller(parts.compute, bus);
}

}  // namespace

OperationModel::OperationModel(const target::Target& target, const Workload& workload,
                               const target::Blocking& traversal, const Timing& timing)
    : target_(target), workload_(workload), timing_(timing), variant_(VariantOf(target.npu)) {
  rate_ = variant_.array_rate(target.npu, workload, traversal, timing);
  element_cycles_ = variant_.output_cycles_per_element(target.npu, workload);
  weight_bytes_ = workload.weight_bytes + (traversal.part_kernel_first ? workload.part_kernel_extra_bytes : 0);
  const Hwc& shape = workload.ofm.shape;
  // The output stage takes one pixel at a time, and at most so many of its channels in a cycle.
  const int64_t lanes =
      timing.nominal || element_cycles_ >= 1 ? 1 : std::bit_floor(static_cast<uint32_t>(1 / element_cycles_));
  elements_ = static_cast<double>(shape.h) * shape.w * AlignUp(shape.c, lanes);
  input_unit_ = timing.nominal && target.npu.isa == target::Isa::kU55 ? target.npu.micro_block : Hwc{1, 1, 1};
  if (MixesChannels(workload.function)) {
    const int64_t job_depth = variant_.channels_per_job(target.npu, workload, traversal);
    job_depth_ = std::min(job_depth, workload.ifm.shape.c);
  }
  const bool streamed = IsElementwise(workload.function) || IsResize(workload.function);
  ForEachSubKernel(streamed ? Window{} : workload.window, [&](int64_t, double count) { sub_kernels_ += count; });

  ifm_ = FlowOf(workload.ifm.port, streamed ? Channel::kStreamedInput : Channel::kInput);
  if (workload.ifm2) ifm2_ = FlowOf(workload.ifm2->port, Channel::kStreamedInput);
  ofm_ = FlowOf(workload.ofm.port, Channel::kOutput);
  weights_ = FlowOf(workload.weight_port, workload.weight_format.fast ? Channel::kFastWeights : Channel::kWeights);
  scales_ = FlowOf(workload.weight_port, Channel::kScales);
}

OperationModel::Flow OperationModel::FlowOf(int port, Channel channel) const {
  const target::Memory& memory = target_.memories[port];
  return {port, static_cast<double>(memory.burst_bytes), 1 / memory.bytes_per_cycle,
          1 / variant_.channel_bytes_per_cycle(target_.npu, memory, channel, timing_),
          static_cast<double>(channel == Channel::kOutput ? memory.write_latency : memory.read_latency)};
}

Cut OperationModel::CutAxis(int64_t block, int64_t outputs, int64_t micro) const {
  const int shift = std::countr_zero(static_cast<uint64_t>(micro));
  const int64_t size = std::min(block, outputs);
  const int64_t count = static_cast<uint32_t>(outputs + size - 1) / static_cast<uint32_t>(size);
  Cut cut{.block = block, .size = static_cast<double>(size), .count = static_cast<double>(count)};
  cut.micro = (size + micro - 1) >> shift;
  cut.last_micro = (outputs - (count - 1) * size + micro - 1) >> shift;
  cut.share = cut.count - 1 + cut.last_micro / cut.micro;
  return cut;
}

Cut OperationModel::CutSpatial(int64_t block, int64_t Hwc::* side, const WindowAxis& axis,
                               const ResizeAxis& resize) const {
  const int64_t outputs = workload_.ofm.shape.*side;
  const int64_t inputs = workload_.ifm.shape.*side;
  Cut cut = CutAxis(block, outputs, rate_.micro_block.*side);
  const auto extent = [&](int64_t size) -> double {
    if (IsElementwise(workload_.function)) return size;
    if (IsResize(workload_.function)) return std::min(inputs, (size - 1) * resize.denominator / resize.numerator + 2);
    return std::min(inputs, AlignUp(InputExtent(size, axis, workload_.window.upscale), input_unit_.*side));
  };
  const int64_t size = std::min(block, outputs);
  cut.input = extent(size);
  cut.total_input = cut.count * cut.input;
  if (!timing_.nominal && cut.count > 1) {
    // The last block is clipped, and padding is not read.
    cut.total_input += extent(outputs - (static_cast<int64_t>(cut.count) - 1) * size) - cut.input;
    if (sub_kernels_ == 1 && !IsElementwise(workload_.function)) {
      cut.total_input = Larger(cut.total_input - axis.pad_before - axis.pad_after, cut.total_input / 2);
    }
  }
  return cut;
}

Cut OperationModel::CutRows(int64_t block) const {
  return CutSpatial(block, &Hwc::h, workload_.window.y, workload_.resize_y);
}

Cut OperationModel::CutColumns(int64_t block) const {
  return CutSpatial(block, &Hwc::w, workload_.window.x, workload_.resize_x);
}

Cut OperationModel::CutDepth(int64_t block) const {
  Cut cut = CutAxis(block, workload_.ofm.shape.c, rate_.micro_block.c);
  const bool mixes = MixesChannels(workload_.function);
  cut.input = mixes ? job_depth_ : cut.size;
  cut.total_input = MovedDepth(workload_.ifm, workload_.ifm.shape.c) * (mixes ? cut.count : 1);
  return cut;
}

// Of one block, whose sides are given in micro-blocks.
double OperationModel::ArrayCycles(double rows, double columns, double depth) const {
  const double area = rows * columns;
  double cycles = Larger(rate_.step_floor, area * rate_.micro_block_cycles) * rate_.steps * depth;
  if (area == 1) cycles += depth == 1 ? rate_.lone_bubbles : rate_.deep_bubbles * depth;
  if (depth > 1 && (rows == 1 || columns == 1)) cycles += rate_.narrow_bubbles * depth;
  return cycles;
}

// A clipped block at an edge still waits for all its weights.
double OperationModel::WholeArrayCycles(const Cut& rows, const Cut& columns, const Cut& depth) const {
  const auto row_of_blocks = [&](double height) {
    return (columns.count - 1) * ArrayCycles(height, columns.micro, depth.micro) +
           ArrayCycles(height, columns.last_micro, depth.micro);
  };
  return ((rows.count - 1) * row_of_blocks(rows.micro) + row_of_blocks(rows.last_micro)) * depth.share;
}

double OperationModel::Read(const Access& access, const Flow& flow, double bytes, double job_bytes, double columns,
                            double depth, Breakdown& result) const {
  if (!access.in_memory) return 0;
  const double element_bytes = SizeOf(access.type);
  double run_bytes = depth * element_bytes;
  if (access.layout == Layout::kBricks) {
    run_bytes = kBrickDepth * element_bytes * columns;
  } else if (run_bytes >= access.pixel_bytes) {
    run_bytes *= columns;
  }
  const double waste = run_bytes < flow.burst_bytes ? flow.burst_bytes / run_bytes : 1;
  result.traffic[flow.port].map_reads += bytes;
  result.port[flow.port] += bytes * waste * flow.port_cycles_per_byte;
  result.latency = Larger(result.latency, bytes * (timing_.nominal ? waste : 1) * flow.channel_cycles_per_byte);
  return flow.latency + job_bytes * waste * flow.port_cycles_per_byte;
}

double OperationModel::ReadInputs(const Cut& rows, const Cut& columns, const Cut& depth, Breakdown& result) const {
  const auto read_once = [&](const Access& access, const Flow& flow) {
    const double width = Smaller(columns.size, access.shape.w);
    const double channels = Smaller(depth.size, access.shape.c);
    const double job_bytes = Smaller(rows.size, access.shape.h) * width * channels * SizeOf(access.type);
    return Read(access, flow, MapBytes(access, access.shape), job_bytes, width, channels, result);
  };
  const Access& ifm = workload_.ifm;
  if (IsElementwise(workload_.function)) {
    const double first = read_once(ifm, ifm_);
    return workload_.ifm2 ? Larger(first, read_once(*workload_.ifm2, ifm2_)) : first;
  }
  const double element_bytes = SizeOf(ifm.type);
  const double bytes = rows.total_input * columns.total_input * depth.total_input * element_bytes * sub_kernels_;
  const double job_bytes = rows.input * columns.input * depth.input * element_bytes;
  const double fetch = Read(ifm, ifm_, bytes, job_bytes, columns.input, depth.input, result);
  if (!workload_.ifm2) return fetch;
  if (workload_.function != Function::kMatMul) return Larger(fetch, read_once(*workload_.ifm2, ifm2_));
  // The second operand stands for weights, so each block position reads all of it.
  const Access& ifm2 = *workload_.ifm2;
  return Larger(fetch, Read(ifm2, ifm2_, MapBytes(ifm2, ifm2.shape) * rows.count * columns.count,
                            depth.size * depth.input * element_bytes, depth.size, depth.input, result));
}

double OperationModel::WriteOutput(const Cut& rows, const Cut& columns, const Cut& depth, Breakdown& result) const {
  const Access& ofm = workload_.ofm;
  if (!ofm.in_memory) return 0;
  Hwc shape = ofm.shape;
  Hwc block = {std::min(rows.block, shape.h), std::min(columns.block, shape.w), std::min(depth.block, shape.c)};
  if (workload_.order != StoreOrder::kHwc) {
    shape = Stored(shape, workload_.order);
    block = Stored(block, workload_.order);
  }
  const int64_t element_bytes = SizeOf(ofm.type);
  const int64_t brick_bytes = kBrickDepth * element_bytes * target_.npu.cores;
  int64_t run_bytes = block.c * element_bytes;
  const bool by_bricks = timing_.nominal || target_.npu.isa == target::Isa::kU55;  // The U85 gathers whole pixels.
  if (ofm.layout == Layout::kBricks) {
    run_bytes = brick_bytes * block.w;
  } else if (run_bytes >= ofm.pixel_bytes && (block.c <= kBrickDepth || !by_bricks)) {
    run_bytes *= block.w;
  } else if (by_bricks) {
    run_bytes = std::min({int64_t{64}, brick_bytes, run_bytes});
  }
  const double waste = run_bytes < ofm_.burst_bytes ? ofm_.burst_bytes / run_bytes : 1;
  const double bytes = MapBytes(ofm, shape);
  result.traffic[ofm_.port].map_writes += bytes;
  result.port[ofm_.port] += bytes * waste * ofm_.port_cycles_per_byte;
  result.latency = Larger(result.latency, bytes * waste * ofm_.channel_cycles_per_byte);
  return ofm_.latency + block.Elements() * element_bytes * waste * ofm_.port_cycles_per_byte;
}

void OperationModel::ReadWeights(double positions, Breakdown& result) const {
  const double weight_bytes = positions * weight_bytes_;
  const double scale_bytes = positions * workload_.scale_bytes;
  result.traffic[weights_.port].weight_reads += weight_bytes + scale_bytes;
  result.port[weights_.port] += (weight_bytes + scale_bytes) * weights_.port_cycles_per_byte;
  const double waiting =
      Larger(weight_bytes * weights_.channel_cycles_per_byte, scale_bytes * scales_.channel_cycles_per_byte);
  // The first round trip is part of the fill.
  result.latency = Larger(result.latency, timing_.nominal ? waiting : waiting - weights_.latency);
}

Breakdown OperationModel::Evaluate(const Cut& rows, const Cut& columns, const Cut& depth, bool double_buffered) const {
  Breakdown result;
  const double fetch = ReadInputs(rows, columns, depth, result);
  const double store = WriteOutput(rows, columns, depth, result);
  ReadWeights(rows.count * columns.count, result);

  const double block_elements = rows.size * columns.size * depth.size;
  const double block_array = ArrayCycles(rows.micro, columns.micro, depth.micro);
  double block_output = block_elements * element_cycles_;
  result.blocks = rows.count * columns.count * depth.count;
  result.output = elements_ * element_cycles_;
  result.fill = fetch;

  // However the stages overlap, Arm's estimator lets a block take no less than a quarter of their sum.
  const double imbalance = result.blocks > 1 ? Larger(store - fetch, fetch - store) : 0;
  double stages = 0;
  if (rate_.steps == 0) {
    stages = Larger(fetch, store) * elements_ / block_elements + result.output;
  } else if (timing_.nominal) {
    // A scale record has 10 bytes.
    if (workload_.scale_bytes > 0)
      block_output = Larger(block_output, target::kScaleRecordBytes * depth.size * scales_.latency / kScaleQueueBytes);
    const double whole_blocks = rows.share * columns.share * depth.share;
    result.array = block_array * whole_blocks;
    result.output = block_output * whole_blocks;
    stages = result.array + result.output + imbalance * whole_blocks;
  } else {
    result.array = WholeArrayCycles(rows, columns, depth);
    if (workload_.weight_bytes > 0) result.fill = Larger(fetch, weights_.latency);
    if (!double_buffered)
      result.latency = Larger(result.latency, result.array + Larger(result.output, fetch * result.blocks));
    stages = result.array + result.output + imbalance * result.blocks;
  }
  result.latency = Larger(result.latency, stages / 4);
  result.compute = Larger(Larger(result.array, result.output), result.latency);
  result.total = Overlapped(result, timing_);
  result.drain = store + Smaller(block_array, block_output);
  return result;
}

double OperationModel::LeastCycles() const {
  const Hwc& shape = workload_.ofm.shape;
  const Hwc& micro = rate_.micro_block;
  return ArrayCycles(CeilDiv(shape.h, micro.h), CeilDiv(shape.w, micro.w), CeilDiv(shape.c, micro.c));
}

Breakdown Analyse(const target::Target& target, const Workload& workload, const target::Blocking& blocking,
                  const Timing& timing) {
  const OperationModel model(target, workload, blocking, timing);
  return model.Evaluate(model.CutRows(blocking.block.h), model.CutColumns(blocking.block.w),
                        model.CutDepth(blocking.block.c),
                        VariantOf(target.npu).double_buffered(target.npu, workload, blocking));
}

Breakdown Chain(const Breakdown& links, const Breakdown& next, const Timing& timing) {
  Breakdown chain = links;
  chain.output += next.output;
  chain.latency = Larger(links.latency, next.latency);
  chain.port = {links.port[0] + next.port[0], links.port[1] + next.port[1]};
  chain.compute = Larger(Larger(links.compute, chain.output), chain.latency);
  chain.total = Overlapped(chain, timing);
  chain.fill = Larger(links.fill, next.fill);
  chain.drain += next.drain;
  return chain;
}

TransferCycles AnalyseDma(const target::Target& target, int source_port, int destination_port, double run_bytes,
                          double runs, const Timing& timing) {
  TransferCycles result{.latency = static_cast<double>(target.memories[source_port].read_latency)};
  const auto move = [&](int port, Channel channel) {
    const target::Memory& memory = target.memories[port];
    const double bytes = runs * (timing.nominal || runs == 1 ? run_bytes : Larger(run_bytes, memory.burst_bytes));
    const double busy = bytes / memory.bytes_per_cycle;
    const double bandwidth = VariantOf(target.npu).channel_bytes_per_cycle(target.npu, memory, channel, timing);
    result.port[port] += busy;
    result.transfer = Larger(result.transfer, Larger(timing.nominal ? busy : result.port[port], bytes / bandwidth));
  };
  move(source_port, Channel::kDma);
  if (destination_port >= 0) move(destination_port, Channel::kOutput);
  return result;
}

TransferCycles AnalyseCommands(const target::Target& target, double size_bytes, const Timing& timing) {
  const target::Memory& memory = target.memories[target.constant_port];
  TransferCycles result{.transfer = size_bytes / memory.bytes_per_cycle};
  result.port[target.constant_port] = result.transfer;
  if (timing.nominal) return result;
  // The reader takes a word a cycle at most, and reads only so far ahead.
  const double cycles_per_byte = Larger(0.25, memory.read_latency / timing.command_queue_bytes);
  result.transfer = Larger(result.transfer, size_bytes * cycles_per_byte);
  return result;
}

}  // namespace markeb::cost
