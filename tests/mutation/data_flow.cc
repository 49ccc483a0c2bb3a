#include "data_flow.h"

#include "sim/decoder.h"
#include "sim/footprint.h"

namespace markeb::mutation {
namespace {

// What a byte of memory holds: an element of a result, a byte of the constants, or neither.
struct Content {
  KernelFlow* writer = nullptr;
  int64_t index = -1;
};

template <typename Visit>
void ForEachByte(const sim::Lattice& lattice, Visit visit) {
  for (int64_t outer = 0; outer < lattice.outer.count; ++outer) {
    for (int64_t inner = 0; inner < lattice.inner.count; ++inner) {
      const int64_t start = lattice.start + outer * lattice.outer.stride + inner * lattice.inner.stride;
      for (int64_t i = 0; i < lattice.run_bytes; ++i) visit(lattice.region, start + i);
    }
  }
}

class Follower {
 public:
  void Add(KernelFlow& flow) {
    const sim::Kernel& kernel = flow.kernel;
    ReadMap(kernel, kernel.ifm);
    ReadMap(kernel, kernel.ifm2);
    flow.weights = ReadSpans(kernel.weights);
    flow.scales = ReadSpans(kernel.scales);
    flow.table = ReadSpans({&kernel.activation.table, 1});
    flow.is_read.assign(kernel.shape.Elements(), kernel.ofm.storage == sim::Storage::kChained);
    const Hwc& shape = kernel.shape;
    for (int64_t i = 0; i < shape.Elements() && kernel.ofm.in_memory(); ++i) {
      const Box element = {{i / shape.c / shape.w, i / shape.c % shape.w, i % shape.c}, {1, 1, 1}};
      ForEachByteOf(kernel.ofm, sim::StoredBox(element, shape, kernel.order),
                    [&](int region, int64_t address) { At(region, address) = {&flow, i}; });
    }
  }

  // A copy passes a value on without using it. One by index is not followed, since the data decides its source.
  void Add(const sim::Dma& dma) {
    if (dma.indexed()) {
      ForEachByte(sim::LatticeOf(dma, dma.destination), [&](int region, int64_t address) { At(region, address) = {}; });
      return;
    }
    for (int64_t run = 0; run < dma.planes * dma.runs; ++run) {
      const auto start = [&](const sim::DmaSide& side) {
        return side.offset + run / dma.runs * side.plane_stride + run % dma.runs * side.run_stride;
      };
      for (int64_t i = 0; i < dma.run_bytes; ++i) {
        const Content content = Get(dma.source.region, start(dma.source) + i);
        At(dma.destination.region, start(dma.destination) + i) = content;
      }
    }
  }

 private:
  Content& At(int region, int64_t address) {
    if (address >= std::ssize(memory_[region])) memory_[region].resize(address + 1);
    return memory_[region][address];
  }

  Content Get(int region, int64_t address) {
    return region == target::kConstantRegion ? Content{nullptr, address} : At(region, address);
  }

  Content Read(int region, int64_t address) {
    const Content content = Get(region, address);
    if (content.writer != nullptr) content.writer->is_read[content.index] = true;
    return content;
  }

  template <typename Visit>
  void ForEachByteOf(const sim::FeatureMap& map, const Box& box, Visit visit) {
    footprint_.clear();
    sim::AddFootprint(map, box, sim::Lanes::kUsed, footprint_);
    for (const sim::Lattice& lattice : footprint_) ForEachByte(lattice, visit);
  }

  // Window by window, since a stride may pass over some pixels.
  void ReadMap(const sim::Kernel& kernel, const sim::FeatureMap& map) {
    const Hwc& shape = kernel.shape;
    for (int64_t pixel = 0; pixel < shape.h * shape.w && map.in_memory(); ++pixel) {
      const Box window = sim::InputBox(kernel, map, {{pixel / shape.w, pixel % shape.w, 0}, {1, 1, shape.c}});
      ForEachByteOf(map, window, [&](int region, int64_t address) { Read(region, address); });
    }
  }

  Origins ReadSpans(std::span<const sim::Span> spans) {
    Origins origins;
    bool is_constant = true;
    for (const sim::Span& span : spans) {
      for (int64_t i = 0; i < span.size_bytes; ++i) {
        const Content content = Read(span.region, span.offset + i);
        is_constant = is_constant && content.writer == nullptr && content.index >= 0;
        origins.push_back(content.index);
      }
    }
    return is_constant ? origins : Origins();
  }

  std::array<std::vector<Content>, sim::kTableRegion + 1> memory_;
  sim::Footprint footprint_;
};

}  // namespace

StatusOr<DataFlow> FollowData(const tflite::Stream& stream) {
  DataFlow flow;
  Follower follower;
  sim::Decoder decoder(*stream.payload.npu, stream.payload.stream);
  while (const sim::Operation* operation = decoder.Next()) {
    if (const auto* kernel = std::get_if<sim::Kernel>(&operation->action)) {
      follower.Add(flow[operation->offset] = {.kernel = *kernel});
    } else if (const auto* dma = std::get_if<sim::Dma>(&operation->action)) {
      follower.Add(*dma);
    }
  }
  MARKEB_RETURN_IF_ERROR(decoder.status());
  return flow;
}

}  // namespace markeb::mutation
