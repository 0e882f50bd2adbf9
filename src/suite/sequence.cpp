#include "suite/sequence.hpp"

#include <algorithm>

#include "model/report.hpp"
#include "ops/decoder.hpp"
#include "ops/registry.hpp"
#include "suite/keys.hpp"
#include "suite/params.hpp"

namespace kg {
namespace {

constexpr int64_t max_steps = 1 << 20;

struct SequenceSource {
  Node steps, stages, fresh;
};

struct StageSource {
  Node name, length, chunk;
};

template <typename Source, size_t count>
Source read_kept(const std::array<KeptKey<Source>, count>& keys, Node object) {
  Source source;
  for (const Member& member : object.members()) source.*find_key(keys, member).field = member.value;
  return source;
}

SequenceSource sequence_of(const Case& one) {
  static constexpr auto keys =
      std::to_array<KeptKey<SequenceSource>>({{"steps", &SequenceSource::steps},
                                              {"stages", &SequenceSource::stages},
                                              {"fresh", &SequenceSource::fresh}});
  const Node object = one.source->sequence;
  const SequenceSource source = read_kept(keys, object);
  if (!source.steps == !source.stages) object.fail(R"(give either "steps" or "stages")");
  return source;
}

int64_t read_count(Node value, const Params& params) {
  const int64_t count = work_out_whole(value, params);
  if (count < 0 || count > INT32_MAX) value.expected("a count from 0 to 2^31 - 1");
  return count;
}

Stage read_stage(Node object, const Params& params, const Params& side_params) {
  static constexpr auto keys =
      std::to_array<KeptKey<StageSource>>({{"name", &StageSource::name},
                                           {"length", &StageSource::length},
                                           {"chunk", &StageSource::chunk}});
  const StageSource source = read_kept(keys, object);
  if (!source.name || !source.length) object.fail(R"(a stage needs a "name" and a "length")");
  const std::string& name = source.name.text();
  check_label(name, source.name);
  return {name, name, read_count(source.length, params),
          source.chunk ? read_count(source.chunk, side_params) : 1};
}

std::vector<Stage> custom_stages(const Case& one, const Params& side_params) {
  const SequenceSource source = sequence_of(one);
  const Params& params = one.problem.params;
  if (source.steps) return {{"steps", "steps", read_count(source.steps, params)}};
  std::vector<Stage> stages;
  std::set<std::string> taken{std::string(total_phase)};
  for (const Node item : source.stages.items()) {
    Stage stage = read_stage(item, params, side_params);
    if (!taken.insert(stage.name).second)
      item.fail(R"(stages need different names, and "total" is taken)");
    stages.push_back(std::move(stage));
  }
  return stages;
}

void check_keys(const Case& one, Node place) {
  const bool decoder = is_decoder(*one.problem.op);
  if (one.source->sequence && !is_custom(*one.problem.op))
    place.fail(R"(only a custom case takes a "sequence")");
  if (one.source->backward) place.fail(R"(a sequence cannot have the mode "forward_backward")");
  if (decoder && one.generate) place.fail(R"(a decoder cannot have "generate")");
  for (const char* name : {"step", "stage", "position", "count"}) {
    const auto has_it = [&](const Params& params) { return params.contains(name); };
    if (has_it(one.problem.params) || has_it(one.candidate.params) ||
        (one.original && has_it(one.original->params)) || one.problem.find(name) != nullptr)
      place.fail(fmt::format("a sequence sets \"{}\" at each step, so the name is taken", name));
  }
}

}  // namespace

bool is_sequence(const Case& one) { return one.source->sequence || is_decoder(*one.problem.op); }

std::vector<Stage> stages_of(const Case& one, const KernelSpec& side) {
  const Params& params = one.problem.params;
  const Params side_params = params.with(side.params);
  std::vector<Stage> stages;
  if (is_decoder(*one.problem.op)) {
    stages = {
        {"prefill", "first_token", params.integer("prompt_len"), side_params.integer("chunk_size")},
        {"decode", "decode", params.integer("new_tokens") - 1}};
  } else {
    stages = custom_stages(one, side_params);
  }
  std::erase_if(stages, [](const Stage& stage) { return stage.length == 0; });
  for (Stage& stage : stages) {
    if (stage.chunk == 0) stage.chunk = stage.length;
  }
  return stages;
}

std::vector<Step> steps_of(const Case& one, const KernelSpec& side) {
  if (!is_sequence(one)) return {Step()};
  const std::vector<Stage> stages = stages_of(one, side);
  std::vector<Step> steps;
  int64_t position = 0;
  for (size_t i = 0; i < stages.size(); ++i) {
    for (const int64_t end = position + stages[i].length; position < end;) {
      const int64_t count = std::min(stages[i].chunk, end - position);
      Step step{std::ssize(steps),       i,    stages[i].name, position, count,
                position + count == end, false};
      if (is_decoder(*one.problem.op)) step.needs_logits = i > 0 || step.ends_stage;
      steps.push_back(std::move(step));
      position += count;
    }
  }
  steps.back().is_last = true;
  return steps;
}

std::vector<std::string> fresh_inputs(const Case& one) {
  std::vector<std::string> names;
  const Node fresh = one.source->sequence ? sequence_of(one).fresh : Node();
  if (!fresh) return names;
  for (const Node item : fresh.one_or_many()) {
    const TensorSpec* spec = one.problem.find(item.text());
    if (spec == nullptr)
      item.fail(unknown_name("tensor", item.text(), names_of(one.problem.tensors)));
    if (spec->role != Role::input || spec->constant || spec->file || !spec->fill.is_random() ||
        !spec->part_of.empty())
      item.fail("expected an input with a random fill that is not constant");
    for (const TensorSpec& one_or_part : one.problem.tensors) {
      if (&one_or_part == spec || one_or_part.part_of == spec->name)
        names.push_back(one_or_part.name);
    }
  }
  return names;
}

void check_sequence(const Case& one) {
  if (!is_sequence(one) || !one.unbuildable.empty()) return;
  const Node place = one.source->sequence ? one.source->sequence : one.source->place;
  check_keys(one, place);
  fresh_inputs(one);
  for (const KernelSpec& side : {one.candidate, one.original.value_or(one.candidate)}) {
    int64_t steps = 0;
    for (const Stage& stage : stages_of(one, side)) steps += 1 + (stage.length - 1) / stage.chunk;
    if (steps < 1 || steps > max_steps)
      place.fail(fmt::format("expected from 1 to {} steps but got {}", max_steps, steps));
  }
}

}  // namespace kg
