"""Files of a data directory that have to agree on their keys."""

import operator
import unicodedata
from collections import defaultdict
from itertools import chain, islice, pairwise, repeat

from kaldicheck import codes
from kaldicheck.datadir.faults import Fault, FileFaults, shortened
from kaldicheck.datadir.keyed import KeyedFile, check_unique, is_ascending
from kaldicheck.datadir.repairs import KeyRepairs, remake

USABLE = "usable, but Kaldi's scripts that call validate_data_dir.sh will refuse it"


def check_same_keys(
    reference: KeyedFile,
    files: list[KeyedFile],
    noun: str,
    repairs: KeyRepairs,
    faults: FileFaults,
    *,
    surplus: FileFaults | None,
) -> None:
    """Keys that several files have and the reference lacks are one fault of the reference, and go to `surplus`."""
    holders: dict[frozenset[bytes], list[KeyedFile]] = defaultdict(list)
    for file in files:
        if file.keys == reference.keys:
            continue
        wanted, present = set(reference.keys), set(file.keys)
        missing, extra = wanted - present, present - wanted
        _take_out_respelled(file, reference, missing, extra, faults)
        report_missing(file.path, missing, [reference], noun, repairs, faults)
        holders[frozenset(extra)].append(file)
    for keys, sources in holders.items():
        if surplus:
            report_missing(reference.path, set(keys), sources, noun, repairs, surplus)


def report_lone_utt2spk(utt2spk: KeyedFile, others: list[KeyedFile], faults: FileFaults) -> bool:
    """Whether utt2spk alone has other keys than the `others`, of which the last is spk2utt, inverted."""
    wanted, present = set(others[-1].keys), set(utt2spk.keys)
    if len(others) < 2 or wanted == present or any(set(file.keys) != wanted for file in others[:-1]):
        return False
    missing, extra = wanted - present, present - wanted
    _take_out_respelled(utt2spk, others[0], missing, extra, faults)
    what = f"has other utterances than {', '.join(file.name for file in others)}, which agree with each other"
    fault = Fault(codes.KEY_MISSING, what, remake(utt2spk.path), noun="utterance")
    for file, keys, place in ((others[0], missing, "not here, but"), (utt2spk, extra, "only")):
        for key, line in zip(file.keys, file.lines, strict=True):
            if key in keys:
                faults.add(fault, utt2spk.path, key, detail=f"{place} on line {line} of {file.name}")
    return True


def differ_in_order(files: list[KeyedFile]) -> bool:
    """Of the keys that they all have."""
    if all(file.keys == files[0].keys for file in files):
        return False
    common = set(files[0].keys).intersection(*(file.keys for file in files))
    orders = [[key for key in dict.fromkeys(file.keys) if key in common] for file in files]
    return any(order != orders[0] for order in orders)


def report_missing(
    path: str, keys: set[bytes], sources: list[KeyedFile], noun: str, repairs: KeyRepairs, faults: FileFaults
) -> None:
    if not keys:
        return
    what = f"lacks {noun}s that are in {', '.join(source.name for source in sources)}"
    fault = Fault(codes.KEY_MISSING, what, repairs.advice(path, keys, sources), noun=noun)
    source, left = sources[0], set(keys)
    for key, line in zip(source.keys, source.lines, strict=True):
        if key in left:
            left.remove(key)
            faults.add(fault, path, key, detail=f"on line {line} of {source.name}")


def _take_out_respelled(
    file: KeyedFile, reference: KeyedFile, missing: set[bytes], extra: set[bytes], faults: FileFaults
) -> None:
    if not (missing and extra):
        return
    what = (
        f"a key that looks like one in {reference.name}, but has other bytes: "
        "Latin-1 against UTF-8, accents composed in another way, or invisible marks"
    )
    fault = Fault(codes.MALFORMED_LINE, what, "write the keys of every file in the same way", is_bad_key=False)
    by_look = {_appearance(key): key for key in missing}
    for key, line in zip(file.keys, file.lines, strict=True):
        if key in extra and (twin := by_look.pop(_appearance(key), None)):
            faults.add(fault, file.path, key, line, f"{key!r} against {twin!r}")
            extra.remove(key)
            missing.remove(twin)


