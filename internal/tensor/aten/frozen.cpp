#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor multiply(const at::Tensor& x, const c10::IValue& packed) {
  static const auto product = c10::Dispatcher::singleton().findSchemaOrThrow("quantized::linear_dynamic_fp16", "");
  torch::jit::Stack stack{x, packed};
  product.callBoxed(stack);
  return stack.front().toTensor();
}

// libtorch's product with a packed weight has no backward pass. This gives it one, by the packed transpose.
struct FrozenProduct : torch::autograd::Function<FrozenProduct> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const c10::IValue& weight,
                            const c10::IValue& transpose) {
    context->saved_data["transpose"] = transpose;
    return multiply(x, weight);
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    return {multiply(gradients[0], context->saved_data["transpose"]), {}, {}};
  }
};

void frozen_product(const c10::OperatorHandle&, torch::jit::Stack* stack) {
  *stack = {FrozenProduct::apply(stack->at(0).toTensor(), stack->at(1), stack->at(2))};
}

}  // namespace

TORCH_LIBRARY(fovea, library) {
  library.def("frozen_product(Tensor x, Any weight, Any transpose) -> Tensor");
  library.impl("frozen_product", torch::CppFunction::makeFromBoxedFunction<frozen_product>());
}
