// Lets gotch v0.9.1's generated bindings compile on a current libtorch. Nine of them call operators
// that have since been removed or changed. Fovea uses none, so each becomes a function that throws.
#pragma once

#include <torch/script.h>
#include <torch/torch.h>

#include <stdexcept>
#include <tuple>
#include <vector>

namespace torch {
template <typename Result, typename... Arguments>
Result fovea_removed(Arguments&&...) {
  throw std::runtime_error("this libtorch no longer has the operator");
}
}  // namespace torch

#define FOVEA_TENSOR_PAIR std::tuple<torch::Tensor, torch::Tensor>

#define _cslt_sparse_mm fovea_removed<torch::Tensor>
#define _scaled_mm fovea_removed<FOVEA_TENSOR_PAIR>
#define _scaled_mm_out fovea_removed<FOVEA_TENSOR_PAIR>
#define align_tensors fovea_removed<std::vector<torch::Tensor>>
#define cholesky fovea_removed<torch::Tensor>
#define cholesky_out fovea_removed<torch::Tensor>
#define qr fovea_removed<FOVEA_TENSOR_PAIR>
#define qr_out fovea_removed<FOVEA_TENSOR_PAIR>
// align_as is a method, so it is replaced by one whose argument throws.
#define align_as(other) view_as(torch::fovea_removed<torch::Tensor>(other))
