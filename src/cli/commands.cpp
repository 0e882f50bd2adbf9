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
  static const std::vector<Command> commands{
      {"gate", "Validate every case, then time those that passed",
       "kernelgate gate cases.json --base main -o report.json", declare_gate},
      {"debug", "Make a case's failing call in the foreground, for a debugger",
       "kernelgate debug cases.json --only 'norm[cols=100]' --wrap gdb", declare_debug},
      {"sweep", "The same for a nightly or long run: with baselines, resumable, shardable",
       "kernelgate sweep cases.json --history nights --html tonight.html", declare_sweep},
      {"accept", "Record that a report's slowdowns are meant, in a file to commit",
       "kernelgate accept report.json --only 'decode*' --reason 'sums in f64'", declare_accept},
      {"tune", "Choose the candidate's params, and confirm them on held-out cases",
       "kernelgate tune cases.json -o tuning.json", declare_tune},
      {"rank", "Judge many candidates, and order the right ones by speed",
       "kernelgate rank cases.json generated/*.py -o ranking.json", declare_rank},
      {"import", "Turn a public suite's problems into a case file",
       "kernelgate import KernelBench/level1 -o level1 --shrink", declare_import},
      {"diff", "Compare two reports, or two of another tool's result files",
       "kernelgate diff yesterday.json today.json", declare_diff},
      {"verify", "Recompute a report from its raw samples and saved tensors",
       "kernelgate verify report.json --saved tensors", declare_verify},
      {"merge", "Join the shards of a sweep into one report",
       "kernelgate merge shard-*.json -o nightly.json", declare_merge},
      {"history", "Find steps and drifts in a folder of reports",
       "kernelgate history nightly/ --html trends.html", declare_history},
      {"show", "Render a report, or another tool's results",
       "kernelgate show report.json --format html -o report.html", declare_show},
      {"list", "Print the ids of the cases that files expand to",
       "kernelgate list cases.json --only 'decode*'", declare_list},
      {"ops", "Describe each op's params and tensors", "kernelgate ops attention", declare_ops},
      {"init", "Write a starter kernel and case file", "kernelgate init my-kernel --language cpp",
       declare_init},
      {"doctor", "Say what this machine can run, how fast, and how noisily", "kernelgate doctor",
       declare_doctor},
      {"paths", "Print where the header, CMake files, Python package and schemas are",
       "cc -shared -fPIC -I\"$(kernelgate paths include)\" kernel.c -o kernel.so", declare_paths},
      {"serve", "Run commands that come as lines of JSON, with Python's imports kept warm",
       R"(echo '{"arguments": ["gate", "cases.json"]}' | kernelgate serve)", declare_serve},
      {"completion", "Print a script that completes commands and options in a shell",
       "source <(kernelgate completion bash)", declare_completion},
  };
  return commands;
}

}  // namespace kg
