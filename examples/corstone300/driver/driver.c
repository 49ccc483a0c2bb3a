#include "ethosu_driver.h"
#include "pmu_ethosu.h"

/* Registers, in words. */
enum {
  kStatus = 0x04 / 4,
  kCommand = 0x08 / 4,
  kReset = 0x0C / 4,
  kQueueBase = 0x10 / 4,
  kQueuePort = 0x1C / 4,
  kQueueSize = 0x20 / 4,
  kProtection = 0x24 / 4,
  kConfig = 0x28 / 4,
  kRegionPorts = 0x3C / 4,
  kMemoryAttributes = 0x40 / 4,
  kBases = 0x80 / 4,
  kPmuControl = 0x180 / 4,
  kPmuCounting = 0x184 / 4,
  kPmuCounts = 0x300 / 4,
  kPmuEvents = 0x380 / 4,
};

enum { kStart = 1, kClearInterrupt = 2 };                                   /* Of kCommand. */
enum { kBusFault = 4, kResetting = 8, kParseFault = 16, kEndReached = 32 }; /* Of kStatus. */
enum { kPmuEnable = 1, kPmuResetCounts = 2 };                               /* Of kPmuControl. */
enum { kSecondPort = 2, kFastRegion = 2, kRegions = 8 };

/* A payload is "COP1" and then actions, each in the low byte of a word. */
enum { kCop1 = 0x31504F43, kConfigAction = 1, kStreamAction = 2, kEmptyAction = 5 };

static bool is_u85(const struct ethosu_driver* driver) { return driver->registers[kConfig] >> 28 == 2; }

static int reset(struct ethosu_driver* driver) {
  driver->registers[kReset] = driver->access;
  while ((driver->registers[kStatus] & kResetting) != 0) continue;
  /* On the U85, a port's number selects attributes, and those name the port. */
  if (is_u85(driver)) driver->registers[kMemoryAttributes + kSecondPort] = 1 << 2;
  return (driver->registers[kProtection] & 3) == driver->access ? 0 : -1;
}

int ethosu_init(struct ethosu_driver* driver, void* registers, const void* fast_memory, size_t fast_memory_size,
                uint32_t is_secure, uint32_t is_privileged) {
  /* Only the constants are behind the second port. */
  *driver = (struct ethosu_driver){.registers = registers,
                                   .access = (is_secure ? 0 : 2) | (is_privileged ? 1 : 0),
                                   .fast_memory = fast_memory,
                                   .fast_memory_size = fast_memory_size,
                                   .region_ports = kSecondPort};
  return reset(driver);
}

void ethosu_irq_handler(struct ethosu_driver* driver) {
  driver->registers[kCommand] = kClearInterrupt;
  driver->has_ended = true;
}

/* Returns the stream's action, or NULL if the payload is not for this NPU. */
static const uint32_t* find_stream(const struct ethosu_driver* driver, const uint32_t* word, const uint32_t* end) {
  if (word == end || *word++ != kCop1) return NULL;
  while (word < end && (*word & 0xFF) != kStreamAction) {
    const bool is_config = (*word & 0xFF) == kConfigAction;
    if (is_config ? word[1] != driver->registers[kConfig] : (*word & 0xFF) != kEmptyAction) return NULL;
    word += is_config ? 3 : 1;
  }
  return word < end ? word : NULL;
}

int ethosu_invoke_async(struct ethosu_driver* driver, const void* payload, int payload_size, uint64_t* bases,
                        const size_t* sizes, int count, void* user_data) {
  const uint32_t* action = find_stream(driver, payload, (const uint32_t*)payload + payload_size / 4);
  (void)user_data;
  if (action == NULL || driver->is_busy || count > kRegions) return -1;
  if (driver->fast_memory != NULL && count > kFastRegion) {
    if (sizes[kFastRegion] > driver->fast_memory_size) return -1;
    bases[kFastRegion] = (uintptr_t)driver->fast_memory;
  }
  for (int i = 0; i < count; ++i) driver->registers[kBases + 2 * i] = (uint32_t)bases[i];
  driver->registers[kRegionPorts] = driver->region_ports;
  driver->registers[kQueuePort] = kSecondPort;
  driver->registers[kQueueBase] = (uintptr_t)(action + 1);
  driver->registers[kQueueSize] = 4 * (*action >> 16 | (*action & 0xFF00) << 8);
  driver->is_busy = true;
  driver->has_ended = false;
  __asm volatile("dsb" ::: "memory");
  driver->registers[kCommand] = kStart;
  return 0;
}

int ethosu_wait(struct ethosu_driver* driver, bool blocks) {
  if (!driver->is_busy) return -2;
  if (!blocks && !driver->has_ended) return 1;
  while (!driver->has_ended) __asm volatile("wfe");
  __asm volatile("dsb" ::: "memory");
  driver->is_busy = false;
  if ((driver->registers[kStatus] & (kBusFault | kParseFault | kEndReached)) == kEndReached) return 0;
  reset(driver);
  return -1;
}

int ethosu_invoke_v3(struct ethosu_driver* driver, const void* payload, int payload_size, uint64_t* bases,
                     const size_t* sizes, int count, void* user_data) {
  if (ethosu_invoke_async(driver, payload, payload_size, bases, sizes, count, user_data) != 0) return -1;
  return ethosu_wait(driver, true);
}

static volatile uint32_t* pmu(const struct ethosu_driver* driver) {
  return driver->registers + (is_u85(driver) ? 0x1000 / 4 : 0);
}

void ETHOSU_PMU_Enable(struct ethosu_driver* driver) { pmu(driver)[kPmuControl] = kPmuEnable; }

void ETHOSU_PMU_Disable(struct ethosu_driver* driver) { pmu(driver)[kPmuControl] = 0; }

void ETHOSU_PMU_Set_EVTYPER(struct ethosu_driver* driver, uint32_t counter, enum ethosu_pmu_event_type event) {
  pmu(driver)[kPmuEvents + counter] = event;
}

void ETHOSU_PMU_CNTR_Enable(struct ethosu_driver* driver, uint32_t mask) { pmu(driver)[kPmuCounting] = mask; }

void ETHOSU_PMU_EVCNTR_ALL_Reset(struct ethosu_driver* driver) { pmu(driver)[kPmuControl] |= kPmuResetCounts; }

uint32_t ETHOSU_PMU_Get_EVCNTR(struct ethosu_driver* driver, uint32_t counter) {
  return pmu(driver)[kPmuCounts + counter];
}
