"""The current time of a log, which `fold_in` assigns to rows that have no time."""

import time
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from fastcf.data.events import Events
from fastcf.data.times import DAY, NO_TIME
from fastcf.kernels.runtime.layout import Ints

# A future time is an outlier if its gap to the earlier times exceeds both MIN_OUTLIER_GAP and
# OUTLIER_GAP_FRACTION of their span. Relative times may lie in the future, but without such a gap.
MIN_OUTLIER_GAP = 365 * DAY
OUTLIER_GAP_FRACTION = 0.1


class EventClock(NamedTuple):
    """The latest time of a log, ignoring outliers such as a placeholder date in 2099."""

    now: int  # nanoseconds since 1970, or NO_TIME
    max_gap: int  # the largest step into the future that advances `now`
    outliers: Mapping[tuple[int, int], int]  # the latest outlier time of each (user, item) pair

    @classmethod
    def from_events(cls, events: Events) -> Self:
        """Return the clock after all `events`, whose row order has no effect."""
        if events.time is None or events.latest_time == NO_TIME:
            return cls(NO_TIME, MIN_OUTLIER_GAP, {})
        system_time = time.time_ns()
        if events.latest_time <= system_time:
            return cls(events.latest_time, MIN_OUTLIER_GAP, {})
        times = np.unique(events.time[events.time > NO_TIME])
        float_times = times.astype(np.float64)  # int64 differences may overflow
        spans = float_times - float_times[0]
        max_gaps = np.maximum(MIN_OUTLIER_GAP, OUTLIER_GAP_FRACTION * spans)
        precedes_outlier = (np.diff(float_times) > max_gaps[:-1]) & (times[1:] > system_time)
        last_index = np.append(precedes_outlier, True).argmax()
        clock = cls(int(times[last_index]), int(max_gaps[last_index]), {})
        indices = np.flatnonzero(events.time > clock.now)
        clock, _ = clock.assign_times(
            events.user[indices], events.item[indices], events.time[indices]
        )
        return clock

    def assign_times(self, users: Ints, items: Ints, times: Ints) -> tuple[Self, Ints]:
        """Advance through rows in their order, and replace each NO_TIME by the current time.

        Such a row takes the time of its pair's outlier instead, if there is one, so that it still
        follows every earlier row of its pair.

        Args:
            users, items, times: (row_count,) each.

        Returns:
            The clock after the rows, and their (row_count,) times.
        """
        system_time = time.time_ns()
        is_untimed = times == NO_TIME
        has_future_times = times.max(initial=NO_TIME) > system_time
        if not has_future_times and not (self.outliers and is_untimed.any()):  # the fast path
            current_times = np.maximum.accumulate(times.clip(self.now))
            clock = self._replace(now=int(current_times.max(initial=self.now)))
            return clock, np.where(is_untimed, current_times, times)
        now = self.now
        outliers = dict(self.outliers)
        row_times = times.tolist()
        for index, pair in enumerate(zip(users.tolist(), items.tolist(), strict=True)):
            row_time = row_times[index]
            if row_time == NO_TIME:
                row_times[index] = max(now, outliers.get(pair, now))
            elif now == NO_TIME or row_time <= max(system_time, now + self.max_gap):
                now = max(now, row_time)
            else:
                outliers[pair] = max(row_time, outliers.get(pair, row_time))
        return self._replace(now=now, outliers=outliers), np.array(row_times, np.int64)
