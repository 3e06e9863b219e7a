#include <ATen/DeviceAccelerator.h>

#include "gpumemory.h"

fovea_memory fovea_gpu_memory(int index) {
  try {
    auto free = at::accelerator::getMemoryInfo(index).first;
    auto stats = at::accelerator::getDeviceStats(index);
    return {int64_t(free), stats.reserved_bytes[0].current, stats.allocated_bytes[0].peak, true};
  } catch (const std::exception&) {
    return {};
  }
}
