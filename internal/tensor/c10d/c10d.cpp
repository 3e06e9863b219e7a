#include "c10d.h"

#include <c10/core/DeviceGuard.h>
#include <c10/util/Logging.h>
#include <c10/util/ScopeExit.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <thread>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/HashStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

using namespace std::chrono_literals;

using Store = c10::intrusive_ptr<c10d::Store>;
using Backend = c10::intrusive_ptr<c10d::Backend>;
using Options = c10::intrusive_ptr<c10d::Backend::Options>;

struct fovea_store {
  Store store;
  std::vector<std::string> keys;  // one for each rank, once they exist
};

struct fovea_backend {
  Backend backend;
  c10::Device device;
};

namespace {

// The caller decides when to give up, and can say why.
constexpr std::chrono::milliseconds kForever = 24h * 20;

// The headers of ProcessGroupGloo and ProcessGroupNCCL need those of Gloo, CUDA and NCCL, which libtorch does not
// come with. Only their constructors are needed, since the rest is c10d::Backend, so those are called by their
// symbols. In the Itanium ABI a constructor takes the object's address first, and a smart pointer is passed by
// address whether it is declared as a value or as a reference.
template <typename Function>
Function* symbol(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

using BackendConstructor = void(void* self, const Store&, int rank, int size, const Options&);

const auto gloo_options = symbol<Options(std::chrono::milliseconds timeout)>(
    "_ZN4c10d16ProcessGroupGloo7Options14create_defaultENSt6chrono8durationIlSt5ratioILl1ELl1000EEEE");
const auto gloo_backend = symbol<BackendConstructor>(
    "_ZN4c10d16ProcessGroupGlooC1ERKN3c1013intrusive_ptrINS_5StoreENS1_6detail34intrusive_target_default_null_type"
    "IS3_EEEEiiNS2_INS0_7OptionsENS5_ISA_EEEE");
const auto nccl_options = symbol<void(void* self, bool high_priority)>("_ZN4c10d16ProcessGroupNCCL7OptionsC1Eb");
const auto nccl_backend = symbol<BackendConstructor>(
    "_ZN4c10d16ProcessGroupNCCLC1EN3c1013intrusive_ptrINS_5StoreENS1_6detail34intrusive_target_default_null_type"
    "IS3_EEEEiiNS2_INS0_7OptionsENS5_IS8_EEEE");

// Builds an object whose only base is Base, in far more room than it needs: ProcessGroupNCCL takes 1.2 KB.
template <typename Base, typename Constructor, typename... Arguments>
c10::intrusive_ptr<Base> construct(Constructor constructor, const Arguments&... arguments) {
  std::unique_ptr<void, void (*)(void*)> room(::operator new(1 << 16), ::operator delete);
  constructor(room.get(), arguments...);
  return c10::intrusive_ptr<Base>::unsafe_steal_from_new(static_cast<Base*>(room.release()));
}

Backend connect_gloo(const Store& store, int rank, int size) {
  // Some releases announce the connection on standard output, which is for results.
  std::cout.setstate(std::ios::failbit);
  const auto restore = c10::make_scope_exit([] { std::cout.clear(); });
  return construct<c10d::Backend>(gloo_backend, store, rank, size, gloo_options(kForever));
}

Backend connect_nccl(const Store& store, int rank, int size) {
  const auto options = construct<c10d::Backend::Options>(nccl_options, false);
  options->timeout = kForever;
  return construct<c10d::Backend>(nccl_backend, store, rank, size, options);
}

template <typename Call>
char* attempt(Call call) {
  try {
    call();
    return nullptr;
  } catch (const c10::Error& error) {
    return strdup(error.what_without_backtrace());
  } catch (const std::exception& error) {
    return strdup(error.what());
  }
}

c10::intrusive_ptr<c10d::Work> start(c10d::Backend& backend, fovea_collective collective, at::Tensor& output,
                                     at::Tensor& input) {
  if (collective == FOVEA_SUM_SCATTER) return backend._reduce_scatter_base(output, input);
  if (collective == FOVEA_GATHER) return backend._allgather_base(output, input);
  std::vector tensors{output};
  return backend.allreduce(tensors);
}

// CUDA's own waits spin, and NCCL's sleeps a millisecond at a time. This adds a sixteenth to a wait, or less.
void poll(c10d::Work& work) {
  const auto began = std::chrono::steady_clock::now();
  while (!work.isCompleted()) {
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - began;
    std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>(waited / 16, 10us, 1ms));
  }
}

}  // namespace

char* fovea_open_store(const char* host, int port, int socket, fovea_store** store) {
  // A store warns of each lost connection with a stack trace, and then throws the same news.
  if (!getenv("TORCH_CPP_LOG_LEVEL")) FLAGS_caffe2_log_level = c10::GLOG_ERROR;
  return attempt([&] {
    if (!*host) {
      *store = new fovea_store{c10::make_intrusive<c10d::HashStore>()};
      return;
    }
    c10d::TCPStoreOptions options;
    options.port = port;
    options.timeout = kForever;
    options.isServer = socket >= 0;
    if (options.isServer) options.masterListenFd = dup(socket);
    *store = new fovea_store{c10::make_intrusive<c10d::TCPStore>(host, options)};
  });
}

char* fovea_exchange(fovea_store* self, int rank, int size, const void* value, size_t length, char** values) {
  return attempt([&] {
    // Reading a key waits for it to exist, and appending nothing creates it.
    while (std::ssize(self->keys) < size) {
      self->store->append(self->keys.emplace_back("fovea/rank/" + std::to_string(self->keys.size())), {});
    }
    const auto* bytes = static_cast<const uint8_t*>(value);
    self->store->set(self->keys[rank], std::vector(bytes, bytes + length));
    for (const auto& stored : self->store->multiGet(self->keys)) {
      *values++ = strdup(std::string(stored.begin(), stored.end()).c_str());
    }
  });
}

void fovea_close_store(fovea_store* store) { delete store; }

bool fovea_has_backend(int gpu) { return gpu < 0 ? gloo_options && gloo_backend : nccl_options && nccl_backend; }

char* fovea_connect(fovea_store* shared, const char* prefix, int rank, int size, int gpu, fovea_backend** backend) {
  return attempt([&] {
    const Store store = c10::make_intrusive<c10d::PrefixStore>(prefix, shared->store);
    *backend = gpu < 0 ? new fovea_backend{connect_gloo(store, rank, size), at::kCPU}
                       : new fovea_backend{connect_nccl(store, rank, size), c10::Device(at::kCUDA, gpu)};
  });
}

char* fovea_collect(fovea_backend* self, fovea_collective collective, void* output, void* input) {
  return attempt([&] {
    const at::NoGradGuard no_grad;
    const c10::DeviceGuard on_device(self->device);
    const auto work = start(*self->backend, collective, *static_cast<at::Tensor*>(output), *static_cast<at::Tensor*>(input));
    if (self->device.is_cuda()) poll(*work);
    work->wait();
  });
}

void fovea_abort(fovea_backend* self) {
  free(attempt([&] { self->backend->abort(); }));
}

void fovea_close_backend(fovea_backend* backend) { delete backend; }
