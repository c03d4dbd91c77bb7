"""The gate on a simulated clock, so that hours pass in no time and nothing depends on the machine's load."""

import asyncio
import random
import selectors
from itertools import pairwise

import pytest

from summexp.synthesis.pacing import Gate, NotSentError
from tests.synthesis.standin import most_in_window


class JumpingSelector(selectors.SelectSelector):
    now = 1.0
    rng = random.Random(0)

    def select(self, timeout=None):
        self.now += timeout + self.rng.random() * 0.002 if timeout else 1e-6  # timers fire late
        return []


def simulate(main):
    selector = JumpingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(main())


async def send_times(rpm, requests, refuse=lambda number: False, slots=200):
    gate, times = Gate(rpm, slots), []

    async def send(number):
        sent_at = await gate.enter(number)
        times.append(sent_at)
        if refuse(number):
            gate.slow_down(sent_at)
        else:
            await asyncio.sleep(1)
            gate.speed_up(sent_at)
        gate.leave()

    await asyncio.gather(*map(send, range(requests)))
    gate.close()
    return times


@pytest.mark.parametrize("rpm", [1, 2, 10, 15, 60, 1000, 6000])
def test_every_minute_is_nearly_full_and_none_is_over(rpm):
    times = simulate(lambda: send_times(rpm, int(rpm * 1.5) + 5))
    assert most_in_window(times, 60.5) <= rpm
    assert 60 * (len(times) - 1) / (times[-1] - times[0]) >= 0.97 * rpm


@pytest.mark.parametrize(("rpm", "slots"), [(600, 200), (None, 10)])
def test_refusals_slow_the_pace_and_replies_restore_it(rpm, slots):
    times = simulate(lambda: send_times(rpm, 400, lambda number: 100 <= number < 106, slots))
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert sum(gaps[110:120]) / 10 > 0.14  # the full pace is one in 0.1 s
    assert sum(gaps[-100:]) / 100 < 0.105


def test_stray_refusals_cost_little():
    times = simulate(lambda: send_times(600, 400, lambda number: number % 30 == 29))
    assert 60 * len(times) / (times[-1] - times[0]) > 0.9 * 600


def test_refusals_of_requests_that_left_together_count_once():
    async def main():
        gate = Gate(None, 8)
        sent = await asyncio.gather(*map(gate.enter, range(8)))
        await asyncio.sleep(1)
        return [gate.slow_down(sent_at) for sent_at in sent]

    assert simulate(main) == [True] + [False] * 7


def test_closing_turns_away_those_who_wait_out_a_pause():
    async def main():
        gate = Gate(60, 1)
        gate.pause(500)
        asyncio.get_running_loop().call_later(1, gate.close)
        with pytest.raises(NotSentError):
            await gate.enter(0)
        return asyncio.get_running_loop().time()

    assert simulate(main) < 5
