"""An origin's Date, whatever its clock and the nodes' clocks say."""

import email.utils
import time
import unittest

from rig import Case, readings
from rig.faults import SteadyClock

YEAR = 365 * 86400


def spelled(seconds):
    return email.utils.formatdate(seconds, usegmt=True)


def seconds_in(text):
    return email.utils.parsedate_to_datetime(text).timestamp()


class Dates(Case):
    def setUp(self):
        super().setUp()
        self.plan_pair()
        self.clocks = [SteadyClock(node, stopped=False) for node in (self.shore, self.ship)]
        self.await_link()

    def poll(self, date, **headers):
        """Returns the answer, whose Date must be within seconds of `date`."""
        answer = self.cross(readings(), headers={"Date": spelled(date), **headers})
        self.assertAlmostEqual(seconds_in(answer.headers["Date"]), date, delta=4)
        self.assertNotIn("Ibid-Date", answer.headers)
        return answer

    def test_an_unchanged_poll_costs_what_one_with_no_date_does(self):
        undated = [self.cross(readings(), "/undated") for _ in range(2)][-1]
        self.assertAlmostEqual(seconds_in(undated.headers["Date"]), time.time(), delta=4)
        self.poll(time.time() - YEAR)
        for jitter in 1, -1, 0, 1:
            answer = self.poll(time.time() - YEAR + jitter)
            self.assertEqual((answer.verdict, answer.cost), ("same", undated.cost))

    def test_it_moves_on_with_the_origins_clock(self):
        first = self.poll(time.time() + YEAR)
        time.sleep(2)
        second = self.poll(time.time() + YEAR)
        self.assertEqual(second.verdict, "same")
        self.assertGreater(seconds_in(second.headers["Date"]), seconds_in(first.headers["Date"]))

    def test_the_nodes_clocks_may_differ_and_step(self):
        for steps in (0, YEAR), (-YEAR, YEAR), (3600, 0), (0, 0):
            for clock, step in zip(self.clocks, steps):
                clock.orders.clock_step = step
            self.poll(time.time())
            self.assertEqual(self.poll(time.time()).verdict, "same")

    def test_the_origins_clock_may_step(self):
        for step in 0, -time.time() + 10, 60, 100 * YEAR:
            self.poll(time.time() + step)
            self.assertEqual(self.poll(time.time() + step).verdict, "same")

    def test_a_date_that_stands_still_costs_one_difference(self):
        verdicts = []
        for minutes in range(4):
            self.clocks[0].orders.clock_step = 60 * minutes
            verdicts.append(self.poll(0).verdict)
        self.assertEqual(verdicts, ["full", "diff", "same", "same"])

    def test_other_spellings_of_a_date_are_understood(self):
        for form in "%A, %d-%b-%y %T GMT", "%a %b %e %T %Y", "%a, %-d %b %Y %T UTC":
            answers = [self.cross(readings(), headers={"Date": time.strftime(form, time.gmtime(now - YEAR))})
                       for now in (time.time(), time.time() + 1)]
            self.assertEqual(answers[1].verdict, "same")
            self.assertAlmostEqual(seconds_in(answers[1].headers["Date"]), time.time() - YEAR, delta=4)

    def test_what_is_no_date_crosses_as_it_is(self):
        for text in "soon", "", "Thu, 01 Jan 2026 00:00:00 CET", "-5 0":
            answer = self.cross(readings(), headers={"Date": text, "Ibid-Date": "1 1"})
            self.assertEqual((answer.headers.get_all("Date"), answer.headers["Ibid-Date"]), ([text], None))

    def test_an_expires_that_moves_with_it_keeps_its_exact_distance(self):
        start = int(time.time()) - YEAR
        answers = [self.poll(date, Expires=spelled(date + 60)) for date in (start, start + 2, start + 1)]
        for answer in answers[1:]:
            self.assertEqual(seconds_in(answer.headers["Expires"]) - seconds_in(answer.headers["Date"]), 60)

    def test_it_is_never_before_last_modified(self):
        self.poll(time.time())
        date = int(time.time()) + 2
        headers = self.poll(date, **{"Last-Modified": spelled(date)}).headers
        self.assertGreaterEqual(seconds_in(headers["Date"]), date)


if __name__ == "__main__":
    unittest.main()
