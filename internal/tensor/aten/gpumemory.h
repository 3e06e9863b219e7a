#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  int64_t free, reserved, peak;
  bool known;
} fovea_memory;

fovea_memory fovea_gpu_memory(int index);

#ifdef __cplusplus
}
#endif
