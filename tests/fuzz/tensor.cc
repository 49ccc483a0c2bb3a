// Input: an .npy file for the demo network's input or output.
#include <fstream>
#include <iterator>

#include "host.h"

namespace {

auto LoadDemo() {
  std::ifstream file(MARKEB_DEMO_MODEL, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  return markeb::fuzz::Make(markeb_model_free, markeb_model_load, bytes.data(), bytes.size());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace fuzz = markeb::fuzz;
  static const auto model = LoadDemo();
  for (const size_t index : {0, 1}) {
    markeb_tensor_info tensor = {sizeof tensor};
    fuzz::Require(fuzz::Succeeds(markeb_model_tensor(model.get(), index, &tensor)), "the demo network loads");
    const auto raw = fuzz::Make(markeb_blob_free, markeb_model_convert_tensor, model.get(), index, data, size, "raw");
    fuzz::Require(!raw || markeb_blob_size(raw.get()) == tensor.size_bytes, "a converted tensor has the right size");
  }
  return 0;
}