def _appearance(key: bytes) -> str:
    if key.isascii():
        return key.decode()
    try:
        text = key.decode()
    except UnicodeDecodeError:
        text = key.decode("latin-1")
    return "".join(c for c in unicodedata.normalize("NFC", text) if unicodedata.category(c) != "Cf")


def mirrors(spk2utt: KeyedFile, utt2spk: KeyedFile) -> bool:
    """Whether the two hold the same pairs in the same order, with single spaces, as Kaldi's scripts write them."""
    sizes = [utterances.count(b" ") + 1 for utterances in spk2utt.values]
    if list(chain.from_iterable(map(repeat, spk2utt.keys, sizes))) != utt2spk.values:
        return False
    return all(map(operator.eq, chain.from_iterable(map(bytes.split, spk2utt.values, repeat(b" "))), utt2spk.keys))


def inverted(spk2utt: KeyedFile) -> KeyedFile:
    """spk2utt as the utt2spk that it stands for."""
    groups = list(map(bytes.split, spk2utt.values))
    sizes = list(map(len, groups))
    speakers = list(chain.from_iterable(map(repeat, spk2utt.keys, sizes)))
    lines = list(chain.from_iterable(map(repeat, spk2utt.lines, sizes)))
    return KeyedFile(spk2utt.path, list(chain.from_iterable(groups)), [speakers], lines)


def check_same_speakers(utt2spk: KeyedFile, listed: KeyedFile, faults: FileFaults) -> None:
    """`listed` is spk2utt, inverted. Utterances that only one side has are left to `check_same_keys`."""
    check_unique(listed, faults)
    advice = remake(listed.path)
    other = Fault(codes.KEY_MISSING, "an utterance under another speaker than in utt2spk", advice, noun="utterance")
    speakers = dict(zip(utt2spk.keys, utt2spk.values, strict=True))
    for key, line, speaker in listed.rows(listed.values):
        if speakers.get(key) and speakers[key] != speaker:
            faults.add(other, listed.path, key, line, f"{shortened(speaker)} here, {shortened(speakers[key])} there")
    what = f"a speaker's utterances are out of order: {USABLE}"
    reordered = Fault(codes.UNSORTED, what, advice, "note", noun="utterance", scope="scripts")
    for (previous, previous_line), (key, line) in pairwise(zip(listed.keys, listed.lines, strict=True)):
        if line == previous_line and key < previous:
            faults.add(reordered, listed.path, key, line, f"belongs before {shortened(previous)}")


def check_speaker_order(utt2spk: KeyedFile, faults: FileFaults) -> None:
    """Sorting by utterance has to sort the speakers too."""
    speakers = utt2spk.values
    if all(map(operator.le, speakers, islice(speakers, 1, None))) and is_ascending(utt2spk.keys):
        return
    rows = sorted({key: (key, line, speaker) for key, line, speaker in utt2spk.rows(speakers) if speaker}.values())
    if all(key.startswith(speaker) for key, _, speaker in rows):
        remedy = "give all speaker ids the same length, or end them with '-', which sorts before digits and letters"
    else:
        remedy = "start each utterance id with its speaker id and '-'"
    what = "speaker ids do not sort with their utterances; Kaldi splits jobs by speaker, and needs one order for both"
    fault = Fault(codes.UNSORTED, what, remedy, is_bad_key=False, scope="scripts")
    for (previous_key, _, previous), (key, line, speaker) in pairwise(rows):
        if speaker < previous:
            detail = f"sorts after {shortened(previous_key)}, but its speaker {shortened(speaker)} sorts before"
            faults.add(fault, utt2spk.path, key, line, f"{detail} {shortened(previous)}")
