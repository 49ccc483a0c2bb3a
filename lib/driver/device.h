// The NPU as a device, made from the options and described by topic.
#pragma once

#include <memory>
#include <string>

#include "device/device.h"
#include "driver/options.h"

namespace markeb::driver {

StatusOr<std::unique_ptr<device::Device>> MakeDevice(const Options& options, device::Bus bus,
                                                     std::function<void(bool)> interrupt);
StatusOr<std::string> DescribeDevice(const device::Device& device, const std::string& topic);

}  // namespace markeb::driver
