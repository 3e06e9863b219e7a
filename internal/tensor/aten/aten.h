// The libtorch calls that gotch lacks. Handles are gotch's: a torch::Tensor* or a torch::IValue*.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// An outcome holds a handle, or an error message that the caller frees.
typedef struct {
  void* handle;
  char* error;
} fovea_outcome;

typedef enum { FOVEA_DEFAULT, FOVEA_VALUE, FOVEA_TENSOR, FOVEA_INT, FOVEA_DOUBLE, FOVEA_BOOL, FOVEA_INTS, FOVEA_TENSORS } fovea_kind;

// A word is an argument, as a handle or a number's bits. Those of a list are its length, and its items follow it.
typedef struct {
  fovea_kind kind;
  uint64_t bits;
} fovea_word;

const void* fovea_find_operator(const char* name, const char* overload);
fovea_outcome fovea_call(const void* op, const fovea_word* words, int count, bool wants_tensor);
void fovea_free_tensors(const uintptr_t* tensors, int count);
fovea_outcome fovea_view_bytes(void* data, const int64_t* shape, int dims, int dtype);
void fovea_set_grad(void* tensor, void* grad);
void* fovea_enter_inference(void);
void fovea_leave_inference(void* guard);
void fovea_seed(uint64_t seed);
void fovea_avoid_cudnn_attention(void);
int fovea_limit_threads(int most);
void fovea_work_alone(void);

#ifdef __cplusplus
}
#endif
