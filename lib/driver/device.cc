#include "driver/device.h"

#include "report/device_job.h"

namespace markeb::driver {

StatusOr<std::unique_ptr<device::Device>> MakeDevice(const Options& options, device::Bus bus,
                                                     std::function<void(bool)> interrupt) {
  MARKEB_ASSIGN_OR_RETURN(target::ResolvedTarget resolved, ResolveTarget(options));
  return std::make_unique<device::Device>(std::move(resolved.target), std::move(bus), std::move(interrupt));
}

StatusOr<std::string> DescribeDevice(const device::Device& device, const std::string& topic) {
  if (topic != "job.json") return InvalidArgument("there is no topic '%s'; there is job.json", topic);
  if (!device.last_job()) return InvalidArgument("no job has been started yet");
  return report::ToJson(*device.last_job(), device.target());
}

}  // namespace markeb::driver
