#include "build.h"

#include <ATen/Context.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <caffe2/core/common.h>
#include <dlfcn.h>

#include <cstring>

const char* fovea_build_option(const char* name) {
  const auto& options = caffe2::GetBuildOptions();
  auto found = options.find(name);
  return found == options.end() ? "" : found->second.c_str();
}

const char* fovea_library_file() {
  Dl_info library;
  return dladdr(&caffe2::GetBuildOptions(), &library) ? library.dli_fname : "";
}

fovea_outcome fovea_describe_cuda() {
  try {
    return {strdup(at::detail::getCUDAHooks().showConfig().c_str()), nullptr};
  } catch (const std::exception& error) {
    return {nullptr, strdup(error.what())};
  }
}

char* fovea_use_gpu(int index) {
  try {
    at::globalContext().lazyInitDevice(at::kCUDA);
    c10::impl::getDeviceGuardImpl(at::kCUDA)->setDevice(at::Device(at::kCUDA, index));
    at::globalContext().setAllowTF32CuBLAS(false);
    at::globalContext().setAllowTF32CuDNN(false);
    return nullptr;
  } catch (const std::exception& error) {
    return strdup(error.what());
  }
}
