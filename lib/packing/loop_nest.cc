#include "packing/loop_nest.h"

#include <algorithm>
#include <array>

namespace markeb::packing {
namespace {

constexpr size_t kMaxOperands = 3;
// More operations than this would not fit a command stream.
constexpr int64_t kMaxTiles = 1 << 18;

struct Axis {
  int64_t size = 1;
  std::array<int64_t, kMaxOperands> strides = {};
};

struct Nest {
  std::vector<Axis> loops;
  Axis h;
  Axis w;
  Axis c;
  bool transposed = false;  // The destination is contiguous along `w`, the source along `c`.
};

bool Continues(const Axis& outer, const Axis& inner) {
  for (size_t i = 0; i < kMaxOperands; ++i) {
    if (outer.strides[i] != inner.strides[i] * inner.size) return false;
  }
  return true;
}

// Moves a factor of `axis` into a new axis outside it.
Axis SplitOff(Axis& axis, int64_t inner_size) {
  Axis outer{axis.size / inner_size, axis.strides};
  for (int64_t& stride : outer.strides) stride *= inner_size;
  axis.size = inner_size;
  return outer;
}

Axis TakeLargest(std::vector<Axis>& axes) {
  if (axes.empty()) return {};
  const auto largest =
      std::max_element(axes.begin(), axes.end(), [](const Axis& a, const Axis& b) { return a.size < b.size; });
  const Axis axis = *largest;
  axes.erase(largest);
  return axis;
}

class NestBuilder {
 public:
  NestBuilder(std::span<const Strided> operands, const NestOptions& options) : operands_(operands), options_(options) {}

  Nest Build() {
    CollectAxes();
    if (nest_.c.size == 1 && options_.permuted_stores && TakeTransposition()) return nest_;
    // Without a shape to keep, or with loops to save, contiguous axes join the channels.
    if (nest_.loops.size() > 2 || (nest_.c.size == 1 && !last_axis_is_one_)) Absorb();
    TakeRowsAndColumns();
    if (options_.fill_channels) FillChannels();
    return nest_;
  }

 private:
  int64_t ElementBytes(size_t operand) const { return SizeOf(operands_[operand].type); }
  size_t Destination() const { return operands_.size() - 1; }

  bool CanBeChannels(const Axis& axis) const {
    for (size_t i = 0; i < operands_.size(); ++i) {
      const bool reversed = options_.permuted_stores && axis.strides[i] == -ElementBytes(i);
      if (axis.strides[i] != ElementBytes(i) && axis.strides[i] != 0 && !reversed) return false;
    }
    return true;
  }

  void CollectAxes() {
    const ir::Dims& shape = operands_.front().shape;
    last_axis_is_one_ = !shape.empty() && shape.back() == 1;
    for (size_t index = 0; index < shape.size(); ++index) {
      if (shape[index] == 1) continue;
      Axis axis{shape[index]};
      for (size_t i = 0; i < operands_.size(); ++i) axis.strides[i] = operands_[i].strides[index];
      if (index + 1 == shape.size() && CanBeChannels(axis)) {
        nest_.c = axis;
      } else if (!nest_.loops.empty() && Continues(nest_.loops.back(), axis)) {
        nest_.loops.back() = {nest_.loops.back().size * axis.size, axis.strides};
      } else {
        nest_.loops.push_back(axis);
      }
    }
  }

  bool TakeTransposition() {
    std::vector<Axis>& loops = nest_.loops;
    const auto contiguous_in = [&](size_t operand) {
      return std::find_if(loops.begin(), loops.end(), [&](const Axis& axis) {
        return axis.strides[operand] == ElementBytes(operand) && axis.strides[Destination()] > 0;
      });
    };
    const auto reversed = [&](const Axis& axis) { return axis.strides[Destination()] < 0; };
    const auto source = contiguous_in(0);
    const auto destination = contiguous_in(Destination());
    if (source == loops.end() || destination == loops.end() || source == destination) return false;
    if (std::any_of(loops.begin(), loops.end(), reversed)) return false;
    nest_.c = *source;
    nest_.w = *destination;
    loops.erase(std::max(source, destination));
    loops.erase(std::min(source, destination));
    nest_.h = TakeLargest(loops);
    nest_.transposed = true;
    return true;
  }

  void Absorb() {
    std::vector<Axis>& loops = nest_.loops;
    const auto joins = std::find_if(loops.begin(), loops.end(), [&](const Axis& axis) {
      return nest_.c.size == 1 ? CanBeChannels(axis) : Continues(axis, nest_.c);
    });
    if (joins == loops.end()) return;
    nest_.c = {joins->size * nest_.c.size, nest_.c.size == 1 ? joins->strides : nest_.c.strides};
    loops.erase(joins);
  }

