from pytest_edueval.data import digests


def test_every_byte_of_a_file_that_is_hashed_in_pieces_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_BLOCK_BYTES", 2)
    monkeypatch.setattr(digests, "_PIECE_BYTES", 4)
    contents = [bytes(n) for n in range(14)] + [bytes(n) + b"x" + bytes(12 - n) for n in range(13)]
    found = set()
    for number, content in enumerate(contents * 2):
        (path := tmp_path / str(number)).write_bytes(content)
        found.add(digests.digest_files([path]))
    assert len(found) == len(contents)
