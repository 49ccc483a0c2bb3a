#include "lowering/stream/dma.h"

#include <algorithm>

#include "isa/u55/registers.h"
#include "isa/u85/registers.h"
#include "lowering/stream/envelope.h"
#include "lowering/stream/waits.h"

namespace markeb::lowering {
namespace {

constexpr int64_t kMaxDmaCount = 0xFFFF;

// Indices `first` to `first + count`. A 64-bit index is a plane of one row, after which its high half is skipped.
RegisterList IndexedTransfer(const target::Npu& npu, const IndexedCopyOperation& copy, int64_t first, int64_t count) {
  namespace hw = isa::u85;
  const bool wide = copy.index_type == DataType::kInt64;
  const int64_t dense_offset = first * copy.row_bytes;
  const int64_t dense_plane = wide ? copy.row_bytes : 0;
  const Span& indexed = copy.scatter ? copy.destination : copy.source;

  RegisterList list(npu.address_bits);
  list.Set(isa::kDmaSrcRegion,
           isa::kDmaRegion(copy.source.region) | isa::kDmaStrideMode(wide ? 2 : 1) | hw::kDmaIndexed(!copy.scatter));
  list.Set(isa::kDmaDstRegion, isa::kDmaRegion(copy.destination.region) | hw::kDmaIndexed(copy.scatter));
  list.SetAddress(isa::kDmaSrc, copy.source.offset + (copy.scatter ? dense_offset : 0));
  list.SetAddress(isa::kDmaDst, copy.destination.offset + (copy.scatter ? 0 : dense_offset));
  list.SetAddress(isa::kDmaLen, copy.row_bytes);
  list.Set(isa::kDmaSize0, wide ? 1 : count);
  list.Set(isa::kDmaSize1, wide ? count : 1);
  list.SetAddress(hw::kDmaSrcStride0, copy.row_bytes);
  list.SetAddress(hw::kDmaDstStride0, copy.row_bytes);
  list.SetAddress(hw::kDmaSrcStride1, copy.scatter ? dense_plane : 0);
  list.SetAddress(hw::kDmaDstStride1, copy.scatter ? 0 : dense_plane);
  list.Set(hw::kDmaIdxRegion, copy.indices.region);
  list.SetAddress(hw::kDmaIdx, copy.indices.offset + first * SizeOf(copy.index_type));
  list.SetWithPayload(hw::kDmaIdxMax, 0, indexed.size_bytes / copy.row_bytes - 1);
  list.SetAddress(hw::kDmaIdxSkip1, wide ? 4 : 0);
  return list;
}

}  // namespace

StatusOr<RegisterList> SetUpCopy(const target::Npu& npu, const CopyOperation& copy) {
  const auto& [source, destination] = copy;
  const bool loads_table = destination.region == kTableRegion;
  const int64_t alignment = loads_table ? target::kAlignment : npu.dma_alignment;
  MARKEB_RETURN_IF_ERROR(CheckSpan(npu, "a copy's source", source, alignment));
  if (!loads_table) MARKEB_RETURN_IF_ERROR(CheckSpan(npu, "a copy's destination", destination, alignment));
  MARKEB_RETURN_IF_ERROR(CheckWritable(destination.region));
  if (source.size_bytes != destination.size_bytes || ByteSet(source).Meets(ByteSet(destination))) {
    return Internal("the two sides of a copy overlap or differ in size");
  }

  const bool in_shram = loads_table && npu.isa == target::Isa::kU55;
  RegisterList list(npu.address_bits);
  list.Set(isa::kDmaSrcRegion, source.region);
  list.SetAddress(isa::kDmaSrc, source.offset);
  list.Set(isa::kDmaDstRegion, loads_table ? isa::kDmaTableRegion : destination.region);
  list.SetAddress(isa::kDmaDst, destination.offset + (in_shram ? isa::u55::TableAddress(npu.shram_banks) : 0));
  list.SetAddress(isa::kDmaLen, source.size_bytes);
  if (npu.isa == target::Isa::kU85) list.Set(isa::kDmaSize0, 1);
  return list;
}

StatusOr<std::vector<RegisterList>> SetUpIndexedCopy(const target::Npu& npu, const IndexedCopyOperation& copy) {
  if (npu.isa != target::Isa::kU85) return Unsupported("only a U85 can gather and scatter");
  if (SizeOf(copy.index_type) < 4) return Unsupported("indices are %s; they need 32 bits", NameOf(copy.index_type));
  MARKEB_RETURN_IF_ERROR(CheckSpan(npu, "a copy's source", copy.source, 1));
  MARKEB_RETURN_IF_ERROR(CheckSpan(npu, "a copy's destination", copy.destination, 1));
  MARKEB_RETURN_IF_ERROR(CheckSpan(npu, "the indices", copy.indices, 4));
  MARKEB_RETURN_IF_ERROR(CheckWritable(copy.destination.region));
  const Span& indexed = copy.scatter ? copy.destination : copy.source;
  const Span& dense = copy.scatter ? copy.source : copy.destination;
  if (copy.row_bytes < 1 || copy.count > dense.size_bytes / copy.row_bytes ||
      copy.count > copy.indices.size_bytes / SizeOf(copy.index_type)) {
    return Internal("%d rows of %d bytes do not fit an indexed copy's buffers", copy.count, copy.row_bytes);
  }
  MARKEB_RETURN_IF_ERROR(CheckRange("the number of rows", indexed.size_bytes / copy.row_bytes, 1, int64_t{1} << 31));

  std::vector<RegisterList> transfers;
  for (int64_t first = 0; first < copy.count; first += kMaxDmaCount) {
    transfers.push_back(IndexedTransfer(npu, copy, first, std::min(kMaxDmaCount, copy.count - first)));
  }
  return transfers;
}

}  // namespace markeb::lowering
