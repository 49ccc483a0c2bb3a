// What a self-test needs of TFLite Micro's interpreter, over markeb's runner. It does not call the driver.
#pragma once

#include <markeb/markeb.hpp>

#include "tensorflow/lite/micro/micro_mutable_op_resolver.h"

struct TfLiteTensor {
  struct {
    char* raw;
  } data;
};

namespace tflite {

class MicroInterpreter {
 public:
  // It spoils the first output of the inference with that number.
  MicroInterpreter(const markeb::Model& model, int spoilt) : runner_(model), spoilt_(spoilt) {
    for (size_t i = 0; i < model.info().input_count; ++i) inputs_.emplace_back(model.tensor(i).size_bytes, '\0');
  }

  TfLiteTensor* input(size_t index) { return &(shown_ = {{inputs_[index].data()}}); }
  TfLiteTensor* output(size_t index) { return &(shown_ = {{outputs_[index].data()}}); }

  TfLiteStatus Invoke() {
    outputs_ = runner_.Run(inputs_);
    if (spoilt_-- == 0) outputs_[0].back() ^= 0x40;
    return kTfLiteOk;
  }

 private:
  markeb::Runner runner_;
  int spoilt_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  TfLiteTensor shown_{};
};

}  // namespace tflite
