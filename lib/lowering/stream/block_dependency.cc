#include "lowering/stream/block_dependency.h"

#include <algorithm>

#include "support/math.h"

namespace markeb::lowering {
namespace {

Hwc BlockCounts(const Hwc& shape, const Hwc& block) {
  return {CeilDiv(shape.h, block.h), CeilDiv(shape.w, block.w), CeilDiv(shape.c, block.c)};
}

// Depth varies fastest, then width.
Box NthBlock(const Hwc& shape, const Hwc& block, int64_t n) {
  const Hwc counts = BlockCounts(shape, block);
  const Hwc begin = {n / counts.c / counts.w * block.h, n / counts.c % counts.w * block.w, n % counts.c * block.c};
  return {begin,
          {std::min(block.h, shape.h - begin.h), std::min(block.w, shape.w - begin.w),
           std::min(block.c, shape.c - begin.c)}};
}

int64_t PassesPerBlock(const KernelOperation& op, int64_t job_depth) {
  return MixesChannels(op.function) ? CeilDiv(op.ifm.map.shape.c, job_depth) : 1;
}

int64_t JobCount(const KernelOperation& op, int64_t job_depth) {
  return BlockCounts(op.shape, op.blocking.block).Elements() * PassesPerBlock(op, job_depth);
}

Range WindowReach(const WindowAxis& axis, int64_t upscale, int64_t begin, int64_t size, int64_t input_size) {
  const int64_t first = begin * axis.stride - axis.pad_before;
  const int64_t end = first + (size - 1) * axis.stride + axis.Extent();
  return {std::max<int64_t>(0, FloorDiv(first, upscale)), std::min(input_size, CeilDiv(end, upscale))};
}

Box BoxOf(const Range& y, const Range& x, const Range& c) {
  return {{y.begin, x.begin, c.begin}, {y.size(), x.size(), c.size()}};
}

// The part of `operand` that a job may read.
Box JobInput(const KernelOperation& op, const Operand& operand, int64_t job_depth, int64_t job) {
  const int64_t passes = PassesPerBlock(op, job_depth);
  const auto [begin, size] = NthBlock(op.shape, op.blocking.block, job / passes);
  const Hwc& shape = operand.map.shape;
  if (IsResize(op.function)) return {.size = shape};
  if (IsElementwise(op.function)) {
    const auto axis = [](int64_t first, int64_t count, int64_t extent) {
      return extent == 1 ? Range{0, 1} : Range{first, first + count};
    };
    return BoxOf(axis(begin.h, size.h, shape.h), axis(begin.w, size.w, shape.w), axis(begin.c, size.c, shape.c));
  }
  Range channels = {begin.c, begin.c + size.c};
  // The second operand of a matrix product has a column for each output channel.
  if (&operand != &op.ifm) return BoxOf({0, 1}, channels, {0, shape.c});
  if (MixesChannels(op.function)) {
    channels.begin = job % passes * job_depth;
    channels.end = std::min(shape.c, channels.begin + job_depth);
  }
  const int64_t upscale = op.window.upscale == Upscale::kNone ? 1 : 2;
  return BoxOf(WindowReach(op.window.y, upscale, begin.h, size.h, shape.h),
               WindowReach(op.window.x, upscale, begin.w, size.w, shape.w), channels);
}

// Whether a step along any axis of one map is the same step in the other.
bool OnOneGrid(const FeatureMap& a, const FeatureMap& b) {
  if (a.layout != b.layout || SizeOf(a.type) != SizeOf(b.type)) return false;
  const Hwc most = {std::max(a.shape.h, b.shape.h), std::max(a.shape.w, b.shape.w), std::max(a.shape.c, b.shape.c)};
  if (most.h > 1 && a.stride_y != b.stride_y) return false;
  if (a.layout == Layout::kBricks) return most.c <= kBrickDepth || a.stride_c == b.stride_c;
  return most.w == 1 || a.stride_x == b.stride_x;
}

}  // namespace

int BlockDependency::Before(const KernelOperation& operation, int64_t job_depth, int limit) const {
  if (!previous_) return 0;
  const Producer& producer = *previous_;
  int64_t safe = limit;
  for (const Operand* operand : {&operation.ifm, operation.ifm2 ? &*operation.ifm2 : nullptr}) {
    if (operand == nullptr || !InMemory(*operand)) continue;
    const ByteSet whole(operand->map);
    // Do not run past a short operation into the tail of the one before it.
    if (producer.jobs < safe && written_before_previous_ && whole.Meets(*written_before_previous_)) {
      safe = producer.jobs;
    }
    if (!whole.Meets(producer.bytes)) continue;
    // No known stream runs ahead in these cases, whatever the bytes allow.
    const bool broadcast = IsElementwise(operation.function) && operand->map.shape != operation.shape;
    const bool weights = operation.function == Function::kMatMul && operand != &operation.ifm;
    if (!producer.in_block_order || broadcast || weights) return 0;
    if (!across_reshapes_ && !OnOneGrid(operand->map, producer.ofm)) return 0;

    const int64_t jobs = JobCount(operation, job_depth);
    const int64_t blocks = BlockCounts(producer.ofm.shape, producer.block).Elements();
    for (int64_t j = 0; j < std::min(safe, blocks); ++j) {
      const ByteSet written(producer.ofm, NthBlock(producer.ofm.shape, producer.block, blocks - 1 - j));
      for (int64_t i = 0; i < std::min(safe - j, jobs); ++i) {
        if (written.Meets(ByteSet(operand->map, JobInput(operation, *operand, job_depth, i)))) safe = i + j;
      }
    }
  }
  return static_cast<int>(safe);
}

void BlockDependency::Record(const KernelOperation& operation, int64_t job_depth) {
  if (previous_) written_before_previous_ = previous_->bytes;
  const FeatureMap& ofm = operation.ofm;
  const bool in_block_order = operation.order == StoreOrder::kHwc && ofm.stride_y >= 0 && ofm.stride_x >= 0;
  previous_ = Producer{ofm, ByteSet(ofm), operation.blocking.block, in_block_order, JobCount(operation, job_depth)};
}

}  // namespace markeb::lowering
