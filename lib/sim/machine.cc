#include "sim/machine.h"

#include <algorithm>
#include <cstring>

#include "support/math.h"

namespace markeb::sim {
namespace {

constexpr int64_t kWorkBetweenReports = 1 << 20;

// Calls visit(address, index, count) for each run of elements of `box`; `index` counts in the box's dense order.
template <typename Visit>
void ForEachRun(const FeatureMap& map, const Box& box, Visit visit) {
  const int64_t size = SizeOf(map.type);
  const int64_t depth = box.size.c;
  for (const Tile& tile : std::span(map.tiles).first(map.tile_count)) {
    const int64_t left = std::max(tile.columns.begin, box.begin.w);
    const int64_t width = std::min(tile.columns.end, box.begin.w + box.size.w) - left;
    const int64_t bottom = std::min(tile.rows.end, box.begin.h + box.size.h);
    for (int64_t y = std::max(tile.rows.begin, box.begin.h); y < bottom && width > 0; ++y) {
      const int64_t row = tile.base + (y - tile.rows.begin) * map.stride_y + (left - tile.columns.begin) * map.stride_x;
      const int64_t first = ((y - box.begin.h) * box.size.w + left - box.begin.w) * depth;
      for (int64_t done = 0; done < depth;) {
        const int64_t c = box.begin.c + done;
        const bool bricks = map.layout == Layout::kBricks;
        const int64_t count = bricks ? std::min(depth - done, kBrickDepth - c % kBrickDepth) : depth;
        const int64_t start = row + (bricks ? c / kBrickDepth * map.stride_c + c % kBrickDepth * size : c * size);
        if (count == depth && map.stride_x == depth * size) {
          visit(start, first, width * depth);
        } else {
          for (int64_t x = 0; x < width; ++x) visit(start + x * map.stride_x, first + x * depth + done, count);
        }
        done += count;
      }
    }
  }
}

template <typename Visit>
void WithElementType(DataType type, Visit visit) {
  switch (type) {
    case DataType::kUint8:
      return visit(uint8_t{});
    case DataType::kInt8:
      return visit(int8_t{});
    case DataType::kUint16:
      return visit(uint16_t{});
    case DataType::kInt16:
      return visit(int16_t{});
    case DataType::kInt32:
      return visit(int32_t{});
    case DataType::kInt64:
      return visit(int64_t{});
  }
}

void Reorder(const Kernel& kernel, const Values& result, Values& stored) {
  stored.Reset(StoredBox(result.box, kernel.shape, kernel.order));
  const Hwc& size = result.box.size;
  const auto index_of = [&](const Hwc& position) {
    const Hwc at = StoredBox({position, {1, 1, 1}}, size, kernel.order).begin;
    return (at.h * stored.box.size.w + at.w) * stored.box.size.c + at.c;
  };
  const int64_t origin = index_of({});
  const Hwc steps = {index_of({1, 0, 0}) - origin, index_of({0, 1, 0}) - origin, index_of({0, 0, 1}) - origin};
  const int64_t* value = result.values.data();
  for (int64_t y = 0; y < size.h; ++y) {
    for (int64_t x = 0; x < size.w; ++x) {
      for (int64_t c = 0; c < size.c; ++c) stored.values[origin + y * steps.h + x * steps.w + c * steps.c] = *value++;
    }
  }
}

}  // namespace

void FillWithNoise(std::span<uint8_t> bytes, uint64_t seed) {
  uint64_t state = seed * 0xD1342543DE82EF95;
  for (size_t at = 0; at < bytes.size(); at += sizeof state) {
    // SplitMix64.
    uint64_t word = state += 0x9E3779B97F4A7C15;
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
    word = (word ^ word >> 27) * 0x94D049BB133111EB;
    word ^= word >> 31;
    std::memcpy(bytes.data() + at, &word, std::min(sizeof word, bytes.size() - at));
  }
}

Machine::Machine(const target::Npu& npu, const Regions& regions, const RunOptions& options, const Context& context)
    : npu_(npu), context_(context), seed_(options.seed), budget_(options.max_work) {
  std::copy(regions.writable.begin(), regions.writable.end(), writable_.begin());
  writable_[kTableRegion] = tables_;
  writable_[target::kConstantRegion] = {};
  std::copy(writable_.begin(), writable_.end(), readable_.begin());
  readable_[target::kConstantRegion] = regions.constants;
  ScrambleTables();
}

void Machine::MoveTo(int64_t offset, double done) {
  recorder_.MoveTo(offset);
  done_ = done;
}

Status Machine::Charge(int64_t work) {
  if (!budget_.Spend(work)) return LimitExceeded("the command stream is too much work to simulate, or never ends");
  work_since_report_ += work;
  if (work_since_report_ < kWorkBetweenReports) return OkStatus();
  work_since_report_ = 0;
  return context_.Progress("simulate", done_);
}

void Machine::NoteUnknown(const char* what) {
  if (std::find(noted_.begin(), noted_.end(), what) != noted_.end()) return;
  noted_.push_back(what);
  recorder_.Expect(false, Fault::kUnknownBehaviour, "%s", what);
}

Status Machine::CheckRead(const Lattice& lattice) const {
  const Range extent = lattice.extent();
  const int64_t size = std::ssize(readable_[lattice.region]);
  if (lattice.run_bytes == 0 || (extent.begin >= 0 && extent.end <= size)) return OkStatus();
  return InvalidModel("bytes %d to %d lie outside region %d, which has %d", extent.begin, extent.end, lattice.region,
                      size);
}

Status Machine::CheckWrite(const Lattice& lattice) const {
  return lattice.region == target::kConstantRegion ? InvalidModel("it writes to the constants") : CheckRead(lattice);
}

ByteSpan Machine::View(const Span& span) const {
  return span.size_bytes == 0 ? ByteSpan() : readable_[span.region].subspan(span.offset, span.size_bytes);
}

template <typename T>
void Machine::Load(const FeatureMap& map, const Box& box, Patch<T>& patch) const {
  patch.box = box;
  patch.values.resize(box.size.Elements());
  const uint8_t* memory = readable_[map.region].data();
  const int32_t zero_point = map.type == DataType::kInt64 ? 0 : map.zero_point;
  WithElementType(map.type, [&]<typename Stored>(Stored) {
    ForEachRun(map, box, [&](int64_t address, int64_t index, int64_t count) {
      const uint8_t* from = memory + address;
      T* to = patch.values.data() + index;
      for (int64_t i = 0; i < count; ++i) {
        to[i] = static_cast<T>(static_cast<T>(markeb::Load<Stored>(from + i * sizeof(Stored))) - zero_point);
      }
    });
  });
}

template void Machine::Load(const FeatureMap&, const Box&, Patch<int16_t>&) const;
template void Machine::Load(const FeatureMap&, const Box&, Patch<int64_t>&) const;

void Machine::Store(const Kernel& kernel, const Values& result) {
  if (kernel.order != StoreOrder::kHwc) Reorder(kernel, result, reordered_);
  const Values& stored = kernel.order == StoreOrder::kHwc ? result : reordered_;
  const FeatureMap& map = kernel.ofm;
  uint8_t* memory = writable_[map.region].data();
  WithElementType(map.type, [&]<typename Stored>(Stored) {
    ForEachRun(map, stored.box, [&](int64_t address, int64_t index, int64_t count) {
      const int64_t* from = stored.values.data() + index;
      uint8_t* to = memory + address;
      for (int64_t i = 0; i < count; ++i) markeb::Store(to + i * sizeof(Stored), static_cast<Stored>(from[i]));
    });
  });
  if (map.layout == Layout::kBricks && stored.box.begin.c + stored.box.size.c == map.shape.c) {
    ScrambleSpareLanes(map, stored.box);
  }
}

void Machine::ScrambleSpareLanes(const FeatureMap& map, const Box& box) {
  const Box spare = {{box.begin.h, box.begin.w, map.shape.c},
                     {box.size.h, box.size.w, RoundUp(map.shape.c, kBrickDepth) - map.shape.c}};
  ForEachRun(map, spare, [&](int64_t address, int64_t, int64_t count) {
    FillWithNoise(writable_[map.region].subspan(address, count * SizeOf(map.type)), ++seed_);
  });
}

void Machine::ScrambleTables() { FillWithNoise(tables_, ++seed_); }

Status Machine::Copy(const Dma& dma) {
  if (dma.indexed()) MARKEB_RETURN_IF_ERROR(CheckRead(IndicesOf(dma)));
  for (int64_t plane = 0; plane < dma.planes; ++plane) {
    for (int64_t run = 0; run < dma.runs; ++run) {
      MARKEB_RETURN_IF_ERROR(Charge(8 + dma.run_bytes / 16));
      const auto span_of = [&](const DmaSide& side, int64_t index, int64_t size_bytes) {
        // Anything this far away is outside every region, and further could overflow.
        const double reach = static_cast<double>(index) * static_cast<double>(side.run_stride);
        const int64_t step = reach > 1e15 || reach < -1e15 ? int64_t{1} << 60 : index * side.run_stride;
        return Span{side.region, side.offset + plane * side.plane_stride + step, size_bytes};
      };
      const int64_t index = dma.indexed() ? markeb::Load<int32_t>(View(span_of(dma.indices, run, 4)).data()) : 0;
      if (index < 0 || index > dma.max_index) {
        NoteUnknown("a DMA has an index out of range");
        continue;
      }
      const Span from = span_of(dma.source, dma.source.indexed ? index : run, dma.run_bytes);
      const Span to = span_of(dma.destination, dma.destination.indexed ? index : run, dma.run_bytes);
      MARKEB_RETURN_IF_ERROR(CheckRead(Lattice::Of(from)));
      MARKEB_RETURN_IF_ERROR(CheckWrite(Lattice::Of(to)));
      if (to.size_bytes > 0) std::memmove(writable_[to.region].data() + to.offset, View(from).data(), to.size_bytes);
    }
  }
  return OkStatus();
}

}  // namespace markeb::sim
