// The device's last job, as JSON. docs/report.md has the keys.
#pragma once

#include <string>

#include "device/job.h"

namespace markeb::report {

std::string ToJson(const device::Job& job, const target::Target& target);

}  // namespace markeb::report
