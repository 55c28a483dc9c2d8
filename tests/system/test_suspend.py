"""A machine that sleeps. A test cannot suspend its own, so tests/mock/mishap.c moves the clocks instead."""

import re
import time
import unittest
from pathlib import Path

from rig import Case, wait_until
from rig.faults import SteadyClock


class Suspend(Case):
    def test_time_asleep_counts_towards_a_keepalive(self):
        self.plan_pair(keepalive="1h")
        self.shore.start()
        clock = SteadyClock(self.ship, stopped=False)
        self.await_link()
        before = len(self.relay.out.crossed)

        clock.orders.slept = 3601

        wait_until(lambda: self.ship.peer("shore")["up"] and len(self.relay.out.crossed) > before, "it pings")
        self.cross("awake")
        self.assertEqual(self.relay.connections, 1)

    def test_the_alarm_is_on_the_clock_that_the_kernel_moves_on_waking(self):
        process = Path(f"/proc/{self.node('ship').process.pid}")

        def armed_clocks():
            timers = [(process / "fdinfo" / fd.name).read_text() for fd in (process / "fd").iterdir()
                      if fd.resolve().name == "anon_inode:[timerfd]"]
            return [int(re.search(r"clockid: (\d+)", timer)[1]) for timer in timers
                    if "it_value: (0, 0)" not in timer]

        wait_until(lambda: armed_clocks() == [time.CLOCK_BOOTTIME], "the alarm is set")


if __name__ == "__main__":
    unittest.main()
