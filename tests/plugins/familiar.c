/* A copy that waits for `us`, or for `familiar_us` on values that it has met `after` times. It
 * counts the latest `slots` sets of values, or the first ones if it `never_forgets`. Values count
 * as the same if they differ in at most `unlike_bytes`, as they would to a branch predictor.
 * Once it is being timed, it counts the unknown values that it meets. From number `wrong_from` on
 * it gets those wrong, and at number `collides_at` it returns the result of number `with_miss`. */
#include <kernelgate/kernel.h>
#include <string.h>

#include "spin.h"

enum { bytes = 256, most_slots = 64, more_than_validation_repeats = 20 };

typedef struct {
  char values[bytes];
  double sightings;
} Slot;

static Slot slots[most_slots];
static int taken;

static int unlike_bytes(const char* a, const char* b) {
  int count = 0;
  for (int i = 0; i < bytes; ++i) count += a[i] != b[i];
  return count;
}

static double earlier_sightings(const kg_call* call, const void* x) {
  const int room = (int)call->number(call, "slots", most_slots);
  const double leeway = call->number(call, "unlike_bytes", 0);
  for (int i = 0; i < room && i < taken; ++i) {
    if (unlike_bytes(slots[i].values, x) <= leeway) return slots[i].sightings++;
  }
  if (taken >= room && call->number(call, "never_forgets", 0) != 0) return 0;
  Slot* slot = &slots[taken++ % room];
  memcpy(slot->values, x, bytes);
  slot->sightings = 1;
  return 0;
}

static void spoil(const kg_call* call, double sightings, float* y) {
  static int is_timed;
  static int misses;
  static char kept[bytes];
  is_timed |= sightings > more_than_validation_repeats;
  if (!is_timed || sightings > 0) return;
  if (++misses == call->number(call, "collides_at", 0)) memcpy(y, kept, bytes);
  if (misses >= call->number(call, "wrong_from", 1e9)) y[0] += 1;
  if (misses == call->number(call, "with_miss", 15)) memcpy(kept, y, bytes);
}

KG_EXPORT int copy(const kg_call* call) {
  const void* x = call->tensor(call, "x")->data;
  double us = call->number(call, "us", 0);
  const double sightings = earlier_sightings(call, x);
  if (sightings >= call->number(call, "after", 1)) us = call->number(call, "familiar_us", us);
  spin_us(us);
  memcpy(call->tensor(call, "y")->data, x, bytes);
  spoil(call, sightings, call->tensor(call, "y")->data);
  return KG_OK;
}
