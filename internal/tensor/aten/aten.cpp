#include "aten.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>
#include <dlfcn.h>
#include <malloc.h>

#include <bit>
#include <climits>
#include <cstring>

namespace {

// glibc hands large blocks back to the kernel when they are freed, so every step would fault its
// activations in again, page by page. This keeps them in one heap instead.
__attribute__((constructor)) void keep_freed_memory() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
}

template <typename Call>
fovea_outcome guarded(Call call) {
  try {
    return {call(), nullptr};
  } catch (const c10::Error& error) {
    return {nullptr, strdup(error.what_without_backtrace())};
  } catch (const std::exception& error) {
    return {nullptr, strdup(error.what())};
  }
}

// An argument that was left out takes its default, or else is an empty list or None.
c10::IValue omitted(const c10::Argument& argument) {
  if (argument.default_value()) return *argument.default_value();
  if (auto list = argument.type()->cast<c10::ListType>()) return c10::impl::GenericList(list->getElementType());
  return {};
}

const at::Tensor& tensor_in(const fovea_word& word) { return *reinterpret_cast<at::Tensor*>(word.bits); }

// Reads an argument, and moves past it.
c10::IValue read(const fovea_word*& next, const c10::Argument& declared) {
  const fovea_word word = *next++;
  switch (word.kind) {
    case FOVEA_VALUE:
      return *reinterpret_cast<c10::IValue*>(word.bits);
    case FOVEA_TENSOR:
      return tensor_in(word);
    case FOVEA_INT:
      return static_cast<int64_t>(word.bits);
    case FOVEA_DOUBLE:
      return std::bit_cast<double>(word.bits);
    case FOVEA_BOOL:
      return word.bits != 0;
    case FOVEA_INTS: {
      c10::List<int64_t> list;
      while (list.size() < word.bits) list.push_back(next++->bits);
      return list;
    }
    case FOVEA_TENSORS: {
      c10::List<at::Tensor> list;
      while (list.size() < word.bits) list.push_back(tensor_in(*next++));
      return list;
    }
    default:
      return omitted(declared);
  }
}

}  // namespace

const void* fovea_find_operator(const char* name, const char* overload) {
  auto op = c10::Dispatcher::singleton().findSchema({name, overload});
  return op ? new c10::OperatorHandle(*op) : nullptr;
}

fovea_outcome fovea_call(const void* op, const fovea_word* words, int count, bool wants_tensor) {
  return guarded([&]() -> void* {
    const auto& handle = *static_cast<const c10::OperatorHandle*>(op);
    const auto& arguments = handle.schema().arguments();
    torch::jit::Stack stack;
    stack.reserve(arguments.size());
    const fovea_word* next = words;
    for (const auto& declared : arguments) stack.push_back(next < words + count ? read(next, declared) : omitted(declared));
    handle.callBoxed(stack);
    if (wants_tensor) return new at::Tensor(std::move(stack.at(0)).toTensor());
    return stack.empty() ? new c10::IValue() : new c10::IValue(std::move(stack.front()));
  });
}

void fovea_free_tensors(const uintptr_t* tensors, int count) {
  for (int i = 0; i < count; i++) delete reinterpret_cast<at::Tensor*>(tensors[i]);
}

fovea_outcome fovea_view_bytes(void* data, const int64_t* shape, int dims, int dtype) {
  return guarded([&]() -> void* {
    auto options = at::TensorOptions().dtype(static_cast<at::ScalarType>(dtype));
    return new at::Tensor(at::from_blob(data, at::IntArrayRef(shape, dims), options));
  });
}

void fovea_set_grad(void* tensor, void* grad) {
  static_cast<at::Tensor*>(tensor)->mutable_grad() = *static_cast<at::Tensor*>(grad);
}

void* fovea_enter_inference() { return new c10::InferenceMode(); }

void fovea_leave_inference(void* guard) { delete static_cast<c10::InferenceMode*>(guard); }

void fovea_seed(uint64_t seed) { at::manual_seed(seed); }

void fovea_avoid_cudnn_attention() { at::globalContext().setSDPUseCuDNN(false); }

int fovea_limit_threads(int most) {
  if (at::get_num_threads() > most) at::set_num_threads(most);
  return at::get_num_threads();
}

void fovea_work_alone() {
  at::get_num_threads();  // which would later set this thread's count again
  // at::set_num_threads is for the whole process, and OpenMP's own call is for one thread.
  if (auto set = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"))) set(1);
}
