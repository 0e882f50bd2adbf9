#include "tensor/tensor_file.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include "base/error.hpp"
#include "tensor/fill.hpp"

namespace kg {
namespace {

class TensorFiles : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path_); }

  const Path path_ = fmt::format("{}/kernelgate-{}.safetensors", testing::TempDir(), ::getpid());
};

TEST_F(TensorFiles, SafetensorsKeepEveryDtypeAndLayout) {
  Safetensors saved{.metadata = {{"case", "é \"x\""}}};
  for (const DTypeInfo& type : all_dtypes) {
    const Tensor dense = make_filled(type.dtype, {3, 5}, Fill::default_for(type.dtype), 1);
    saved.tensors[std::string(type.name)] = dense.viewed_as(dense.layout.permuted({1, 0}));
  }
  saved.tensors["empty"] = Tensor::allocate(DType::f32, {0, 4});
  saved.tensors["scalar"] = make_filled(DType::f16, {}, Fill::constant(2), 0);
  write_file_atomically(path_, to_safetensors(saved));

  const Safetensors loaded = load_safetensors(path_);
  EXPECT_EQ(loaded.metadata, saved.metadata);
  ASSERT_EQ(loaded.tensors.size(), saved.tensors.size());
  for (const auto& [key, tensor] : saved.tensors) {
    EXPECT_EQ(inspect({path_, key}), Layout::dense(tensor.dtype(), tensor.shape())) << key;
    EXPECT_TRUE(same_bits(loaded.tensors.at(key), tensor)) << key;
  }
  EXPECT_THROW(load({path_, ""}), Error);
}

TEST_F(TensorFiles, NoTruncationIsAccepted) {
  write_file_atomically(
      path_, to_safetensors({{{"x", make_filled(DType::f32, {2}, Fill::constant(1), 0)}}}));
  EXPECT_EQ(load({path_, ""}).at(1), 1);
  for (auto size = std::filesystem::file_size(path_); size-- > 0;) {
    std::filesystem::resize_file(path_, size);
    EXPECT_THROW(load({path_, "x"}), Error) << size;
  }
}

}  // namespace
}  // namespace kg
