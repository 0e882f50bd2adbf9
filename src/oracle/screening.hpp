// A generic probe is made with no knowledge of the op. So it counts only where the truth is defined
// and a witness, which is the original or the reference in working precision, gets it right.
#pragma once

#include "judge/judge.hpp"
#include "oracle/gross_faults.hpp"

namespace kg {

// Which elements of a generic probe are judged.
enum class Scope : uint8_t {
  poles,        // those whose truth is not NaN
  elementwise,  // those whose truth is finite, since the reference itself may overflow
  // Those whose truth the dtype holds, since a sum may turn an infinity into NaN. Each may also err
  // by a last place of the whole output, as in a convolution by FFT.
  sums,
  masked,      // all, provided that the op takes minus infinity for a mask
  finiteness,  // as for sums, but any finite value passes
  nan,         // only those that a NaN reaches
};

class Screening {
 public:
  using MakeJudge = std::function<Judge(Reference)>;

  // `plain` gives the reference's results in working precision, or nothing. `gross` says
  // what counts if there is no witness, unless nothing does.
  Screening(const Problem& problem, Reference reference, Scope scope, MakeJudge make_judge,
            std::function<const Tensors&()> plain,
            std::function<std::optional<GrossFaults>()> gross);
  Screening(const Screening&) = delete;

  // Whether there is a truth to judge by. Throws HelperFailed.
  bool is_in_domain();
  // `original` may be null.
  Judgement judge(const Tensors& candidate, const Tensors* original);
  // Erases the faults of a call if the witnesses fail too.
  void screen_faults(Observations& faults, const Tensors* original);
  // Whether the witnesses have failed in every output that was in doubt.
  bool is_dropped() const { return is_dropped_; }

 private:
  enum class Leniency : uint8_t { none, overflow, gross };

  Reference screened(bool refines);
  void screen(const TensorSpec& spec, std::span<const int64_t> rows,
              std::vector<Expected>& elements);
  void find_witnesses(const Tensors* original);
  std::vector<std::string> outputs_without_a_witness();
  Observations gross_faults(const Tensors& candidate);

  const Problem& problem_;
  Reference reference_;
  Scope scope_;
  MakeJudge make_judge_;
  std::function<const Tensors&()> plain_;
  std::function<std::optional<GrossFaults>()> gross_;
  std::vector<const Tensors*> witnesses_;
  Leniency leniency_ = Leniency::none;  // which of the witnesses' faults free an element
  std::optional<Judge> first_judge_;
  std::map<std::string, int64_t> chaotic_;      // elements that rounding swamps, unless negligible
  std::map<std::string, int64_t> broken_down_;  // those, and the infinite ones
  bool is_dropped_ = false;
};

}  // namespace kg
