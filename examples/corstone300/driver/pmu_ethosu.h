/* The calls of Arm's core driver that count an event of the NPU's. */
#ifndef PMU_ETHOSU_H_
#define PMU_ETHOSU_H_

#include "ethosu_driver.h"

#define ETHOSU_PMU_CNT1_Msk 1U /* Counter 0. */

enum ethosu_pmu_event_type { ETHOSU_PMU_NPU_ACTIVE = 35 };

void ETHOSU_PMU_Enable(struct ethosu_driver* driver);
void ETHOSU_PMU_Disable(struct ethosu_driver* driver);
void ETHOSU_PMU_Set_EVTYPER(struct ethosu_driver* driver, uint32_t counter, enum ethosu_pmu_event_type event);
void ETHOSU_PMU_CNTR_Enable(struct ethosu_driver* driver, uint32_t mask);
void ETHOSU_PMU_EVCNTR_ALL_Reset(struct ethosu_driver* driver);
uint32_t ETHOSU_PMU_Get_EVCNTR(struct ethosu_driver* driver, uint32_t counter);

#endif
