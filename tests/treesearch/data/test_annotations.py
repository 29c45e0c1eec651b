import numpy as np
import pytest

from treesearch.errors import UserError

BORIS_AGGREGATED = """\
Observation id,Source,Time offset (s),FPS (frame/s),Subject,Behavior,Behavior type,Start (s),\
Stop (s),Duration (s),Media file name,Image index start
o1,player #1:C:/v/take.mp4,0.5,10.000,No focal subject,wave,STATE,1.5,3.5,2,C:/v/take.mp4,NA
o1,player #1:C:/v/take.mp4,0.5,10.000,No focal subject,clap,POINT,6.5,6.5,NA,C:/v/take.mp4,NA
"""
BORIS_EVENTS = """\
Observation id\to1

Time\tMedia file path\tTotal length\tFPS\tSubject\tBehavior\tComment\tStatus
1.000\t/home/a/take.mp4\t10\t10.0\t\twave\t\tSTART
3.000\t/home/a/take.mp4\t10\t10.0\t\twave\t\tSTOP
6.000\t/home/a/take.mp4\t10\t10.0\t\tclap\t\tPOINT
"""
ELAN_DEFAULT = """\
"#file:///D:/v/take.mp4 -- offset: 0, duration: 00:00:10.000 / 10.0, ms per sample: 100.0"
hands\t\t00:00:01.000\t1.0\t00:00:03.000\t3.0\t00:00:02.000\t2.0\twave
clap\t\t00:00:05.000\t5.0\t00:00:07.000\t7.0\t00:00:02.000\t2.0\t
"""
ELAN_TIERS = """\
Begin Time - msec\tEnd Time - msec\tDuration - msec\tleft\tright
1000\t3000\t2000\twave\t
5000\t7000\t2000\t\tclap
"""


@pytest.fixture
def read(tmp_path, person, load):
    (tmp_path / "poses").mkdir()
    np.save(tmp_path / "poses/take.npy", person(0, 100))

    def make(text, **options):
        (tmp_path / "take.txt").write_text(text)
        return load("manifest", tmp_path / "take.txt", layout="ntu25", **options)

    return make


@pytest.mark.parametrize(
    ("text", "fps"),
    [(BORIS_AGGREGATED, None), (BORIS_EVENTS, None), (ELAN_DEFAULT, None), (ELAN_TIERS, 10)],
)
def test_exports_are_read_as_saved(read, text, fps):
    data = read(text, fps=fps)
    assert data.clips == ["poses/take@10-30", "poses/take@50-70"]
    assert [data.classes[label] for label in data.labels] == ["wave", "clap"]
    assert data.subjects == ["", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BORIS_EVENTS.replace("STOP", "POINT"), "row 4: this START has no STOP"),
        (ELAN_TIERS.replace("wave\t", "wave\tfast"), "rename the tier.*left, right"),
        (ELAN_TIERS, "--fps"),
    ],
)
def test_an_unclear_export_is_refused(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)