  void TakeRowsAndColumns() {
    if (nest_.loops.empty() && nest_.c.size >= 1024 && nest_.c.strides[Destination()] > 0) {
      // A long vector gets rows, so that it can be striped.
      for (int64_t depth = 256; depth >= kBrickDepth && nest_.loops.empty(); depth /= 2) {
        if (nest_.c.size % depth == 0) nest_.loops.push_back(SplitOff(nest_.c, depth));
      }
    }
    nest_.w = TakeLargest(nest_.loops);
    nest_.h = TakeLargest(nest_.loops);
    const int64_t stride = nest_.w.strides[Destination()];
    if (nest_.h.size > 1) {
      if (std::abs(stride) > std::abs(nest_.h.strides[Destination()])) std::swap(nest_.h, nest_.w);
    } else if (stride > 0) {
      nest_.h = SplitOff(nest_.w, ChooseWidth(nest_.w.size, options_.width));
    }
  }

  void FillChannels() {
    Axis& w = nest_.w;
    Axis& c = nest_.c;
    if (c.size >= 8 || w.size == 1 || w.strides[Destination()] < 0) return;
    if (!(c.size == 1 ? CanBeChannels(w) : Continues(w, c))) return;
    int64_t joined = CeilDiv(kBrickDepth, c.size);
    while (joined < w.size && w.size % joined != 0) ++joined;
    joined = std::min(joined, w.size);
    const Axis outer = SplitOff(w, joined);
    c = {joined * c.size, c.size == 1 ? w.strides : c.strides};
    w = outer;
  }

  std::span<const Strided> operands_;
  const NestOptions& options_;
  Nest nest_;
  bool last_axis_is_one_ = false;
};

View ViewOf(const Nest& nest, const Strided& operand, size_t index, int64_t offset) {
  const auto size = [&](const Axis& axis) { return axis.strides[index] == 0 ? 1 : axis.size; };
  // A view always runs forwards. StoreOrder says which axis is reversed.
  for (const Axis* axis : {&nest.h, &nest.w, &nest.c}) {
    offset += std::min<int64_t>(0, axis->strides[index]) * (axis->size - 1);
  }
  return MakeView(operand, offset, {size(nest.h), size(nest.w), size(nest.c)}, std::abs(nest.h.strides[index]),
                  std::abs(nest.w.strides[index]));
}

StoreOrder OrderOf(const Nest& nest, size_t destination) {
  if (nest.transposed) return StoreOrder::kHcw;
  if (nest.h.size > 1 && nest.h.strides[destination] < 0) return StoreOrder::kReverseH;
  if (nest.w.size > 1 && nest.w.strides[destination] < 0) return StoreOrder::kReverseW;
  return nest.c.size > 1 && nest.c.strides[destination] < 0 ? StoreOrder::kReverseC : StoreOrder::kHwc;
}

}  // namespace

int64_t ChooseWidth(int64_t pixels, int64_t preferred) {
  if (preferred > 0 && pixels % preferred == 0) return preferred;
  if (pixels <= 16) return pixels;
  for (const int64_t width : {8, 12, 16, 4, 6, 10, 14, 7, 9, 5, 11, 13, 15, 2, 3}) {
    if (pixels % width == 0) return width;
  }
  return pixels <= 64 ? pixels : 1;
}

StatusOr<std::vector<NestTile>> TileNest(std::span<const Strided> operands, const NestOptions& options) {
  const Nest nest = NestBuilder(operands, options).Build();
  Nest stored = nest;
  if (nest.transposed) std::swap(stored.w, stored.c);

  int64_t count = 1;
  for (const Axis& loop : nest.loops) count *= loop.size;
  if (count > kMaxTiles) {
    return Unsupported("it would take %d hardware operations, and the limit is %d; give it fewer axes", count,
                       kMaxTiles);
  }
  const size_t destination = operands.size() - 1;
  std::vector<NestTile> tiles(count, {{nest.h.size, nest.w.size, nest.c.size}, OrderOf(nest, destination)});
  for (int64_t tile = 0; tile < count; ++tile) {
    for (size_t i = 0; i < operands.size(); ++i) {
      int64_t offset = operands[i].offset;
      int64_t rest = tile;
      for (auto loop = nest.loops.rbegin(); loop != nest.loops.rend(); rest /= loop->size, ++loop) {
        offset += rest % loop->size * loop->strides[i];
      }
      tiles[tile].views.push_back(ViewOf(i == destination ? stored : nest, operands[i], i, offset));
    }
  }
  return tiles;
}

}  // namespace markeb::packing
