"""Whether a kernel has threads is told from two CPU clocks, which cannot be read at once."""

import subprocess

import pytest
from plugins.misbehaving import SOURCE, case

INTERRUPTED = """
#include <sys/syscall.h>
#include <unistd.h>
#include "spin.h"

int clock_gettime(clockid_t clock, struct timespec* time) {
  static int readings;
  const int is_cpu_time = clock == CLOCK_THREAD_CPUTIME_ID || clock == CLOCK_PROCESS_CPUTIME_ID;
  if (is_cpu_time && readings++ % 4 == PLACE) spin_us(2000);
  return syscall(SYS_clock_gettime, clock, time);
}
"""


@pytest.mark.parametrize("place", range(4))
def test_an_interruption_between_two_readings_is_no_thread(kg, place):
    library = kg.folder / "interrupted.so"
    flags = ["-shared", "-fPIC", f"-DPLACE={place}", f"-I{SOURCE.parent}"]
    subprocess.run(["cc", *flags, kg.write("clock.c", INTERRUPTED), "-o", library], check=True)
    # Only the many repeats of a kernel with threads would reach this call.
    cases = case(does="fail", from_call=12)
    sanitizer = kg.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    cases["candidate"]["env"] = {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}
    outcome = kg.gate(cases)
    assert outcome.code == 0, outcome
