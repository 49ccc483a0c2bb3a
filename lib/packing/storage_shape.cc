#include "packing/storage_shape.h"

#include <algorithm>

namespace markeb::packing {
namespace {

struct Use {
  const View* view = nullptr;
  bool writes = false;
  bool needs_nhwc = false;
};

struct Grid {
  int64_t row_bytes = 0;
  int64_t pixel_bytes = 0;
};

bool FitsBricks(const Use& use, const Grid& grid, int64_t element_bytes) {
  const View& view = *use.view;
  if (use.needs_nhwc || SizeOf(view.type) != element_bytes) return false;
  if (view.shape.h > 1 && view.stride_y % grid.row_bytes != 0) return false;
  if (view.shape.w > 1 && view.stride_x != grid.pixel_bytes) return false;
  if (view.offset % grid.row_bytes / grid.pixel_bytes + view.shape.w > grid.row_bytes / grid.pixel_bytes) return false;
  const int64_t depth = grid.pixel_bytes / element_bytes;
  const int64_t first = view.offset % grid.pixel_bytes / element_bytes;
  const int64_t end = first + view.shape.c;
  // A writer may overwrite all of its last brick.
  return first % kBrickDepth == 0 && end <= depth && (!use.writes || end == depth || end % kBrickDepth == 0);
}

// The grids that the storage's own type and its first views suggest.
std::vector<Grid> CandidateGrids(const ir::Type& type, const std::vector<Use>& uses) {
  std::vector<Grid> grids;
  const size_t rank = type.shape.size();
  if (rank >= 3 && type.Elements() > type.shape[rank - 1] * type.shape[rank - 2]) {
    const int64_t pixel_bytes = type.shape.back() * SizeOf(type.element);
    grids.push_back({type.shape[rank - 2] * pixel_bytes, pixel_bytes});
  }
  for (size_t i = 0; i < std::min<size_t>(uses.size(), 3); ++i) {
    const View& view = *uses[i].view;
    if (view.shape.h > 1) grids.push_back({view.stride_y, view.shape.w > 1 ? view.stride_x : view.stride_y});
  }
  if (!uses.empty()) grids.push_back({type.SizeBytes(), uses.front().view->stride_x});
  grids.push_back({type.SizeBytes(), type.SizeBytes()});
  std::erase_if(grids, [&](const Grid& grid) {
    return grid.pixel_bytes <= 0 || grid.row_bytes <= 0 || type.SizeBytes() % grid.row_bytes != 0 ||
           grid.row_bytes % grid.pixel_bytes != 0 || grid.pixel_bytes % SizeOf(type.element) != 0;
  });
  return grids;
}

void Shape(const ir::Type& type, const std::vector<Use>& uses, Storage& storage) {
  storage.element_bytes = SizeOf(type.element);
  const std::vector<Grid> grids = CandidateGrids(type, uses);
  storage.shape = {1, 1, 1};
  if (grids.empty()) return;
  const auto fitting = std::find_if(grids.begin(), grids.end(), [&](const Grid& grid) {
    return std::all_of(uses.begin(), uses.end(),
                       [&](const Use& use) { return FitsBricks(use, grid, storage.element_bytes); });
  });
  storage.bricks_allowed = storage.role == Role::kInternal && fitting != grids.end();
  const Grid& grid = storage.bricks_allowed ? *fitting : grids.front();
  storage.shape = {storage.size_bytes / grid.row_bytes, grid.row_bytes / grid.pixel_bytes,
                   grid.pixel_bytes / storage.element_bytes};
}

}  // namespace

void ShapeStorages(const target::Npu& npu, PackedGraph& packed) {
  std::vector<std::vector<Use>> uses(packed.storages.size());
  for (const Kernel& kernel : packed.kernels) {
    const bool linear = kernel.engine != Engine::kNpu;
    for (const View& output : kernel.outputs) {
      const bool needs_nhwc = linear || kernel.order != StoreOrder::kHwc;
      uses[output.storage.index].push_back({.view = &output, .writes = true, .needs_nhwc = needs_nhwc});
    }
    for (const Operand& input : kernel.inputs) {
      if (input.scalar) continue;
      // On two cores, a sum over depth cannot read any bricks.
      const bool sums_bricks = npu.cores == 1 && (SizeOf(input.view.type) != 4 || npu.has.int32_brick_sums);
      const bool needs_nhwc = linear || (kernel.function == Function::kDepthSum && !sums_bricks);
      uses[input.view.storage.index].push_back({.view = &input.view, .needs_nhwc = needs_nhwc});
    }
  }
  for (size_t index = 0; index < packed.storages.size(); ++index) {
    Storage& storage = packed.storages[index];
    Shape(storage.type, uses[index], storage);
  }
}

}  // namespace markeb::packing
