// Models the one error in attention's scores that does not average out over keys: that of a rounded
// query.
#pragma once

#include "ops/attention/parts.hpp"

// A careful kernel may round scale * q. Each such rounding then enters the score of every key, and
// elements that differ only by a sign or a power of two err by the same fraction.
namespace kg {

class QueryRounding {
 public:
  QueryRounding(const Problem& problem, const Tensors& inputs);

  // The chance that two elements of this query err by the same fraction.
  double chance_of_alike(std::span<const double> query) const;

  // A score's squared error, in roundings. `terms` is the sum of its squared terms and `score` is
  // their total, both for a key less a mean of keys. `alike` is that chance.
  static double variance(double terms, double score, double alike) {
    // Twice, since the larger part stands in for the sum of both.
    return std::max(terms, 2 * alike * square(score));
  }

  // What a whole output may keep of an error that is one draw for each query.
  double drift_of_shared(double variance) const;
  // A factor on the squared error that a query's scores cause. A sum of roundings that is drawn
  // only a few times does not average out. `concentration` is the sum of its squared probabilities.
  double margin(double concentration) const;

 private:
  bool rounded_;
  double queries_alike_ = 0;  // one over the number of queries that err independently
  double keys_alike_ = 0;     // one over the number of directions in which the keys differ
};

}  // namespace kg
