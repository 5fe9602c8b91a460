import numpy as np
import pytest
from lxml import html

from agent.page.charts import SPANS, chart, traces
from agent.page.frame import Visit
from agent.page.texts import load_texts
from agent.site import Page, Site
from rules.readings import Readings
from rules.series import Series
from rules.times import DAY, HOUR, MINUTE, NEVER
from tests.rig import START

NOW = START + 7 * MINUTE


def series_of(times, values, every, span=0):
    """Thinned, as a running station holds it."""
    series = Series()
    series.append(Readings.of(times, values, every, span), times, np.full(len(times), NEVER))
    series.thin()
    return series


def drawn(trace, span):
    texts = load_texts(Page())
    visit = Visit("engineer", {}, Site(station="test", sensors={}), texts, texts[0])
    figure = html.fromstring(chart(visit, "EX", "mm", trace, span))
    return [path.get("d") for path in figure.iter("path")]


@pytest.mark.parametrize("span", SPANS)
def test_steady_creep_has_its_true_velocity_over_every_span(span):
    times = np.arange(NOW - 190 * DAY, NOW + 1, MINUTE)
    series = series_of(times, 3 * (times - times[0]) / DAY, MINUTE)
    displacement, velocity = traces("gnss", series, SPANS[span], NOW)
    assert displacement.values == pytest.approx(3 * (displacement.times - times[0]) / DAY, abs=0.01)
    assert velocity.values == pytest.approx(3, abs=0.01)


def test_an_outage_breaks_the_line_and_is_shaded():
    times = np.arange(NOW - 2 * DAY, NOW + 1, MINUTE)
    times = times[(times < NOW - 12 * HOUR) | (times > NOW - 6 * HOUR)]
    series = series_of(times, np.ones(len(times)), MINUTE)
    gaps, line = drawn(traces("gnss", series, SPANS["24h"], NOW)[0], SPANS["24h"])
    assert line.count("M") == 2
    start, end = (int(part.split()[0]) for part in gaps[1:].split("V")[0].split("H"))
    assert (start, end) == pytest.approx((500, 750), abs=6)


def test_daily_readings_are_no_gap():
    times = np.arange(NOW - 60 * DAY, NOW + 1, DAY)
    for trace in traces("gnss", series_of(times, times / DAY, DAY), SPANS["30d"], NOW):
        assert not np.isnan(trace.values).any()


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize("every", [MINUTE, 10 * MINUTE])
def test_the_bars_add_up_to_the_rain_that_fell(span, every):
    times = np.arange(NOW - 190 * DAY, NOW + 1, every)
    rain = 0.2 * (times > NOW - 30 * MINUTE)
    [trace] = traces("rain", series_of(times, rain, every, every), SPANS[span], NOW)
    assert trace.values.sum() == pytest.approx(rain.sum())


@pytest.mark.parametrize("kind", ["rain", "gnss", "power"])
def test_a_sensor_that_never_answered_is_all_gap_and_not_zero(kind):
    for trace in traces(kind, Series(), SPANS["7d"], NOW):
        assert drawn(trace, SPANS["7d"]) == ["M0 0H1000V1000H0z", ""]
