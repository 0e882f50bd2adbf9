/* Copies x to y, and notes what its own process and the driver hold at that moment. */
#include <dirent.h>
#include <kernelgate/kernel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long descriptors(int process) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/fd", process);
  DIR* folder = opendir(path);
  long count = 0;
  while (readdir(folder)) ++count;
  closedir(folder);
  return count;
}

/* With a field, its value; without, the number of lines. */
static long from_file(int process, const char* name, const char* field) {
  char line[4096];
  snprintf(line, sizeof line, "/proc/%d/%s", process, name);
  FILE* file = fopen(line, "r");
  long value = 0;
  while (fgets(line, sizeof line, file)) {
    if (!field) ++value;
    if (field && strstr(line, field) == line) value = strtol(line + strlen(field), NULL, 10);
  }
  fclose(file);
  return value;
}

static void note_census(const kg_call* call, const char* key, int process) {
  char json[200];
  snprintf(json, sizeof json, "{\"descriptors\": %ld, \"mappings\": %ld, \"kilobytes\": %ld}",
           descriptors(process), from_file(process, "maps", NULL),
           from_file(process, "status", "RssAnon:"));
  call->note(call, key, json);
}

int copy_prepare(const kg_call* call, void** state) {
  (void)state;
  note_census(call, "worker", getpid());
  note_census(call, "driver", getppid());
  return 0;
}

int copy(const kg_call* call) {
  if (call->number(call, "crash", 0) != 0) abort();
  const kg_tensor* x = call->tensor(call, "x");
  const size_t bytes = (size_t)x->shape[0] * sizeof(float);
  void* scratch = call->workspace(call, bytes);
  memcpy(scratch, x->data, bytes);
  memcpy(call->tensor(call, "y")->data, scratch, bytes);
  return 0;
}
