"""Sirens, beacons, barriers and the push button, driven by the real daemon."""

import pytest

from agent import control
from agent.commands import Command
from firmware_bridge.simulators import SimulatedLcus
from rules.times import HOUR, MINUTE, SECOND
from tests.rig import stored_events, wait_for


@pytest.mark.parametrize("kind", ["waveshare", "coil", "lcus", "gpio"])
def test_each_kind_of_relay_sounds_for_a_minute_and_is_off_after_a_stop(plot, board, kind):
    plot.well()
    lcus = plot.plug(SimulatedLcus())
    port, is_on = {
        "lcus": (lcus.port, lcus.is_on),
        "gpio": ("gpio:17", lambda: board.requests[-1].levels[-1] == 1),
    }.get(kind, (plot.bus.port, plot.relay.is_on))
    plot.keys["siren"] = {"relay": kind, "port": port}
    with plot.rig() as rig:
        assert not is_on()
        rig.command("raise")
        for wait, on in ((59, True), (2, False), (15, True)):
            rig.advance(wait * SECOND)
            wait_for(lambda on=on: is_on() == on)
    wait_for(lambda: not is_on())


def test_a_relay_that_drops_out_during_a_blast_is_closed_again(plot):
    plot.well()
    with plot.rig() as rig:
        rig.command("raise")
        rig.advance(20 * SECOND, rig.settle)
        plot.relay.reply(bytes((1, 5, 0, 0, 0, 0)))  # as after a dip in its supply
        rig.advance(39 * SECOND, rig.settle)
    assert plot.relay.pulses == [(0, 0, 60), (25, 0, 35)]


def test_a_siren_is_switched_off_even_if_it_cannot_be_read_back(plot):
    plot.well()
    plot.keys["siren"]["relay"] = "coil"
    with plot.rig() as rig:
        rig.command("raise")
        reply = plot.relay.reply
        plot.relay.reply = lambda request: 4 if request[1] == 1 else reply(request)
        rig.command("silence")
        assert not plot.relay.is_on()


@pytest.fixture
def outputs(plot):
    """Gives whether the siren, the beacon and the barrier are on."""
    wired = {"relay": "waveshare", "port": plot.bus.port}
    plot.keys["siren"]["level"] = "red"
    plot.keys["outputs"] = {
        "beacon": {**wired, "channel": 1, "level": "yellow", "action": "light"},
        "barrier": {**wired, "channel": 2, "level": "orange", "action": "hold"},
    }
    return lambda: [int(plot.relay.is_on(channel)) for channel in range(3)]


def test_each_output_follows_its_own_level_and_only_clear_lifts_the_barrier(plot, outputs):
    plot.well()
    plot.rule("damp", "yellow", ["W.value > 10"])
    plot.rule("wet", "orange", ["W.value > 30"])
    plot.keys["fall_after"] = "10s"
    with plot.rig() as rig:
        for plot.values["W"], on in ((1, [0, 0, 0]), (20, [0, 1, 0]), (40, [0, 1, 1])):
            rig.advance(MINUTE)
            assert outputs() == on
        plot.values["W"] = 1
        rig.advance(2 * MINUTE)
        assert (rig.status.level, outputs()) == ("green", [0, 0, 1])
        rig.command("raise")
        assert outputs() == [1, 1, 1]
        rig.command("silence")
        assert outputs() == [0, 1, 1]
    assert outputs() == [0, 0, 1]
    with plot.rig() as rig:
        assert outputs() == [0, 1, 1]
        rig.command("clear")
        rig.advance(10 * SECOND)
        assert outputs() == [0, 0, 0]


def test_a_barrier_stays_down_through_kills_and_the_loss_of_every_record(plot, outputs):
    plot.well(every="100ms")
    with plot.process():
        plot.status()
        assert control.send(plot.data, Command("raise", "patrol")).ok
        wait_for(lambda: outputs() == [1, 1, 1])
    with plot.process():
        assert plot.status().level == "red"
    for file in plot.data.iterdir():
        file.unlink()
    with plot.process():
        wait_for(lambda: outputs() == [0, 0, 1] and plot.status().level == "green")
        assert bytes((1, 5, 0, 2, 0, 0)) not in [frame[:6] for frame in plot.relay.frames]
        assert control.send(plot.data, Command("clear", "patrol")).ok
        wait_for(lambda: not plot.relay.is_on(2))


def test_an_active_low_relay_is_never_driven_low_without_an_alarm(plot, board):
    plot.well()
    plot.keys["siren"] = {"relay": "gpio", "port": "gpio:17", "active_low": True}
    for _ in range(2):
        with plot.rig() as rig:
            rig.advance(2 * MINUTE)
    assert [set(request.levels) for request in board.requests] == [{1}, {1}]


def test_one_site_file_finds_the_gpio_chip_under_any_number_or_says_it_is_absent(plot, board):
    plot.well()
    plot.keys["siren"] = {"relay": "gpio", "port": "gpio:17"}
    others = dict.fromkeys(("gpiochip0", "gpiochip4"), "gpio-brcmstb")
    for header in ({"gpiochip4": "pinctrl-rp1"}, {"gpiochip0": "pinctrl-rp1"}, {}):
        board.labels = others | header
        with plot.rig() as rig:
            rig.advance(5 * SECOND)
            assert ("no GPIO chip" in rig.faults.get("relay siren", "")) == (not header)
    assert [request.chip for request in board.requests] == ["gpiochip4", "gpiochip0"]


def test_the_button_raises_red_when_held_and_silences_when_pressed(plot, board):
    plot.well()
    plot.keys["button"] = "gpio:27"
    with plot.rig():
        (pin,) = wait_for(lambda: board.requests)
        pin.play(0)
        board.now = 5.5
        wait_for(plot.relay.is_on)
        pin.play(6000, 8000, 8300)
        board.now = 9.0
        wait_for(lambda: not plot.relay.is_on())
    said = [(event["action"], event["by"]) for event in stored_events(plot.site, "command")]
    assert said == [("raise", "the push button"), ("silence", "the push button")]


@pytest.mark.parametrize("step", [6 * HOUR, -HOUR])
def test_a_blast_lasts_its_minute_across_a_step_of_the_clock(plot, step):
    plot.well()
    plot.keys["siren"]["relay"] = "coil"  # so that the station alone times it
    with plot.rig() as rig:
        rig.command("raise")
        rig.advance(20 * SECOND)
        plot.clock.offset += step
        for wait, on in ((39_999, True), (1, False), (14_999, False), (1, True)):
            rig.advance(wait, rig.settle)
            assert plot.relay.is_on() == on
