// What the loaded libtorch was built with, and its settings for CUDA. None of it needs CUDA's headers.
#pragma once

#include "aten.h"

#ifdef __cplusplus
extern "C" {
#endif

// These two return text that lasts as long as the process, and is empty where there is none.
const char* fovea_build_option(const char* name);
const char* fovea_library_file(void);

// The handle is text that the caller frees.
fovea_outcome fovea_describe_cuda(void);

// This returns an error message that the caller frees, or NULL.
char* fovea_use_gpu(int index);

#ifdef __cplusplus
}
#endif
