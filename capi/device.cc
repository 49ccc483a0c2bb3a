#include "device/device.h"

#include <string_view>

#include "boundary.h"
#include "report/device_job.h"

namespace capi = markeb::capi;
namespace device = markeb::device;
using markeb::Status;
using markeb::StatusOr;

struct markeb_device {
  device::Device device;
};

static_assert(device::kRegisterBytes == MARKEB_DEVICE_REGISTER_BYTES);

markeb_error* markeb_device_create(const markeb_config* config, const markeb_device_host* host, markeb_device** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_device*> {
    MARKEB_REQUIRE(config);
    MARKEB_REQUIRE(host);
    MARKEB_ASSIGN_OR_RETURN(const markeb_device_host own, capi::ReadCallbacks(*host, "markeb_device_host"));
    MARKEB_REQUIRE(own.read);
    MARKEB_REQUIRE(own.write);
    MARKEB_ASSIGN_OR_RETURN(markeb::target::ResolvedTarget resolved,
                            markeb::driver::ResolveTarget(config->config.options()));
    const auto read = [own](int64_t address, std::span<uint8_t> bytes) {
      return own.read(own.user_data, address, bytes.data(), bytes.size()) == 0;
    };
    const auto write = [own](int64_t address, markeb::ByteSpan bytes) {
      return own.write(own.user_data, address, bytes.data(), bytes.size()) == 0;
    };
    const auto interrupt = [own](bool is_raised) {
      if (own.interrupt != nullptr) own.interrupt(own.user_data, is_raised ? 1 : 0);
    };
    return new markeb_device{{std::move(resolved.target), {read, write}, interrupt}};
  });
}

void markeb_device_free(markeb_device* device) { delete device; }

markeb_error* markeb_device_read(const markeb_device* device, uint32_t offset, uint32_t* out) {
  return capi::Guard([&]() -> Status {
    MARKEB_REQUIRE(out);
    *out = 0;
    MARKEB_REQUIRE(device);
    MARKEB_ASSIGN_OR_RETURN(*out, device->device.Read(offset));
    return markeb::OkStatus();
  });
}

markeb_error* markeb_device_write(markeb_device* device, uint32_t offset, uint32_t value, const markeb_hooks* hooks) {
  return capi::Guard([&]() -> Status {
    MARKEB_REQUIRE(device);
    MARKEB_ASSIGN_OR_RETURN(const markeb::Context context, capi::ContextOf(hooks, 1));
    return device->device.Write(offset, value, context);
  });
}

markeb_error* markeb_device_describe(const markeb_device* device, const char* topic, markeb_blob** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_blob*> {
    MARKEB_REQUIRE(device);
    MARKEB_REQUIRE(topic);
    if (std::string_view(topic) != "job.json")
      return markeb::InvalidArgument("there is no topic '%s'; there is job.json", topic);
    const std::optional<device::Job>& job = device->device.last_job();
    if (!job) return markeb::InvalidArgument("no job has been started yet");
    return capi::NewBlob(markeb::report::ToJson(*job, device->device.target()));
  });
}
