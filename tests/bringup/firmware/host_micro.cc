// Runs a self-test for TFLite Micro on the PC. The arguments are those of give_npu_fault, and the inference that the
// interpreter gets wrong.
#include <cstdio>
#include <cstdlib>

#include "ethosu_driver.h"
#include "faulty_npu.h"
#include "net_micro_selftest.h"
#include "tensorflow/lite/micro/micro_interpreter.h"

// The sanitizer sees a diagnosis that leaves the tensors' part of the arena.
int main(int count, char** words) {
  static ethosu_driver driver;
  static markeb_selftest test;
  if (count != 4) return -1;
  give_npu_fault(words[1], std::atoi(words[2]));
  test.driver = &driver;
  test.print = std::printf;
  test.arena = std::aligned_alloc(NET_ALIGNMENT, (NET_ARENA_TENSOR_BYTES + 31) / 32 * 32);
  test.work = std::aligned_alloc(NET_ALIGNMENT, NET_SELFTEST_WORK_BYTES);
  tflite::MicroInterpreter interpreter(markeb::Model(net_model, NET_MODEL_BYTES), std::atoi(words[3]));
  return net_selftest(interpreter, &test);
}
