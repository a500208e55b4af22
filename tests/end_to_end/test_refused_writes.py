import json


def test_a_refused_load_extracts_again_on_its_checks_retries_and_its_checks_take_no_attempt(either, tmp_path):
    body = f"""
        import pathlib
        def materialize():
            is_mended = (seen := pathlib.Path({str(tmp_path / "seen")!r})).exists()
            seen.touch()
            return [{{"n": 1 if is_mended else -1}}]
    """
    either.python("s.t", body, columns=[{"name": "n", "checks": [{"name": "positive", "retries": 1}]}])
    assert either.run().count("The check `n:positive` failed") == 1
    assert either.warehouse.column("select n from s.t") == [1]
    steps = json.loads(either.ursid("status -o json"))["steps"]
    assert [(each["kind"], each["attempts"]) for each in steps] == [("extract", 2), ("load", 2), ("check", 0)]
