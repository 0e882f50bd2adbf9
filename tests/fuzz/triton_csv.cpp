#include "compare/results/triton_csv.hpp"

#include "fuzz.hpp"

void kg::fuzz(std::string_view input) {
  if (!looks_like_csv(input)) return;
  for (const ResultRow& row : read_triton_csv(input, "input", "").rows)
    require(row.measures.size() == (row.status == CaseStatus::passed ? 1 : 0));
}
