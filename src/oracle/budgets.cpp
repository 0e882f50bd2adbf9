#include "oracle/budgets.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace kg {

Tensors to_tensors(const BudgetsByOutput& budgets) {
  Tensors tensors;
  for (const auto& entry : budgets) {
    const Budgets& one = entry.second;
    const auto put = [&](const char* part, const std::vector<double>& values) {
      if (std::ranges::any_of(values, [](double value) { return value != 0; }))
        tensors[entry.first + part] = Tensor::from_values(DType::f64, {std::ssize(values)}, values);
    };
    std::vector<double> jumps;
    for (const auto& [position, others] : one.alternatives) {
      for (const Alternative& other : others) {
        jumps.insert(jumps.end(), {static_cast<double>(position), other.low, other.high,
                                   other.needs_staging ? 2.0 : 1.0});
      }
    }
    put(".careful", one.careful);
    put(".drift", one.drift);
    put(".staged", one.staged);
    put(".jumps", jumps);
    put(".whole", {one.lean[0], one.lean[1], one.is_selection ? 2.0 : 1.0});
  }
  return tensors;
}

BudgetsByOutput to_budgets(const Tensors& tensors, const Tensors& truth) {
  BudgetsByOutput budgets;
  for (const auto& entry : truth) {
    const std::string& name = entry.first;
    if (!tensors.contains(name + ".whole")) continue;
    const auto get = [&](const char* part, std::vector<double>& values) {
      const auto found = tensors.find(name + part);
      if (found == tensors.end()) return;
      if (!values.empty() && found->second.count() != std::ssize(values))
        throw Error("the budget {}{} has the wrong size", name, part);
      values = found->second.values();
    };
    Budgets& one = budgets[name] = Budgets(entry.second.count());
    std::vector<double> jumps;
    std::vector<double> whole(3);
    get(".careful", one.careful);
    get(".drift", one.drift);
    get(".staged", one.staged);
    get(".jumps", jumps);
    get(".whole", whole);
    one.lean = {whole[0], whole[1]};
    one.is_selection = whole[2] > 1 && entry.second.layout.rank() > 0;
    for (size_t at = 0; at + 4 <= jumps.size(); at += 4) {
      if (jumps[at] >= 0 && jumps[at] < static_cast<double>(entry.second.count())) {
        one.alternatives[static_cast<int64_t>(jumps[at])].push_back(
            {jumps[at + 1], jumps[at + 2], jumps[at + 3] > 1});
      }
    }
  }
  return budgets;
}

}  // namespace kg
