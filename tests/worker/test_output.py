import base64
import json
import random
from urllib.parse import quote

from ursid.masking import Mask
from ursid_worker.output import LONGEST_LINE, StepOutput

SECRET = 'pa$$/wörd+"9x'


def printed(*writes):
    sent = []
    output = StepOutput(Mask([SECRET]), sent.extend)
    for data in writes:
        output.write(data)
    output.close()
    return sent


def test_a_secret_is_masked_in_each_form_however_the_writes_are_cut():
    forms = [
        SECRET,
        quote(SECRET, safe=""),
        json.dumps(SECRET)[1:-1],
        base64.b64encode(SECRET.encode()).decode().rstrip("="),
    ]
    data, chance = "".join(f"<{form}>\n" for form in forms).encode(), random.Random(1)
    for _ in range(200):
        cuts = sorted(chance.sample(range(len(data)), 5))
        assert printed(*(data[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))) == ["<***>"] * len(forms)


def test_a_secret_inside_longer_base64_is_masked():
    for user in ("a", "ab", "abc"):
        assert "***" in printed(base64.b64encode(f"{user}:{SECRET}!".encode()))[0]


def test_no_part_of_a_secret_shows_where_a_long_line_is_cut():
    for shift in range(-15, 60):
        (line,) = printed(b"x" * (LONGEST_LINE + shift), SECRET.encode(), b"x" * 99, b"\n")
        assert "pa$" not in line and line.endswith("left out")


def test_a_flood_keeps_its_head_and_its_tail():
    sent = printed(*(f"line {number} {'.' * 100}\n".encode() for number in range(100_000)))
    (note,) = [line for line in sent if "left out" in line]
    assert sent[0].startswith("line 0 ") and sent[-1].startswith("line 99999 ")
    assert f"{100_000 - len(sent) + 1:,} lines" in note and len(sent) < 20_000


def test_a_progress_bar_shows_as_it_ends():
    assert printed(b"10%\r", b"50%\r100%\r\n", b"\xffdone") == ["100%", "\ufffddone"]
