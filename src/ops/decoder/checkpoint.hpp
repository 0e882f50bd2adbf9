// Loads a trained model's sizes and weights into a `decoder` case.
#pragma once

#include "model/problem.hpp"

namespace kg {

// A Hugging Face model folder: config.json, and one safetensors file or an index of several.
// Everything here throws Error, naming the file and whatever is not supported.
class Checkpoint {
 public:
  explicit Checkpoint(Path folder);

  // As the params of `decoder`.
  const Params& geometry() const { return geometry_; }
  // A RoPE frequency after the model's scaling.
  double scaled_frequency(double frequency) const;
  // The configuration first.
  const std::vector<Path>& files() const { return files_; }

  // Whether this tensor's values come from the checkpoint.
  static bool provides(const TensorSpec& spec);
  // That it holds each of those, in the right shape.
  void check(const Problem& problem) const;
  void load(const TensorSpec& spec, const Tensor& to) const;

 private:
  struct RopeScaling {
    double factor = 1;
    // Llama 3 leaves short wavelengths as they are; with no context, all are scaled.
    double context = 0;
    double low = 0;
    double high = 0;
  };
  class Config;

  void read_geometry(const Config& config);
  void read_rope(const Config& config);
  void find_weights();
  Tensors map_weights() const;
  // The stored tensor for each layer of a stacked one, or else the only one.
  std::vector<Tensor> parts_of(const TensorSpec& spec, const Tensors& weights) const;

  Path folder_;
  Params geometry_;
  RopeScaling scaling_;
  std::vector<Path> files_;
};

}  // namespace kg
