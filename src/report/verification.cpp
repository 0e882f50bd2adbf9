#include "report/verification.hpp"

#include <algorithm>

#include "report/codec/encoder.hpp"
#include "report/report_fields.hpp"

namespace kg {
namespace codec {

void describe(Encoder& field, const Disagreement& disagreement) {
  field("field", disagreement.field);
  field("message", disagreement.message);
}

void describe(Encoder& field, const VerifiedCase& one) {
  field.always("id", one.id);
  field("tensors_checked", one.tensors);
  field("timing_checked", one.timing);
  field("unchecked", one.unchecked);
  field.always("disagreements", one.disagreements);
}

void describe(Encoder& field, const Verification& verification) {
  field("schema", std::string_view("kernelgate.verify"));
  field("schema_version", 1);
  field("status", verification.status());
  field("report", verification.report);
  field("report_status", verification.report_status);
  field("scores_recomputed", verification.scores_recomputed);
  field("pass_counts", verification.pass_counts);
  field("manifest_sha256", verification.manifest_sha256);
  field.always("disagreements", verification.disagreements);
  field.always("cases", verification.cases);
}

}  // namespace codec

size_t Verification::disagreement_count() const {
  size_t count = disagreements.size();
  for (const VerifiedCase& one : cases) count += one.disagreements.size();
  return count;
}

RunStatus Verification::status() const {
  if (disagreement_count() > 0) return RunStatus::failed;
  const auto is_checked = [](const VerifiedCase& one) { return one.unchecked.empty(); };
  return !cases.empty() && std::ranges::all_of(cases, is_checked) ? RunStatus::passed
                                                                  : RunStatus::incomplete;
}

std::string to_json(const Verification& verification) {
  return codec::encode_file(verification, 4);
}

}  // namespace kg
