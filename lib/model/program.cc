#include "model/program.h"

#include <algorithm>

#include "isa/registers.h"

namespace markeb::model {

void Program::MeasureInterfaceRegions() {
  for (const std::vector<Tensor>* tensors : {&inputs, &outputs}) {
    for (const Tensor& tensor : *tensors) {
      if (tensor.region < target::kInputRegion) continue;
      region_bytes[tensor.region] = std::max(region_bytes[tensor.region], tensor.offset + tensor.ByteSize());
    }
  }
}

std::vector<std::string> DriverNeeds(const Program& program) {
  const auto is_cop2 = [](const Stream& stream) { return stream.payload.options.format == isa::PayloadFormat::kCop2; };
  if (std::ranges::none_of(program.streams, is_cop2)) return {};
  return {"a driver that reads COP2: most refuse the job"};
}

bool WritesFastRegion(const Stream& stream) {
  int64_t offset = 0;
  while (const std::optional<isa::Command> command = isa::ReadCommand(stream.payload.stream, offset)) {
    const bool sets_region = command->code == isa::kOfm.region || command->code == isa::kDmaDstRegion;
    if (sets_region && command->parameter == target::kFastRegion) return true;
    offset += command->size_bytes();
  }
  return false;
}

}  // namespace markeb::model
