#include "cli/commands.hpp"

namespace kg {

// Each is defined in the file of its name.
Action declare_accept(Arguments& arguments);
Action declare_completion(Arguments& arguments);
Action declare_paths(Arguments& arguments);
Action declare_gate(Arguments& arguments);
Action declare_debug(Arguments& arguments);
Action declare_doctor(Arguments& arguments);
Action declare_init(Arguments& arguments);
Action declare_list(Arguments& arguments);
Action declare_merge(Arguments& arguments);
Action declare_ops(Arguments& arguments);
Action declare_diff(Arguments& arguments);
Action declare_history(Arguments& arguments);
Action declare_import(Arguments& arguments);
Action declare_rank(Arguments& arguments);
Action declare_serve(Arguments& arguments);
Action declare_show(Arguments& arguments);
Action declare_sweep(Arguments& arguments);
Action declare_tune(Arguments& arguments);
Action declare_verify(Arguments& arguments);

std::span<const Command> all_commands() {
  constexpr const char* checking = "Check a kernel";
  constexpr const char* writing = "Write cases";
  constexpr const char* choosing = "Choose among kernels";
  constexpr const char* nightly = "Run nights and long sweeps";
  constexpr const char* reading = "Read results";
  constexpr const char* setting_up = "Set up";
  static const std::vector<Command> commands{
      {checking, "init", "Write a starter kernel and case file",
       "kernelgate init my-kernel --language cpp", declare_init},
      {checking, "gate", "Validate every case, then time those that passed",
       "kernelgate gate cases.json --base main -o report.json", declare_gate},
      {checking, "debug", "Make a case's failing call in the foreground, for a debugger",
       "kernelgate debug cases.json --only 'norm[cols=100]' --wrap gdb", declare_debug},
      {writing, "list", "Print the ids of the cases that files expand to",
       "kernelgate list cases.json --only 'decode*'", declare_list},
      {writing, "ops", "Describe each op's params and tensors", "kernelgate ops attention",
       declare_ops},
      {writing, "import", "Turn a public suite's problems into a case file",
       "kernelgate import KernelBench/level1 -o level1 --shrink", declare_import},
      {choosing, "tune", "Choose the candidate's params, and confirm them on held-out cases",
       "kernelgate tune cases.json -o tuning.json", declare_tune},
      {choosing, "rank", "Judge many candidates, and order the right ones by speed",
       "kernelgate rank cases.json generated/*.py -o ranking.json", declare_rank},
      {nightly, "sweep", "Gate a long or nightly run, with a journal, shards and baselines",
       "kernelgate sweep cases.json --history nights --html tonight.html", declare_sweep},
      {nightly, "merge", "Join the shards of a sweep into one report",
       "kernelgate merge shard-*.json -o nightly.json", declare_merge},
      {nightly, "accept", "Record that a report's slowdowns are meant, in a file to commit",
       "kernelgate accept report.json --only 'decode*' --reason 'sums in f64'", declare_accept},
      {nightly, "history", "Find steps and drifts in a folder of reports",
       "kernelgate history nightly/ --html trends.html", declare_history},
      {reading, "show", "Render a report, or another tool's results",
       "kernelgate show report.json --format html -o report.html", declare_show},
      {reading, "diff", "Compare two reports, or two of another tool's result files",
       "kernelgate diff yesterday.json today.json", declare_diff},
      {reading, "verify", "Recompute a report from its raw samples and saved tensors",
       "kernelgate verify report.json --saved tensors", declare_verify},
      {setting_up, "doctor", "Say what this machine can run, how fast, and how noisily",
       "kernelgate doctor", declare_doctor},
      {setting_up, "paths", "Print where the header, CMake files, Python package and schemas are",
       "cc -shared -fPIC -I\"$(kernelgate paths include)\" kernel.c -o kernel.so", declare_paths},
      {setting_up, "completion", "Print a script that completes commands and options in a shell",
       "source <(kernelgate completion bash)", declare_completion},
      {setting_up, "serve",
       "Run commands that come as lines of JSON, with Python's imports kept warm",
       R"(echo '{"arguments": ["gate", "cases.json"]}' | kernelgate serve)", declare_serve},
  };
  return commands;
}

}  // namespace kg
