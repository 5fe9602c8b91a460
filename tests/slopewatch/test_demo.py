import subprocess
import sys


def test_the_demo_tells_its_whole_story():
    command = [sys.executable, "-m", "slopewatch", "demo", "--check"]
    told = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (told.returncode, told.stderr) == (0, "")
    turns = ["Remote model", "storm begins", "Remote config", "YELLOW", "broker dies"]
    turns += ["siren sounds", "broker returns", "backlog"]
    places = [told.stdout.index(turn) for turn in turns]
    assert places == sorted(places)
