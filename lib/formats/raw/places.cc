#include "formats/raw/places.h"

#include <algorithm>
#include <bit>

#include "support/math.h"

namespace markeb::raw {

Status CompleteTensor(model::Tensor& tensor, int64_t element_bytes, int64_t region) {
  if (element_bytes < 1 || element_bytes > 8 || !std::has_single_bit(static_cast<uint64_t>(element_bytes))) {
    return InvalidModel("its elements have %d bytes", element_bytes);
  }
  const std::optional<int64_t> elements = CheckedProduct(tensor.shape);
  const bool positive = std::all_of(tensor.shape.begin(), tensor.shape.end(), [](int64_t size) { return size > 0; });
  if (!positive || !elements || *elements > kMostRegionBytes / element_bytes) {
    return InvalidModel("its shape is empty or too large");
  }
  const bool is_own = tensor.is_variable ? region == target::kPersistentRegion
                                         : region == target::kInputRegion || region == target::kOutputRegion;
  if (region != target::kArenaRegion && !is_own)
    return InvalidModel("it is in region %d, not %s", region, tensor.is_variable ? "1 or 5" : "1, 3 or 4");
  tensor.region = static_cast<int>(region);
  constexpr TensorType kSignedTypes[] = {TensorType::kInt8, TensorType::kInt16, TensorType::kInt32, TensorType::kInt64};
  tensor.type = kSignedTypes[std::countr_zero(static_cast<uint64_t>(element_bytes))];
  return OkStatus();
}

Status CheckPlaces(const model::Program& program) {
  for (const auto& [role, tensors] : {std::pair("input", &program.inputs), std::pair("output", &program.outputs),
                                      std::pair("variable", &program.variables)}) {
    for (size_t i = 0; i < tensors->size(); ++i) {
      const model::Tensor& tensor = (*tensors)[i];
      const int64_t room =
          tensor.region == target::kArenaRegion ? program.region_bytes[tensor.region] : kMostRegionBytes;
      if (tensor.offset < 0 ||
          tensor.offset > room - (tensors == &program.inputs ? program.InputBytes(i) : tensor.ByteSize()))
        return InvalidModel("%s %d: it lies outside its region", role, i);
    }
  }
  return OkStatus();
}

}  // namespace markeb::raw
