from agent.site import Mqtt
from miner.hub.hub_file import HubFile
from miner.hub.notices import Notifier, Unsent
from rules.times import MINUTE
from tests.miner.hub.centre import Webhook
from tests.rig import wait_for


def test_a_talkative_station_does_not_crowd_another_out_of_the_news():
    with Webhook() as webhook:
        hub = HubFile(mqtt=Mqtt(url="mqtt://127.0.0.1"), notify=(webhook.url,))
        notifier = Notifier(hub, Unsent(), lambda _: None, lambda _: None)
        for number in range(11_000):
            notifier.mention(f"At north: act {number}")
        notifier.mention("south is SILENT: last heard 5 min ago")
        notifier.turn(MINUTE, 1, str)
        assert "south is SILENT" in wait_for(lambda: webhook.about("At north"))[0]
